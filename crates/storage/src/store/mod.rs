//! `scanmill store`: a small server that keeps files on a volume and serves them through signed URLs, so that
//! a default install needs no third-party store.

mod budget;
mod connections;
mod failure;
mod lag;
mod lane;
mod listener;
mod metrics;
mod owners;
mod requests;
mod shares;
mod signature;
mod socket;
mod volume;

use std::{convert::Infallible, net::SocketAddr, path::PathBuf, pin::pin, sync::Arc, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use scanmill_tls::Authority;
use scanmill_transfer::Secret;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

pub(crate) use self::signature::{Signer, SigningKey};
use self::{
    connections::Connections,
    lag::Lag,
    listener::{accept, listen},
    requests::Store,
    socket::Socket,
    volume::Volume,
};
use crate::SettingsError;

/// How long a connection may take to send a request's headers, or stay idle.
const HEADER_LIMIT: Duration = Duration::from_secs(30);
/// Within the 30 s that Kubernetes grants by default.
const DRAIN_LIMIT: Duration = Duration::from_secs(25);
/// How long a transfer may move nothing.
const STALL_LIMIT: Duration = Duration::from_mins(1);

#[derive(Debug, Clone, clap::Args)]
#[group(id = "store")]
pub struct Settings {
    /// Address to listen on; `:PORT` means every interface
    #[arg(long, env = "SCANMILL_STORE_LISTEN", value_name = "ADDRESS", default_value = ":9000")]
    pub listen: String,
    /// Also serves TLS, with a certificate for this host name
    #[arg(long, env = "SCANMILL_STORE_TLS_HOST", value_name = "NAME", requires = "authority_key")]
    pub tls_host: Option<String>,
    /// Address to listen on with TLS
    #[arg(long, env = "SCANMILL_STORE_TLS_LISTEN", value_name = "ADDRESS", default_value = ":9443")]
    pub tls_listen: String,
    /// The key, as PEM, of the authority that issues that certificate
    #[arg(long, env = "SCANMILL_AUTHORITY_KEY", value_name = "PEM", hide_env_values = true)]
    pub authority_key: Option<Secret>,
    /// Folder that holds the files
    #[arg(long, env = "SCANMILL_STORE_DIR", value_name = "PATH")]
    pub dir: PathBuf,
    /// Signing key shared with the operator, at least 16 characters
    #[arg(long, env = "SCANMILL_STORE_KEY", hide_env_values = true)]
    pub key: Secret,
    /// Largest file accepted, in bytes or with a suffix such as Mi or Gi
    #[arg(long, env = "SCANMILL_STORE_MAX_FILE_SIZE", value_name = "SIZE", default_value = "5Gi", value_parser = size)]
    pub max_file_size: u64,
    /// What the namespaces share, if that is less than the file system has
    #[arg(long, env = "SCANMILL_STORE_CAPACITY", value_name = "SIZE", value_parser = size)]
    pub capacity: Option<u64>,
    /// Memory to stay within, which sets how many connections are served at once
    #[arg(long, env = "SCANMILL_STORE_MEMORY_LIMIT", value_name = "SIZE", default_value = "256Mi", value_parser = size)]
    pub memory_limit: u64,
}

/// Reads a number of bytes as Kubernetes writes it, such as `500Mi`.
pub fn size(text: &str) -> Result<u64, &'static str> {
    let units = [
        ("Ki", 1 << 10),
        ("Mi", 1 << 20),
        ("Gi", 1 << 30),
        ("Ti", 1 << 40),
        ("k", 1000),
        ("M", 1_000_000),
        ("G", 1_000_000_000),
        ("T", 1_000_000_000_000),
        ("", 1),
    ];
    let bytes = units.iter().find_map(|(suffix, unit): &(_, u64)| {
        let number = text.strip_suffix(suffix)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let scaled = format!("{whole}{fraction}").parse::<u64>().ok()?.checked_mul(*unit)?;
        Some(scaled / 10_u64.checked_pow(fraction.len().try_into().ok()?)?)
    });
    bytes.filter(|bytes| *bytes > 0).ok_or("it must be a size such as 500Mi or 5Gi")
}

/// Serves until `shutdown` resolves, then lets running transfers finish.
pub async fn serve(settings: Settings, shutdown: impl Future<Output = ()>) -> Result<(), SettingsError> {
    Server::bind(&settings).await?.run(shutdown).await;
    Ok(())
}

/// A store that has its port, for a caller that needs to learn which one.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<(TcpListener, TlsAcceptor)>,
    store: Arc<Store>,
    max_connections: usize,
}

