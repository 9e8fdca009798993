//! The URLs of a Job, for its pod.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use scanmill_plan::home::Place;
use scanmill_plan::job::{BUILTIN_CONTAINER, File, Role};
use scanmill_plan::{names, runner};
use scanmill_protocol::Ticket;
use scanmill_runtime::ObjectKey;

use super::identity::{STRANGER, identify, token};
use super::{Grantor, NOT_YET, Refusal, passing};
use crate::cache::JobRecord;
use crate::error::Error;

const NO_KEY: Refusal = (StatusCode::FORBIDDEN, "S3_URL_TEMPLATE gives the Scan no valid key");
const OVER: Refusal = (StatusCode::GONE, "the Scan has moved on");

/// One URL on each line, in the order of the Job's arguments.
pub async fn grant(
    State(grantor): State<Arc<Grantor>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<String, Refusal> {
    let (bearer, job) = identify(&grantor, &headers).await?;
    match job.runner {
        Some(_) => {
            let Query(ticket) = Query::try_from_uri(&uri).map_err(|_| STRANGER)?;
            report_url(&grantor, &bearer.namespace, &job, &ticket).await
        }
        None => urls(&grantor, &bearer.namespace, &job).await,
    }
}

/// A runner gets it only while the Scan's status names that runner and that attempt.
async fn report_url(
    grantor: &Grantor,
    namespace: &str,
    job: &JobRecord,
    ticket: &Ticket,
) -> Result<String, Refusal> {
    let scan = grantor.caches.scans.get(&ObjectKey::new(namespace, &*ticket.scan)).and_then(Result::ok);
    let scan = scan.filter(|scan| scan.uid_str() == ticket.uid).ok_or(NOT_YET)?;
    if Role::Scanner.is_over(&scan) || scan.metadata.deletion_timestamp.is_some() {
        return Err(OVER);
    }
    let open = scan.open_attempt().filter(|it| it.job_name == job.view.name);
    // This replica's cache may be behind the leader's.
    open.filter(|open| runner::ticket(&scan, open.attempt) == *ticket).ok_or(NOT_YET)?;
    let url = grantor.files.brief_link(&Place::own(&scan), Method::PUT, File::Report).await;
    url.map_err(|error| if matches!(error, Error::Key(_)) { NO_KEY } else { passing(error) })
}

/// For a scanner Job that release 0.1.0 made, and that still runs. It has the digest of its sidecar's token.
pub async fn renew(
    State(grantor): State<Arc<Grantor>>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<String, Refusal> {
    let (digest, key) = (names::digest(&[token(&headers)?]), ObjectKey::new(namespace, name));
    let scan = grantor.caches.scans.get(&key).and_then(Result::ok).ok_or(STRANGER)?;
    let jobs = grantor.caches.workloads.jobs_of(&key, scan.uid_str());
    // Timing can only tell about the digest, which gives nothing away.
    let job = jobs.iter().find(|job| job.renewal_digest.as_deref() == Some(&digest));
    let url = urls(&grantor, &key.namespace, job.ok_or(STRANGER)?).await?;
    // That sidecar knows no authority of ours. The store's signature does not cover its address.
    Ok(match &grantor.store_addresses {
        Some([with_tls, plain]) => url.replacen(with_tls, plain, 1),
        None => url,
    })
}

async fn urls(grantor: &Grantor, namespace: &str, job: &JobRecord) -> Result<String, Refusal> {
    let scan = grantor.caches.scans.get(&ObjectKey::new(namespace, &*job.scan.name)).and_then(Result::ok);
    let (scan, role) = (scan.filter(|scan| *scan.uid_str() == *job.scan.uid).ok_or(NOT_YET)?, &job.view.role);
    if role.is_over(&scan) || scan.metadata.deletion_timestamp.is_some() {
        return Err(OVER);
    }
    // A Job is made just before the status that names the report.
    if scan.status.as_ref().is_none_or(|it| it.raw_result_file.is_none()) && !scan.state().is_finished() {
        return Err(NOT_YET);
    }
    let is_builtin = job.view.main_container == BUILTIN_CONTAINER;
    let urls = grantor.files.grant(&Place::own(&scan), role, role.accesses(job.hook_type), is_builtin).await;
    Ok(urls.map_err(passing)?.join("\n"))
}
