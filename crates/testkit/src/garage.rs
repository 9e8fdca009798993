//! A real Garage node with one empty bucket. Unlike MinIO, it insists on its own region.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::command::feed;
use crate::tools::{self, Tool};
use crate::{Process, free_address, scratch_dir};

pub struct Garage {
    pub address: SocketAddr,
    pub access_key: String,
    pub secret_key: String,
    _process: Process,
    _dir: TempDir,
}

impl Garage {
    pub const BUCKET: &str = "scans";
    pub const REGION: &str = "garage";

    /// The one server that the tests of this binary share.
    pub async fn shared() -> Result<&'static Self> {
        static SHARED: OnceCell<Garage> = OnceCell::const_new();
        SHARED.get_or_try_init(Self::start).await
    }

    pub async fn start() -> Result<Self> {
        let (dir, program) = (scratch_dir()?, tools::path(Tool::Garage)?);
        let (address, rpc) = (free_address(Ipv4Addr::LOCALHOST)?, free_address(Ipv4Addr::LOCALHOST)?);
        let (rpc_secret, region) = (random_hex(64), Self::REGION);
        let config = format!(
            r#"
            metadata_dir = "metadata"
            data_dir = "data"
            db_engine = "sqlite"
            replication_factor = 1
            rpc_bind_addr = "{rpc}"
            rpc_public_addr = "{rpc}"
            rpc_secret = "{rpc_secret}"
            s3_api = {{ api_bind_addr = "{address}", s3_region = "{region}" }}
            "#
        );
        fs::write(dir.path().join("garage.toml"), config)?;
        let garage = |words: &str| {
            let mut command = Command::new(&program);
            command
                .env_clear()
                .current_dir(dir.path())
                .args(["--config", "garage.toml"])
                .args(words.split(' '));
            command
        };
        let process = Process::spawn("garage", garage("server"))?;
        process.wait_until("is ready", async || feed(garage("status"), "").await).await?;

        let node = feed(garage("node id --quiet"), "").await?;
        let (node, _) = node.split_once('@').context("garage printed no node id")?;
        let (bucket, access_key, secret_key) =
            (Self::BUCKET, format!("GK{}", random_hex(24)), random_hex(64));
        for step in [
            format!("layout assign --zone test --capacity 1G {node}"),
            "layout apply --version 1".to_owned(),
            format!("bucket create {bucket}"),
            format!("key import --yes {access_key} {secret_key}"),
            format!("bucket allow --read --write --key {access_key} {bucket}"),
        ] {
            feed(garage(&step), "").await?;
        }
        Ok(Self { address, access_key, secret_key, _process: process, _dir: dir })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

fn random_hex(digits: usize) -> String {
    (0..digits).map(|_| fastrand::digit(16)).collect()
}