impl Server {
    pub async fn bind(settings: &Settings) -> Result<Self, SettingsError> {
        let key = SigningKey::new(settings.key.expose())?;
        let unusable =
            |error| SettingsError::new("SCANMILL_STORE_LISTEN", format!("{}: {error}", settings.listen));
        let listener = listen(&settings.listen).await.map_err(unusable)?;
        let address = listener.local_addr().map_err(unusable)?;
        let volume = Volume::open(&settings.dir, settings.capacity).map_err(|error| {
            SettingsError::new("SCANMILL_STORE_DIR", format!("{}: {error}", settings.dir.display()))
        })?;
        let store = Arc::new(Store::new(volume, key, settings.max_file_size));
        let tls = Self::bind_tls(settings).await?;
        let max_connections = budget::connections(settings.memory_limit, tls.is_some());
        Ok(Self { listener, address, tls, store, max_connections })
    }

    async fn bind_tls(settings: &Settings) -> Result<Option<(TcpListener, TlsAcceptor)>, SettingsError> {
        let Some((host, key)) = settings.tls_host.as_ref().zip(settings.authority_key.as_ref()) else {
            return Ok(None);
        };
        let config = Authority::with_key(key.expose()).and_then(|it| it.issue(host)?.server_config());
        let config = config.map_err(|error| SettingsError::new("SCANMILL_AUTHORITY_KEY", error))?;
        let listener = listen(&settings.tls_listen).await.map_err(|error| {
            SettingsError::new("SCANMILL_STORE_TLS_LISTEN", format!("{}: {error}", settings.tls_listen))
        })?;
        Ok(Some((listener, config.into())))
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Self { listener, address, tls, store, max_connections } = self;
        tracing::info!(%address, max_connections, "the store is serving");
        let stopping = CancellationToken::new();
        let (volume, stop_sweep) = (Arc::clone(&store.volume), stopping.clone());
        tokio::task::spawn_blocking(move || {
            if let Err(error) = volume.take_stock(&|| !stop_sweep.is_cancelled()) {
                tracing::warn!(%error, "cannot take stock of the volume");
            }
        });

        let mut connections = Connections::new(max_connections);
        let admit = async {
            loop {
                let (stream, tls) = tokio::select! {
                    stream = accept(&listener) => (stream, None),
                    Some((stream, tls)) = async {
                        let (listener, tls) = tls.as_ref()?;
                        Some((accept(listener).await, tls.clone()))
                    } => (stream, Some(tls)),
                };
                connections.make_room().await;
                let lag = Arc::new(Lag::new());
                let visit = visit(stream, tls, Arc::clone(&lag), Arc::clone(&store), stopping.clone());
                connections.spawn(lag, visit);
            }
        };
        tokio::select! {
            () = shutdown => {}
            () = admit => {}
        }
        drop((listener, tls));
        stopping.cancel();
        if timeout(DRAIN_LIMIT, connections.all_end()).await.is_err() {
            tracing::warn!(transfers = connections.count(), "stopping with transfers unfinished");
        }
    }
}

async fn visit(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    lag: Arc<Lag>,
    store: Arc<Store>,
    stopping: CancellationToken,
) {
    let socket = Socket::new(stream, Arc::clone(&lag));
    let Some(tls) = tls else { return converse(socket, lag, store, stopping).await };
    let handshake = tls.accept_with(socket, |session| session.set_buffer_limit(Some(budget::CHUNK_BYTES)));
    match timeout(HEADER_LIMIT, handshake).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(socket) => converse(socket, lag, store, stopping).await,
        Err(error) => tracing::debug!(%error, "a handshake failed"),
    }
}

async fn converse(
    socket: impl AsyncRead + AsyncWrite + Unpin + 'static,
    lag: Arc<Lag>,
    store: Arc<Store>,
    stopping: CancellationToken,
) {
    let service = service_fn(|request: http::Request<_>| async {
        lag.saw_request();
        Ok::<_, Infallible>(store.answer(request.map(axum::body::Body::new), &lag).await)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_LIMIT).max_buf_size(budget::CHUNK_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
    let ended = tokio::select! {
        ended = &mut connection => ended,
        () = stopping.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "a connection ended badly");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_written_as_in_kubernetes() {
        assert_eq!(
            [size("12"), size("2k"), size("3Mi"), size("1.5Gi")],
            [Ok(12), Ok(2000), Ok(3 << 20), Ok(3 << 29)]
        );
        for text in ["", "0", "-1", "1.5.0Gi", "5GB", "99999999999Gi"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
