//! A stand-in for the network between a client and the API server, which records requests and injects faults.

mod request;
mod watches;

use std::net::Ipv4Addr;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
pub use request::Request;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use watches::{Order, Watches};

use crate::Cluster;

type Body = UnsyncBoxBody<Bytes, anyhow::Error>;
type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

/// What goes wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is forwarded late.
    Delay(Duration),
    /// It is not forwarded, and gets this status, such as 429 or 500.
    Refuse(u16),
    /// It takes effect, but the connection closes in place of the reply.
    DropReply,
}

/// A plain-HTTP proxy on loopback. It derefs to a [`Cluster`] whose kubeconfig leads through it.
///
/// It runs on the tokio runtime that started it, until it is dropped.
pub struct Proxy {
    front: Cluster,
    shared: Arc<Shared>,
    _listener: JoinSet<()>,
}

struct Shared {
    upstream: kube::Client,
    rule: Mutex<Rule>,
    requests: Mutex<Vec<Request>>,
    watches: Watches,
}

impl Proxy {
    /// Requests reach the API server with the identity of `cluster`.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let mut config = cluster.config().await?;
        config.default_retry = false;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let server = json!({"server": format!("http://{}", listener.local_addr()?)});
        let front = Cluster::from_parts(&server, &json!({}), &config.default_namespace)?;
        let shared = Arc::new(Shared {
            upstream: config.try_into()?,
            rule: Mutex::new(Box::new(|_| None)),
            requests: Mutex::default(),
            watches: Watches::default(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(serve(listener, shared.clone()));
        Ok(Self { front, shared, _listener: tasks })
    }

    /// Asks `rule` about every request from now on, in place of the rule before it.
    pub fn inject(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        *lock(&self.shared.rule) = Box::new(rule);
    }

    /// Holds back the events of the matching watches, open or yet to open, until [`Self::heal`].
    pub fn hold_watches(&self, which: impl Fn(&Request) -> bool + Send + Sync + 'static) {
        self.shared.watches.hold(Some(Box::new(which)));
    }

    /// Breaks the connections of the matching open watches, and returns how many there were.
    pub fn cut_watches(&self, which: impl Fn(&Request) -> bool) -> usize {
        self.shared.watches.end(which, Order::Cut)
    }

    /// Ends the matching open watches with "410 Gone", and returns how many there were. Held events are lost.
    pub fn expire_watches(&self, which: impl Fn(&Request) -> bool) -> usize {
        self.shared.watches.end(which, Order::Expire)
    }

    /// Removes the rule, and lets held events through.
    pub fn heal(&self) {
        self.inject(|_| None);
        self.shared.watches.hold(None);
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).clone()
    }
}

impl Deref for Proxy {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.front
    }
}

async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else { continue };
        // Without this a small reply may only be slower.
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| forward(shared.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        while connections.try_join_next().is_some() {}
    }
}

/// An error closes the connection, as an API server that is down would.
async fn forward(shared: Arc<Shared>, incoming: http::Request<Incoming>) -> Result<Response<Body>> {
    let (mut head, body) = incoming.into_parts();
    let body = body.collect().await?.to_bytes();
    let mut request = Request::new(&head);
    request.fault = lock(&shared.rule)(&request);
    lock(&shared.requests).push(request.clone());

    match request.fault {
        Some(Fault::Refuse(code)) => return refusal(code),
        Some(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
        Some(Fault::DropReply) | None => {}
    }
    for name in [header::HOST, header::ACCEPT_ENCODING] {
        head.headers.remove(name);
    }
    let response = shared.upstream.send(http::Request::from_parts(head, body.into())).await?;
    if request.fault == Some(Fault::DropReply) {
        bail!("the reply is dropped");
    }
    if request.is_watch() && response.status().is_success() {
        return Ok(shared.watches.relay(request, response));
    }
    Ok(response.map(|body| body.map_err(anyhow::Error::from).boxed_unsync()))
}

fn refusal(code: u16) -> Result<Response<Body>> {
    let mut response = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    let mut reason = "InternalError";
    if code == http::StatusCode::TOO_MANY_REQUESTS {
        response = response.header(header::RETRY_AFTER, 1);
        reason = "TooManyRequests";
    }
    let body = Full::from(failure(code, reason).to_string());
    Ok(response.body(body.map_err(anyhow::Error::from).boxed_unsync())?)
}

fn failure(code: u16, reason: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
        "code": code, "reason": reason, "message": "a fault injected by the test",
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
