//! Serves a parser's or hook's files on the pod's loopback. Its argument number N is `http://ADDRESS/N/NAME`, and
//! a request to that is passed on to the signed URL that the operator gives for it.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use http::{HeaderName, Request, Response, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use reqwest::Body;
use scanmill_transfer::{Backoff, Client, Error, Retry};
use tokio::net::TcpListener;

use crate::{
    grants::{Grants, NotGranted},
    report::{Failure, log},
};

const RETRY: Backoff = Backoff { first: Duration::from_millis(100), limit: Duration::from_secs(5) };
/// About five minutes, which is as long as Node.js waits for an answer.
const ATTEMPTS: u32 = 64;
const PASSED_ON: [HeaderName; 6] = [
    header::CONTENT_ENCODING,
    header::CONTENT_LENGTH,
    header::CONTENT_TYPE,
    header::IF_MATCH,
    header::IF_NONE_MATCH,
    header::RANGE,
];

pub struct Relay {
    pub grants: Grants,
    pub client: Client,
}

impl Relay {
    /// Binds the address, and serves it from then on.
    pub async fn start(self, address: SocketAddr) -> Result<(), Failure> {
        let listener = TcpListener::bind(address).await;
        let listener =
            listener.map_err(|error| Failure::Usage(format!("cannot listen on {address}: {error}")))?;
        let relay = Arc::new(self);
        tokio::spawn(async move {
            loop {
                let accepted = RETRY.retry(|| listener.accept(), |_, _| Retry::Yes).await;
                let Ok((stream, _)) = accepted else { continue };
                let relay = Arc::clone(&relay);
                let service = service_fn(move |request| Arc::clone(&relay).answer(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(())
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        Ok(self.pass_on(request).await.unwrap_or_else(|(status, cause)| {
            log(&cause);
            let mut refusal = Response::new(cause.into());
            *refusal.status_mut() = status;
            refusal
        }))
    }

    async fn pass_on(&self, request: Request<Incoming>) -> Result<Response<Body>, (StatusCode, String)> {
        let (request, body) = request.into_parts();
        let index = request.uri.path().split('/').nth(1).and_then(|index| index.parse().ok());
        let index = index.ok_or((StatusCode::BAD_REQUEST, "the path is none of the Job's URLs".into()))?;
        let judge = |refusal: &NotGranted, failures| match refusal {
            NotGranted::Passing(_) if failures < ATTEMPTS => Retry::Yes,
            _ => Retry::No,
        };
        let url = RETRY.retry(|| self.grants.url(index), judge).await.map_err(|refusal| match refusal {
            NotGranted::Passing(cause) => (StatusCode::SERVICE_UNAVAILABLE, cause),
            NotGranted::Final(cause) => (StatusCode::FORBIDDEN, cause),
        })?;
        let sent = async {
            let mut onward = self.client.request(request.method, &url)?;
            for (name, value) in request.headers.iter().filter(|(name, _)| PASSED_ON.contains(name)) {
                onward = onward.header(name, value);
            }
            Ok(onward.body(Body::wrap(body)).send().await?.into())
        };
        sent.await.map_err(|error: Error| (StatusCode::BAD_GATEWAY, error.to_string()))
    }
}
