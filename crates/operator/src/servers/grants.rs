//! Gives a sidecar a fresh upload URL when its scan has outlasted the first.
//!
//! The sidecar holds a random token, and its Job the token's digest. So the token is good for one file,
//! every replica can check it from its cache, and there is no key to share or rotate.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::post;
use scanmill_api::ScanState;
use scanmill_plan::job::{Access, File, Role};
use scanmill_plan::names;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::predicate::terminating;
use scanmill_runtime::readiness::Readiness;

use crate::cache::Caches;
use crate::files::Files;

pub fn routes(caches: Arc<Caches>, files: Arc<Files>, readiness: Readiness) -> Router {
    Router::new().route("/renew/{namespace}/{scan}", post(renew)).with_state((caches, files, readiness))
}

async fn renew(
    State((caches, files, readiness)): State<(Arc<Caches>, Arc<Files>, Readiness)>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<String, StatusCode> {
    // The sidecar gives up on a refusal, so an empty cache must not cause one.
    if !readiness.reasons().is_empty() {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let token =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let digest = names::digest(&[token.ok_or(StatusCode::FORBIDDEN)?]);
    let key = ObjectKey::new(namespace, name);
    let scan = caches.scans.get(&key).and_then(Result::ok).ok_or(StatusCode::FORBIDDEN)?;
    let jobs = caches.workloads.jobs_of(&key, scan.uid_str());
    // Timing can only tell about the digest, which gives nothing away.
    if !jobs.iter().any(|job| job.renewal_digest.as_deref() == Some(&digest)) {
        return Err(StatusCode::FORBIDDEN);
    }
    if scan.state() > ScanState::Scanning || terminating().matches(&*scan.scan) {
        return Err(StatusCode::GONE);
    }
    let url = files.grant(&scan, &Role::Scanner, Access::Put(File::Report)).await;
    url.inspect_err(|error| tracing::warn!(scan = %key, "cannot renew an upload URL: {error}"))
        .map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
}
