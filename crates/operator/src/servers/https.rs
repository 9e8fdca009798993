//! Serves HTTPS with whichever certificate is current when a connection opens.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::{CONNECTION, HeaderValue};
use axum::middleware::map_response;
use axum::response::Response;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use scanmill_runtime::shutdown::CancellationToken;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that we never close one that it is about to use.
const IDLE_LIMIT: Duration = Duration::from_mins(2);

/// `None` until there is a certificate.
pub type Tls = Option<Arc<ServerConfig>>;

/// Runs for the life of the process, so that requests are answered while it drains.
pub async fn serve(
    mut listener: TcpListener,
    tls: watch::Receiver<Tls>,
    routes: Router,
    shutdown: CancellationToken,
) {
    // The API server then moves to another replica between two reviews, not in the middle of one.
    let routes = routes.layer(map_response(move |mut response: Response| {
        if shutdown.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        std::future::ready(response)
    }));
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        tokio::spawn(connection(stream, tls.clone(), routes.clone()));
    }
}

async fn connection(stream: TcpStream, mut tls: watch::Receiver<Tls>, routes: Router) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let handshake = async {
        let config = tls.wait_for(Option::is_some).await.ok()?.clone()?;
        let accepted = TlsAcceptor::from(config).accept(stream).await;
        accepted.inspect_err(|error| tracing::debug!(%error, "a handshake failed")).ok()
    };
    let stream = timeout(HANDSHAKE_LIMIT, handshake).await.ok()??;
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT);
    http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await.ok()
}
