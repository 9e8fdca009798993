//! The reviews of the guard rails: finds the namespace's policies, and asks the plan.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use scanmill_plan::admission::{self, Check};
use serde_json::json;

use super::Reviewer;
use super::probe::PROBE;
use super::verdict::{Refusal, Request, Verdict};
use crate::cache::InForce;

pub async fn add_defaults(reviewer: &Reviewer, request: &Request) -> Verdict {
    if request.about.dry_run && request.about.name == PROBE {
        return Ok(vec![json!({"op": "add", "path": "/metadata/annotations", "value": {PROBE: "answered"}})]);
    }
    let Some(setting) = in_force(reviewer, request).await? else { return Ok(Vec::new()) };
    if let Some(fault) = admission::oversize(&request.object) {
        return Err(Refusal::Faults(vec![fault]));
    }
    let defaults = admission::defaults_for(&request.object, &setting.policies());
    let path = format!("/{}", admission::DEFAULTS.replace('.', "/"));
    Ok(match (defaults.is_empty(), request.object.pointer(&path)) {
        // The CRD refuses it next, and says why.
        _ if !request.object["spec"].is_object() => Vec::new(),
        (true, None) => Vec::new(),
        (true, Some(_)) => vec![json!({"op": "remove", "path": path})],
        (false, _) => vec![json!({"op": "add", "path": path, "value": defaults})],
    })
}

pub async fn check(reviewer: &Reviewer, request: &Request) -> Verdict {
    let kind = &request.about.kind.kind;
    let check = Check::of(kind).ok_or_else(|| Refusal::Undecided(format!("it knows no {kind}")))?;
    let Some(setting) = in_force(reviewer, request).await? else { return Ok(Vec::new()) };
    let review = || check.review(&request.object, request.old_object.as_ref(), &setting.policies());
    // Compiling an expression takes milliseconds, which other reviews should not wait for.
    let has_expression = request.object.pointer("/spec/matches/expression").is_some();
    let faults = if has_expression { tokio::task::block_in_place(review) } else { review() };
    if faults.is_empty() { Ok(Vec::new()) } else { Err(Refusal::Faults(faults)) }
}

/// `None` for a namespace that this operator does not serve.
async fn in_force(reviewer: &Reviewer, request: &Request) -> Result<Option<InForce>, Refusal> {
    let caches = &reviewer.caches;
    let Some(namespace) = request.about.namespace.as_deref() else { return Ok(Some(InForce::default())) };
    if !caches.scope.contains(namespace) {
        return Ok(None);
    }
    if let Some(known) = caches.policies_in(namespace) {
        return Ok(Some(known));
    }
    // A namespace and its first objects are often applied together.
    match Api::<Namespace>::all(reviewer.client.clone()).get_metadata(namespace).await {
        Ok(found) => {
            let labels = Arc::new(found.metadata.labels.unwrap_or_default());
            Ok(Some(InForce { labels, all: caches.toleration_policies.list() }))
        }
        Err(error) => Err(Refusal::Undecided(format!("it cannot find namespace {namespace}: {error}"))),
    }
}
