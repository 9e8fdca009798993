//! The stores under test.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use axum::Router;
use scanmill_storage::{Key, Settings, Storage, store};
use scanmill_testkit::{Garage, Minio, random_name};
use scanmill_transfer::Error;
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

pub const HOUR: Duration = Duration::from_hours(1);
pub const MAX_FILE_SIZE: usize = 8 << 20;
/// Little enough that a test can fill the store.
const MEMORY_LIMIT: u64 = 42 << 20;
/// What that limit allows.
pub const MAX_CONNECTIONS: usize = 32;

pub fn bucket(endpoint: &str, access_key: &str, secret_key: &str) -> Settings {
    Settings {
        s3_endpoint: Some(endpoint.into()),
        s3_bucket: Some(Minio::BUCKET.into()),
        s3_access_key: Some(access_key.into()),
        s3_secret_key: Some(secret_key.into()),
        ..Settings::default()
    }
}

pub async fn minio() -> Result<Settings> {
    let minio = Minio::shared().await?;
    Ok(bucket(&minio.url(), Minio::ACCESS_KEY, &minio.secret_key))
}

pub async fn garage() -> Result<Settings> {
    let garage = Garage::shared().await?;
    Ok(bucket(&garage.url(), &garage.access_key, &garage.secret_key))
}

pub struct VolumeStore {
    pub settings: Settings,
    pub storage: Storage,
    pub address: SocketAddr,
    pub stop: CancellationToken,
    pub stopped: JoinHandle<()>,
    dir: TempDir,
}

impl VolumeStore {
    pub async fn start() -> Result<Self> {
        Self::start_in(tempfile::tempdir()?).await
    }

    pub async fn start_in(dir: TempDir) -> Result<Self> {
        let own = store::Settings {
            listen: "127.0.0.1:0".into(),
            dir: dir.path().into(),
            key: "a key for the tests\n".into(),
            tls_host: None,
            tls_listen: String::new(),
            authority_key: None,
            capacity: None,
            max_file_size: MAX_FILE_SIZE as u64,
            memory_limit: MEMORY_LIMIT,
        };
        let (server, stop) = (store::Server::bind(&own).await?, CancellationToken::new());
        let address = server.address();
        let stopped = tokio::spawn(server.run(stop.clone().cancelled_owned()));
        let settings = Settings {
            store_url: Some(format!("http://{address}")),
            store_key: Some(own.key),
            ..Settings::default()
        };
        Ok(Self { storage: Storage::new(&settings)?, settings, address, stop, stopped, dir })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }
}

/// Serves `router` on loopback and returns its URL.
pub async fn mock(router: Router) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

pub fn new_key(filename: &str) -> Key {
    format!("{}/{filename}", random_name("scan")).parse().unwrap()
}

pub async fn read(storage: &Storage, key: &Key) -> Result<Vec<u8>> {
    let (_, mut spool) = storage.download(key, u64::MAX).await?.context("it is absent")?;
    let mut content = Vec::new();
    std::io::copy(&mut spool, &mut content)?;
    Ok(content)
}

/// The error, after checking that it gives away no URL.
pub fn failure<T>(result: Result<T, Error>) -> Error {
    let error = result.err().expect("it should have failed");
    let printed = format!("{error} {error:?}").to_lowercase();
    assert!(!printed.contains("signature=") && !printed.contains("x-amz-credential"), "{printed}");
    error
}

/// Lets `duration` pass at once.
pub async fn skip(duration: Duration) {
    tokio::time::pause();
    tokio::time::advance(duration).await;
    tokio::time::resume();
}
