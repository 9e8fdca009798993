//! `scanmill store`, run as a process on an empty folder.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::{Server, binary, free_address, scratch_dir};

pub struct Store {
    pub address: SocketAddr,
    pub key: String,
    server: Server,
    dir: TempDir,
}

impl Store {
    pub async fn start() -> Result<Self> {
        Self::start_on(Ipv4Addr::LOCALHOST.into()).await
    }

    pub async fn start_on(ip: IpAddr) -> Result<Self> {
        Self::start_from(&binary("scanmill")?, ip).await
    }

    /// With more flags.
    pub async fn start_with(flags: &[&str]) -> Result<Self> {
        Self::launch(&binary("scanmill")?, Ipv4Addr::LOCALHOST.into(), flags).await
    }

    /// Runs the `scanmill` binary at `program`.
    pub async fn start_from(program: &Path, ip: IpAddr) -> Result<Self> {
        Self::launch(program, ip, &[]).await
    }

    async fn launch(program: &Path, ip: IpAddr, flags: &[&str]) -> Result<Self> {
        let (dir, address) = (scratch_dir()?, free_address(ip)?);
        let key = format!("{:032x}", fastrand::u128(..));
        let mut command = Command::new(program);
        command.args(["store", "--listen", &address.to_string(), "--dir"]).arg(dir.path()).args(flags);
        command.env_clear().env("SCANMILL_STORE_KEY", &key);
        let server = Server::start("store", command, format!("http://{address}/healthz")).await?;
        Ok(Self { address, key, server, dir })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The environment that points the operator at this store.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![("SCANMILL_STORE_URL", self.url()), ("SCANMILL_STORE_KEY", self.key.clone())]
    }

    /// The folder that holds the stored files.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }
}

impl Deref for Store {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
