//! The request reconciler: does one piece of a policy's work, and records it in the UpdateRequest.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use scanmill_api::{RequestState, ResourceRef, UpdateRequest, UpdateRequestSpec, UpdateRequestStatus};
use scanmill_plan::discovery::{Assignment, Author, Step, Work};
use scanmill_plan::patch::merge_patch;
use scanmill_runtime::workers::Next;
use scanmill_runtime::{Backoff, ObjectKey};
use serde_json::json;

use super::Discovery;
use super::effects;
use crate::api::{self, is_conflict};
use crate::error::{Error, Result};

const RETRY: Backoff = Backoff { first: Duration::from_secs(1), limit: Duration::from_mins(5) };

/// Work, and the policy that it was decided for.
pub struct Errand {
    work: Work,
    author: Option<Author>,
    version: Option<(String, Option<i64>)>,
    failures: AtomicU32,
}

impl Errand {
    pub fn new(work: Work, author: Option<Author>, version: Option<(String, Option<i64>)>) -> Self {
        Self { work, author, version, failures: AtomicU32::new(0) }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.work, &self.author, &self.version) == (&other.work, &other.author, &other.version)
    }
}

pub async fn run(discovery: &Discovery, policy: &ObjectKey, key: &ObjectKey) -> Result<Next> {
    let errand = discovery.held.lock().get(policy).and_then(|held| held.errands.get(key).cloned());
    // A policy that has changed since is about to hand out its work anew.
    let Some(errand) = errand.filter(|errand| errand.version == discovery.version_of(policy)) else {
        return Ok(Next::Done);
    };
    match &errand.work {
        Work::Prune => prune(discovery, key).await?,
        Work::Carry(assignment) => {
            if !carry(discovery, key, &errand, assignment).await? {
                return Ok(Next::After(RETRY.delay(errand.failures.fetch_add(1, Relaxed) + 1)));
            }
        }
    }
    if let Some(held) = discovery.held.lock().get_mut(policy)
        && held.errands.get(key).is_some_and(|current| Arc::ptr_eq(current, &errand))
    {
        held.errands.remove(key);
    }
    Ok(Next::Done)
}

/// Returns whether every step succeeded.
async fn carry(discovery: &Discovery, key: &ObjectKey, errand: &Errand, work: &Assignment) -> Result<bool> {
    let Assignment { spec, steps, before, after, state, message } = work;
    let begin = async {
        let mut record = Record::open(discovery, key, spec).await?;
        if !steps.is_empty() && errand.failures.load(Relaxed) == 0 {
            record.write(RequestState::Pending, "", before).await?;
        }
        Ok(record)
    };
    let record = match begin.await {
        // The policy may have gone with its namespace, which then takes no request.
        Err(Error::Api(_)) if errand.author.is_none() && steps.iter().any(Step::is_cleanup) => None,
        opened => Some(opened?),
    };
    // One step that keeps failing must not hold up the others.
    let mut failure = None;
    for step in steps {
        match effects::take(discovery, errand.author.as_ref(), step).await {
            Ok(None) => {}
            Ok(Some(refusal)) => failure = Some(refusal),
            Err(error) => {
                failure = Some(error.to_string());
                break;
            }
        }
    }
    match (record, &failure) {
        (Some(mut record), None) => record.write(*state, message, after).await?,
        (Some(mut record), Some(cause)) => record.write(RequestState::Failed, cause, before).await?,
        (None, _) => {}
    }
    Ok(failure.is_none())
}

async fn prune(discovery: &Discovery, key: &ObjectKey) -> Result {
    api::delete::<UpdateRequest>(
        &discovery.shared.client,
        &key.namespace,
        &key.name,
        &DeleteParams::default(),
    )
    .await
}

/// The UpdateRequest as it is stored.
struct Record<'a> {
    discovery: &'a Discovery,
    requests: Api<UpdateRequest>,
    name: &'a str,
    status: Option<UpdateRequestStatus>,
}

impl<'a> Record<'a> {
    /// Makes the request, or overwrites the spec of whatever has its name.
    async fn open(discovery: &'a Discovery, key: &'a ObjectKey, spec: &UpdateRequestSpec) -> Result<Self> {
        let requests = Api::<UpdateRequest>::namespaced(discovery.shared.client.clone(), &key.namespace);
        let (name, cache) = (&*key.name, &discovery.requests);
        let stored = match cache.get(key) {
            Some(Ok(stored)) => Arc::unwrap_or_clone(stored),
            Some(Err(_)) => return prune(discovery, key).await.and(Err(Error::Stale)),
            None => {
                match requests.create(&PostParams::default(), &UpdateRequest::new(name, spec.clone())).await {
                    Err(error) if is_conflict(&error) => requests.get(name).await?,
                    created => created?,
                }
            }
        };
        if stored.spec != *spec {
            let patch = Patch::Merge(json!({"spec": merge_patch(&json!(stored.spec), json!(spec))}));
            cache.refresh(requests.patch(name, &PatchParams::default(), &patch).await?);
        }
        Ok(Self { discovery, requests, name, status: stored.status })
    }

    async fn write(&mut self, state: RequestState, message: &str, generated: &[ResourceRef]) -> Result {
        let discovery = self.discovery;
        let mut status = UpdateRequestStatus {
            state,
            message: message.into(),
            handler: discovery.replica.clone(),
            generated_resources: generated.into(),
            updated_at: self.status.as_ref().and_then(|old| old.updated_at.clone()),
        };
        if self.status.as_ref() != Some(&status) {
            status.updated_at = Some(Time(Timestamp::now()));
            let patch = Patch::Merge(json!({"status": status}));
            let written = self.requests.patch_status(self.name, &PatchParams::default(), &patch).await?;
            self.status.clone_from(&written.status);
            discovery.requests.refresh(written);
        }
        Ok(())
    }
}
