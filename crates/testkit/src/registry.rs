//! A real image registry. It is on `localhost`, where containerd and crane take plain HTTP.

use std::fs;
use std::net::Ipv4Addr;
use std::ops::Deref;
use std::process::Command;

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;

use crate::tools::{self, Tool};
use crate::{Server, free_address, scratch_dir};

pub struct Registry {
    /// As it stands in an image's name.
    pub host: String,
    server: Server,
    _dir: TempDir,
}

impl Registry {
    pub async fn start() -> Result<Self> {
        let (dir, address) = (scratch_dir()?, free_address(Ipv4Addr::LOCALHOST)?);
        let storage = json!({"filesystem": {"rootdirectory": dir.path()}});
        let config = dir.path().join("config.yaml");
        fs::write(
            &config,
            json!({"version": "0.1", "storage": storage, "http": {"addr": address}}).to_string(),
        )?;
        let mut command = Command::new(tools::path(Tool::Registry)?);
        command.arg("serve").arg(config);
        let server = Server::start("registry", command, format!("http://{address}/v2/")).await?;
        Ok(Self { host: format!("localhost:{}", address.port()), server, _dir: dir })
    }
}

impl Deref for Registry {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
