//! Whose pod is asking. Its token names it, and an owner reference leads from it to its Job.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, header};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt};
use scanmill_runtime::ObjectKey;

use super::tokens::Bearer;
use super::{Grantor, NOT_YET, Refusal, passing};
use crate::cache::{JobRecord, Owner};

const NO_TOKEN: Refusal = (StatusCode::UNAUTHORIZED, "it takes a pod's token for scanmill's audience");
pub const STRANGER: Refusal = (StatusCode::FORBIDDEN, "the pod belongs to no Scan");

/// The pod that shows its token, and its Job.
pub async fn identify(grantor: &Grantor, headers: &HeaderMap) -> Result<(Bearer, Arc<JobRecord>), Refusal> {
    let bearer = grantor.tokens.bearer(token(headers)?).await.ok_or(NO_TOKEN)?;
    let owner = job_of(grantor, &bearer).await?;
    let job = grantor.caches.workloads.job(&ObjectKey::new(&*bearer.namespace, &*owner.name));
    Ok((bearer, job.filter(|job| job.uid == owner.uid).ok_or(NOT_YET)?))
}

pub fn token(headers: &HeaderMap) -> Result<&str, Refusal> {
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
