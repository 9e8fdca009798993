//! Transfers through signed URLs, which stay out of its errors.

use anyhow::{Context, Result};
use bytes::Bytes;

#[derive(Clone)]
pub struct Storage(pub reqwest::Client);

impl Storage {
    pub fn new() -> Result<Self> {
        // The test kit's own client keeps no connections, but making it installs the TLS provider.
        scanmill_testkit::http_client()?;
        Ok(Self(reqwest::Client::builder().no_proxy().build()?))
    }

    pub async fn get(&self, url: &str) -> Result<Bytes> {
        transfer(self.0.get(url)).await.context("cannot download")
    }

    pub async fn put(&self, url: &str, body: impl Into<reqwest::Body>) -> Result<()> {
        transfer(self.0.put(url).body(body)).await.map(drop).context("cannot upload")
    }
}

async fn transfer(request: reqwest::RequestBuilder) -> reqwest::Result<Bytes> {
    async { request.send().await?.error_for_status()?.bytes().await }
        .await
        .map_err(reqwest::Error::without_url)
}
