//! The URLs of a Job, for its pod. The pod's token names it, and owner references lead from it to the Scan.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt};
use scanmill_plan::home::Place;
use scanmill_plan::job::{File, Role};
use scanmill_plan::{names, runner};
use scanmill_protocol::Ticket;
use scanmill_runtime::ObjectKey;

use super::tokens::Bearer;
use super::{Grantor, NOT_YET, Refusal, passing};
use crate::cache::{JobRecord, Owner};
use crate::error::Error;

const NO_TOKEN: Refusal = (StatusCode::UNAUTHORIZED, "it takes a pod's token for scanmill's audience");
pub const STRANGER: Refusal = (StatusCode::FORBIDDEN, "the pod belongs to no Scan");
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

/// The pod that shows its token, and its Job.
pub async fn identify(grantor: &Grantor, headers: &HeaderMap) -> Result<(Bearer, Arc<JobRecord>), Refusal> {
    let bearer = grantor.tokens.bearer(token(headers)?).await.ok_or(NO_TOKEN)?;
    let owner = job_of(grantor, &bearer).await?;
    let job = grantor.caches.workloads.job(&ObjectKey::new(&*bearer.namespace, &*owner.name));
    Ok((bearer, job.filter(|job| job.uid == owner.uid).ok_or(NOT_YET)?))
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

fn token(headers: &HeaderMap) -> Result<&str, Refusal> {
    headers
        .get(header::AUTHORIZATION)
        .and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "))
        .ok_or(NO_TOKEN)
}

async fn job_of(grantor: &Grantor, Bearer { namespace, pod }: &Bearer) -> Result<Owner, Refusal> {
    if !grantor.caches.scope.contains(namespace) {
        return Err(STRANGER);
    }
    let cached = grantor.caches.workloads.pod(&ObjectKey::new(&**namespace, &*pod.name));
    if let Some(cached) = cached.filter(|cached| *cached.uid == pod.uid) {
        return Ok(cached.job.clone());
    }
    // The cache is behind, or the pod has lost the label that it is watched by.
    let _turn = grantor.reads.acquire().await;
    let stored = Api::<Pod>::namespaced(grantor.client.clone(), namespace).get_metadata_opt(&pod.name).await;
    let stored =
        stored.map_err(passing)?.filter(|it| it.metadata.uid.as_ref() == Some(&pod.uid)).ok_or(STRANGER)?;
    let job = stored.owner_references().iter().find(|it| it.controller == Some(true) && it.kind == "Job");
    job.map(|job| Owner { name: job.name.as_str().into(), uid: job.uid.as_str().into() }).ok_or(STRANGER)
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
    let urls = grantor.files.grant(&Place::own(&scan), role, role.accesses(job.hook_type)).await;
    Ok(urls.map_err(passing)?.join("\n"))
}
