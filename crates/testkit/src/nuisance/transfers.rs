//! Many clients of the store at once, through signed URLs.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::future::join_all;
use futures::{StreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use reqwest::{Body, Url};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::{PATIENCE, http_client};

static CHUNK: [u8; 64 << 10] = [b' '; 64 << 10];
const SLOW_BYTES_PER_SECOND: u16 = 4096;

/// Clients that each read a few kilobytes a second, until this is dropped or the server hangs up.
pub struct SlowDownloads {
    _readers: JoinSet<()>,
}

impl SlowDownloads {
    /// The file should be larger than a socket's buffers, which can take 4 MiB.
    pub async fn start(url: &str, count: usize) -> Result<Self> {
        let url = Url::parse(url)?;
        let address = url.socket_addrs(|| None)?.pop().context("the URL has no address")?;
        let (path, query) = (url.path(), url.query().unwrap_or_default());
        let request = format!("GET {path}?{query} HTTP/1.1\r\nHost: {address}\r\n\r\n");
        let mut readers = JoinSet::new();
        for _ in 0..count {
            // An HTTP client would read ahead, and so would a socket with the usual buffer.
            let socket = TcpSocket::new_v4()?;
            socket.set_recv_buffer_size(SLOW_BYTES_PER_SECOND.into())?;
            let mut stream = socket.connect(address).await?;
            stream.write_all(request.as_bytes()).await?;
            readers.spawn(async move {
                let mut sip = vec![0; SLOW_BYTES_PER_SECOND.into()];
                while stream.read(&mut sip).await.is_ok_and(|bytes| bytes > 0) {
                    sleep(Duration::from_secs(1)).await;
                }
            });
        }
        Ok(Self { _readers: readers })
    }
}

/// Sends `mib` MiB to every URL at once, each spread over `duration`, and gives each answer.
///
/// An upload that is not answered within [`PATIENCE`] after that fails with a time-out.
pub async fn upload_at_once(
    urls: &[String],
    mib: u32,
    duration: Duration,
) -> Result<Vec<reqwest::Result<StatusCode>>> {
    let (client, chunks) = (http_client()?, mib * 16);
    let upload = |url| {
        let body = stream::iter(0..chunks).then(move |_| async move {
            sleep(duration / chunks).await;
            Ok::<_, Infallible>(Bytes::from_static(&CHUNK))
        });
        let request = client.put(url).header(CONTENT_LENGTH, mib << 20).body(Body::wrap_stream(body));
        let answer = request.timeout(duration + PATIENCE).send();
        async { answer.await.map(|answer| answer.status()).map_err(reqwest::Error::without_url) }
    };
    Ok(join_all(urls.iter().map(upload)).await)
}
