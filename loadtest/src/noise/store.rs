//! The noise at the store: slow downloads, and many uploads at once.

use std::time::Duration;

use anyhow::{Result, ensure};
use http::Method;
use scanmill_storage::{Settings, Storage};
use scanmill_testkit::Store;
use scanmill_testkit::nuisance::{SlowDownloads, upload_at_once};

const UPLOAD_MIB: u32 = 2;
const DOWNLOAD_MIB: u32 = 8;
/// Uploads replace each other's files, so that a run needs little disk.
const FILES: usize = 16;

pub struct StoreClients<'a> {
    pub store: &'a Store,
    /// Uploads that were refused or cut off.
    pub failed: usize,
    /// Uploads that got no answer.
    pub unanswered: usize,
    signer: Storage,
    downloads: Option<SlowDownloads>,
}

impl<'a> StoreClients<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        let (store_url, store_key) = (Some(store.url()), Some(store.key.as_str().into()));
        let signer = Storage::new(&Settings { store_url, store_key, ..Settings::default() })?;
        Ok(Self { store, failed: 0, unanswered: 0, signer, downloads: None })
    }

    pub async fn download_slowly(&mut self, count: usize) -> Result<()> {
        let stored =
            upload_at_once(&[self.url(Method::PUT, "large").await?], DOWNLOAD_MIB, Duration::ZERO).await?;
        ensure!(
            matches!(stored[..], [Ok(status)] if status.is_success()),
            "the store took no file: {stored:?}"
        );
        self.downloads = Some(SlowDownloads::start(&self.url(Method::GET, "large").await?, count).await?);
        Ok(())
    }

    pub async fn upload(&mut self, count: usize, duration: Duration) -> Result<()> {
        let mut urls = Vec::new();
        for number in 0..count {
            urls.push(self.url(Method::PUT, &(number % FILES).to_string()).await?);
        }
        for answer in upload_at_once(&urls, UPLOAD_MIB, duration).await? {
            match answer {
                Ok(status) if status.is_success() => {}
                Err(error) if error.is_timeout() => self.unanswered += 1,
                _ => self.failed += 1,
            }
        }
        Ok(())
    }

    async fn url(&self, method: Method, file: &str) -> Result<String> {
        let key = format!("noise/{file}").parse()?;
        Ok(self.signer.sign(method, &key, Duration::from_hours(1)).await?.expose().into())
    }
}
