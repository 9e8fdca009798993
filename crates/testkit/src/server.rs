//! A process that says over HTTP when it is ready.

use std::ops::Deref;
use std::process::Command;

use anyhow::Result;

use crate::{Process, get};

/// It derefs to its [`Process`], for signals and the log.
pub struct Server {
    process: Process,
    ready_url: String,
}

impl Server {
    /// Starts `command` and waits until a GET of `ready_url` succeeds.
    pub async fn start(name: &str, command: Command, ready_url: String) -> Result<Self> {
        let server = Self::spawn(name, command, ready_url)?;
        server.ready().await?;
        Ok(server)
    }

    pub(crate) fn spawn(name: &str, command: Command, ready_url: String) -> Result<Self> {
        Ok(Self { process: Process::spawn(name, command)?, ready_url })
    }

    pub async fn ready(&self) -> Result<()> {
        self.wait_until("is ready", async || get(&self.ready_url).await.map(drop)).await
    }

    /// Begins an outage, which [`Self::restart`] ends.
    pub fn stop(&self) -> Result<()> {
        self.kill()
    }

    /// Kills it if it runs, starts it on the same ports and files, and waits until it is ready.
    pub async fn restart(&self) -> Result<()> {
        self.respawn()?;
        self.ready().await
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
