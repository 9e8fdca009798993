//! `scanmill dashboard` as a process.

use std::path::Path;

use anyhow::{Context, Result};

use crate::{Cluster, Process};

pub struct Dashboard {
    pub process: Process,
    /// With its key.
    pub link: String,
}

impl Dashboard {
    pub async fn start(scanmill: &Path, user: &Cluster, flags: &[&str]) -> Result<Self> {
        let mut command = user.command(scanmill);
        // Whatever the test's flags are, no browser of the developer's opens.
        command.env("BROWSER", "true").arg("dashboard").args(flags);
        let process = Process::spawn("dashboard", command)?;
        let printed = async || {
            process.log().lines().find(|line| line.starts_with("http")).map(Into::into).context("it has not")
        };
        let link = process.wait_until("has printed its link", printed).await?;
        Ok(Self { process, link })
    }
}
