//! Builds Kubernetes clients that neither hang, flood the API server, nor write as a follower.
//!
//! They speak HTTP/1.1 over pooled connections, so a dead connection costs one request, and TCP
//! keep-alive finds it.

mod attempt;
mod throttle;

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn, util::BoxCloneSyncService};

use crate::leadership::Leadership;

/// Add this to the log filter. kube logs a reply it cannot decode whole, secrets included.
pub const LOG_DIRECTIVE: &str = "kube_client::client=error";

/// How long a watch asks the API server to keep it open. kube's watcher reconnects one that is
/// silent for a few seconds more.
pub const WATCH_SECONDS: u32 = 120;

type Reply = Response<UnsyncBoxBody<Bytes, BoxError>>;
type Transport = BoxCloneSyncService<Request<Body>, Reply, BoxError>;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Requests sent and not yet answered in full. Watches are not counted.
    pub in_flight: usize,
    /// From sending a request to the last byte of its reply.
    pub deadline: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { in_flight: 64, deadline: Duration::from_secs(30) }
    }
}

/// Why a request failed on this side. It arrives inside [`kube::Error::Service`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LocalError {
    #[error("this replica is not the leader, so it does not write")]
    Fenced,
    #[error("the API server did not answer within {0:?}")]
    TimedOut(Duration),
}

impl LocalError {
    pub fn of(error: &kube::Error) -> Option<&Self> {
        match error {
            kube::Error::Service(cause) => cause.downcast_ref(),
            _ => None,
        }
    }
}

/// The client for reconcilers and watches. It keeps to `limits`, waits out 429s, and sends nothing
/// but GETs unless this replica leads. `Config::infer` reads `KUBECONFIG` or the pod's account.
pub fn fenced(config: &Config, limits: Limits, leadership: Leadership) -> kube::Result<Client> {
    let attempts = attempt::layer(transport(config, Some(leadership))?, limits.deadline);
    Ok(Client::new(throttle::layer(attempts, limits.in_flight), &config.default_namespace))
}

/// A client with connections of its own and no fence, queue or retries: for the Lease, and for
/// the few writes that followers make.
pub fn direct(config: &Config) -> kube::Result<Client> {
    let attempts = attempt::layer(transport(config, None)?, Limits::default().deadline);
    Ok(Client::new(attempts, &config.default_namespace))
}

fn transport(config: &Config, fence: Option<Leadership>) -> kube::Result<Transport> {
    if config.proxy_url.is_some() {
        tracing::warn!("a proxy is configured but not used: connecting to the API server directly");
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(5)));
    tcp.set_keepalive(Some(Duration::from_secs(10)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(3)));
    tcp.set_keepalive_retries(Some(3));
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        // Below the API server's 90 s, so that it never closes a connection as we reuse it.
        .pool_idle_timeout(Duration::from_mins(1))
        // Each connection keeps its read buffer, which a large list would grow to 400 KiB.
        .http1_max_buf_size(64 * 1024)
        .build::<_, Body>(config.rustls_https_connector_with_connector(tcp)?);

    // The fence sits below everything that can wait: the queue, retries and fetching a token.
    let send = service_fn(move |request: Request<Body>| {
        let (pool, fence) = (pool.clone(), fence.clone().filter(|_| !request.method().is_safe()));
        async move {
            let response = match fence {
                Some(fence) => fence.guard(pool.request(request)).await.ok_or(LocalError::Fenced)?,
                None => pool.request(request).await,
            };
            Ok::<_, BoxError>(response?.map(|body| body.map_err(BoxError::from).boxed_unsync()))
        }
    });
    let stack = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service(send);
    Ok(Transport::new(stack.map_err(BoxError::from)))
}

/// Whether the reply is an open-ended stream.
fn is_watch<B>(request: &Request<B>) -> bool {
    request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"))
}

#[cfg(test)]
mod tests;
