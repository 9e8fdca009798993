//! Moves the API server further away: a TCP relay on loopback that delays bytes and limits nothing else.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::BytesMut;
use scanmill_testkit::Cluster;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

const CHUNK_BYTES: usize = 16 << 10;
const CHUNKS_IN_FLIGHT: usize = 1024;

/// It stops when dropped.
pub struct Relay {
    _listener: JoinSet<io::Result<()>>,
}

impl Relay {
    /// Rewrites the kubeconfig of `view`, which must be the run's own copy, to go through a new relay.
    pub async fn put_before(view: &Cluster, round_trip_ms: u16) -> Result<Self> {
        let config = view.config().await?;
        let url = &config.cluster_url;
        let host = url.host().context("the kubeconfig names no server")?;
        let server = format!("{host}:{}", url.port_u16().unwrap_or(443));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address =
            format!("--server=https://{}{}", listener.local_addr()?, url.path().trim_end_matches('/'));
        let name = format!("--tls-server-name={}", config.tls_server_name.as_deref().unwrap_or(host));
        view.kubectl(&["config", "set-cluster", "test", &address, &name]).await?;

        let delay = Duration::from_millis(round_trip_ms.into()) / 2;
        Ok(Self { _listener: [accept(listener, server, delay)].into_iter().collect() })
    }
}

async fn accept(listener: TcpListener, server: String, delay: Duration) -> io::Result<()> {
    loop {
        tokio::spawn(connect(listener.accept().await?.0, server.clone(), delay));
    }
}

async fn connect(mut client: TcpStream, server: String, delay: Duration) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    tokio::try_join!(copy_late(from_client, to_server, delay), copy_late(from_server, to_client, delay))
        .map(drop)
}

/// Reading goes on while earlier bytes wait, so delays do not add up.
async fn copy_late(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    delay: Duration,
) -> io::Result<()> {
    let (sender, mut in_flight) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let read = async move {
        let mut buffer = BytesMut::with_capacity(CHUNK_BYTES);
        while from.read_buf(&mut buffer).await? > 0 {
            sender.send((Instant::now() + delay, buffer.split())).await.map_err(io::Error::other)?;
            buffer.reserve(CHUNK_BYTES);
        }
        Ok(())
    };
    let write = async move {
        while let Some((arrival, bytes)) = in_flight.recv().await {
            sleep_until(arrival).await;
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_long_message_is_delayed_once() {
        let (message, delay, start) = (vec![7; CHUNK_BYTES * 10], Duration::from_millis(5), Instant::now());
        let mut received = Vec::new();
        copy_late(message.as_slice(), &mut received, delay).await.unwrap();
        assert_eq!((received, start.elapsed()), (message, delay));
    }
}
