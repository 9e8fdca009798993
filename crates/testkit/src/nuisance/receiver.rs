//! The far end of a webhook, on loopback.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

/// Counts its calls. Dropping it closes every connection.
pub struct Receiver {
    pub url: String,
    calls: Arc<AtomicUsize>,
    _server: JoinSet<()>,
}

impl Receiver {
    /// Takes each request's head, and then neither reads nor answers.
    pub async fn hung() -> Result<Self> {
        Self::start(true).await
    }

    /// Reads each request and answers 200.
    pub async fn healthy() -> Result<Self> {
        Self::start(false).await
    }

    /// The requests that have begun.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    async fn start(hangs: bool) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (url, calls) = (format!("http://{}", listener.local_addr()?), Arc::<AtomicUsize>::default());
        let counter = calls.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            counter.fetch_add(1, Ordering::Relaxed);
            async move {
                if hangs {
                    std::future::pending::<()>().await;
                }
                request.into_body().collect().await.map(|_| Response::new(Empty::<Bytes>::new()))
            }
        });
        let mut server = JoinSet::new();
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections
                    .spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
            }
        });
        Ok(Self { url, calls, _server: server })
    }
}
