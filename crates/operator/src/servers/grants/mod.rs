//! Gives out signed URLs: to a pod that proves who it is, and to whoever has read a Scan's status.
//!
//! Every replica serves them, from its own cache. Only the leader takes the calls of runners.

mod identity;
mod links;
mod pods;
mod runners;
mod tokens;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, HeaderValue};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use kube::Client;
use scanmill_runtime::admin;
use scanmill_runtime::readiness::Readiness;
use scanmill_runtime::shutdown::CancellationToken;
use scanmill_tls::Authority;
use tokio::sync::{Semaphore, watch};

use self::tokens::Tokens;
use super::https;
use crate::cache::Caches;
use crate::controllers::runners::Runners;
use crate::error::{Error, StartError};
use crate::files::Files;
use crate::settings::Settings;

/// Anyone who reaches the port can cause a read, so they get this much of the API server.
const READS_AT_ONCE: usize = 8;

struct Grantor {
    /// It must serve a follower.
    client: Client,
    reads: Semaphore,
    caches: Arc<Caches>,
    files: Arc<Files>,
    runners: Arc<Runners>,
    tokens: Tokens,
    /// With TLS and without.
    store_addresses: Option<[String; 2]>,
}

/// A sidecar gives up on 403 and 410, and tries again after anything else.
type Refusal = (StatusCode, &'static str);

const NOT_YET: Refusal = (StatusCode::SERVICE_UNAVAILABLE, "the operator cannot tell yet");

/// Starts the server in the background, if pods are told where it is.
pub async fn serve(
    settings: &Settings,
    client: Client,
    caches: Arc<Caches>,
    files: Arc<Files>,
    runners: Arc<Runners>,
    readiness: &Readiness,
    shutdown: CancellationToken,
) -> Result<(), StartError> {
    let Some(url) = &settings.renewal_url else { return Ok(()) };
    let grantor = Grantor {
        tokens: Tokens::new(client.clone()),
        reads: Semaphore::new(READS_AT_ONCE),
        store_addresses: settings
            .storage
            .store_url
            .clone()
            .zip(settings.plain_store_url.clone())
            .map(Into::into),
        client,
        caches,
        files,
        runners,
    };
    let routes = Router::new()
        .route("/grants", post(pods::grant))
        .route("/renew/{namespace}/{scan}", post(pods::renew))
        .route("/runners", post(runners::call))
        .route("/links/{namespace}/{scan}/{file}", get(links::renew))
        .route("/links/{namespace}/{scan}/live", get(links::live_output))
        .route("/links/{namespace}/{scan}/series", get(links::renew_series))
        .route("/links/{namespace}/{scan}/exceptions", get(links::exceptions))
        .with_state(Arc::new(grantor))
        .layer(from_fn_with_state(readiness.clone(), once_ready));
    admin::serve(&settings.renewal_bind_address, routes.clone()).await?;

    if let Some(key) = settings.authority_key() {
        let host = url.host_str().unwrap_or_default();
        let tls = Authority::with_key(key).and_then(|authority| authority.issue(host)?.server_config());
        let tls = tls.map_err(|error| StartError::setting("SCANMILL_AUTHORITY_KEY", error))?;
        if let Some(listener) = settings.renewal_tls_bind_address.bind().await? {
            tokio::spawn(https::serve(listener, watch::channel(Some(tls)).1, routes, shutdown));
        }
    }
    Ok(())
}

/// An empty cache must not cause a refusal that is final.
async fn once_ready(State(readiness): State<Readiness>, request: Request, next: Next) -> Response {
    let mut response =
        if readiness.reasons().is_empty() { next.run(request).await } else { NOT_YET.into_response() };
    // The next connection may reach a replica that can tell.
    if response.status() == NOT_YET.0 {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

fn passing(error: impl Into<Error>) -> Refusal {
    tracing::warn!("cannot give out a URL: {}", error.into());
    NOT_YET
}
