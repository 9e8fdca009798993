//! A real S3 server with one empty bucket.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::tools::{self, Tool};
use crate::{Server, free_address, random_name, scratch_dir};

pub struct Minio {
    pub address: SocketAddr,
    pub secret_key: String,
    server: Server,
    _dir: TempDir,
}

impl Minio {
    pub const BUCKET: &str = "scans";
    pub const ACCESS_KEY: &str = "scanmill";

    /// The one server that the tests of this binary share.
    pub async fn shared() -> Result<&'static Self> {
        static SHARED: OnceCell<Minio> = OnceCell::const_new();
        SHARED.get_or_try_init(Self::start).await
    }

    pub async fn start() -> Result<Self> {
        Self::start_on(Ipv4Addr::LOCALHOST.into()).await
    }

    pub async fn start_on(ip: IpAddr) -> Result<Self> {
        let minio = Self::spawn(ip, None)?;
        minio.ready().await.map(|()| minio)
    }

    /// Speaks only TLS, with a `certificate` and its `key` as PEM.
    pub async fn start_with_tls(ip: IpAddr, certificate: &str, key: &str) -> Result<Self> {
        let minio = Self::spawn(ip, Some([("public.crt", certificate), ("private.key", key)]))?;
        let listens = async || Ok(tokio::net::TcpStream::connect(minio.address).await.map(drop)?);
        minio.wait_until("listens", listens).await.map(|()| minio)
    }

    fn spawn(ip: IpAddr, tls_files: Option<[(&str, &str); 2]>) -> Result<Self> {
        let (dir, address, secret_key) = (scratch_dir()?, free_address(ip)?, random_name("secret"));
        // To MinIO, a folder in its drive is a bucket.
        let drive = dir.path().join("drive");
        fs::create_dir_all(drive.join(Self::BUCKET))?;

        let certificates = dir.path().join(".minio/certs");
        fs::create_dir_all(&certificates)?;
        for (name, pem) in tls_files.into_iter().flatten() {
            fs::write(certificates.join(name), pem)?;
        }

        let mut command = Command::new(tools::path(Tool::Minio)?);
        command.arg("server").arg(drive).args(["--address", &address.to_string()]);
        command.env_clear().env("HOME", dir.path()).envs([
            ("MINIO_ROOT_USER", Self::ACCESS_KEY),
            ("MINIO_ROOT_PASSWORD", &secret_key),
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
            // Without this it sets aside a gigabyte or two of buffers.
            ("MINIO_CI_CD", "on"),
        ]);
        let server = Server::spawn("minio", command, format!("http://{address}/minio/health/cluster"))?;
        Ok(Self { address, secret_key, server, _dir: dir })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The environment that points the operator at the bucket.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("S3_ENDPOINT", self.address.ip().to_string()),
            ("S3_PORT", self.address.port().to_string()),
            ("S3_BUCKET", Self::BUCKET.to_owned()),
            ("S3_USE_SSL", "false".to_owned()),
            ("S3_AUTH_TYPE", "access-secret-key".to_owned()),
            ("MINIO_ACCESS_KEY", Self::ACCESS_KEY.to_owned()),
            ("MINIO_SECRET_KEY", self.secret_key.clone()),
        ]
    }
}

impl Deref for Minio {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
