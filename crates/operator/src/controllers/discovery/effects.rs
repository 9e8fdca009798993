//! The writes that a policy causes, each after asking whether its author could have made it.

use kube::api::{ApiResource, DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, ResourceExt};
use scanmill_api::{ResourceRef, ScheduledScan};
use scanmill_plan::discovery::{Author, Origin, Step};
use scanmill_plan::patch::merge_patch;
use scanmill_runtime::ObjectKey;
use serde_json::{Value, json};

use super::Discovery;
use super::sources::is_path_segment;
use crate::api::{self, Created, unless_gone};
use crate::cache::Screened;
use crate::error::{Error, Result};

/// Gives the cause if the step is refused.
pub async fn take(discovery: &Discovery, author: Option<&Author>, step: &Step) -> Result<Option<String>> {
    match attempt(discovery, author, step).await {
        Err(Error::Api(kube::Error::Api(status))) if crate::api::is_refusal(status.code) => {
            // An operator that may not patch a target has not stamped it, and that must not keep the schedule.
            Ok((!matches!(step, Step::Unstamp { .. })).then_some(status.message))
        }
        outcome => outcome,
    }
}

async fn attempt(discovery: &Discovery, author: Option<&Author>, step: &Step) -> Result<Option<String>> {
    let client = &discovery.shared.client;
    let schedules = || ApiResource::erase::<ScheduledScan>(&());
    let needed = match step {
        Step::Create(new) => Some(("create", schedules(), new.namespace().unwrap_or_default())),
        Step::Update(new) => Some(("patch", schedules(), new.namespace().unwrap_or_default())),
        Step::Stamp { target, .. } => {
            let kind = discovery.sources.kind(client, &target.api_version, &target.kind).await?;
            Some(("patch", kind.ok_or(Error::Stale)?.resource, target.namespace.clone()))
        }
        // An opt-out must hold whatever the author may do.
        Step::Retarget { .. } | Step::Unstamp { .. } | Step::Delete { .. } => None,
    };
    if let Some((verb, resource, namespace)) = needed {
        let author = author.ok_or(Error::Stale)?;
        if let Some(refusal) = discovery.rights.refusal(client, author, verb, &resource, &namespace).await? {
            return Ok(Some(refusal));
        }
    }
    match step {
        Step::Create(new) => return create(discovery, new).await,
        Step::Update(new) => update(discovery, new).await?,
        Step::Retarget { schedule, changes } => {
            patch(discovery, &ObjectKey::new(&*schedule.namespace, &*schedule.name), changes).await?;
        }
        Step::Stamp { target, annotations } => annotate(discovery, target, json!(annotations)).await?,
        Step::Unstamp { target, annotation } => {
            annotate(discovery, target, json!({annotation: null})).await?;
        }
        Step::Delete { schedule, uid } => {
            let preconditions = Some(Preconditions { uid: Some(uid.clone()), resource_version: None });
            let params = DeleteParams { preconditions, ..DeleteParams::background() };
            api::delete::<ScheduledScan>(client, &schedule.namespace, &schedule.name, &params).await?;
        }
    }
    Ok(None)
}

async fn create(discovery: &Discovery, schedule: &ScheduledScan) -> Result<Option<String>> {
    if let Some(other) = discovery.shared.caches.schedules.get(&ObjectKey::of(schedule)) {
        let is_ours = other.is_ok_and(|other| Origin::of(&other).is_some());
        return Ok((!is_ours).then(|| format!("another ScheduledScan has the name {}", schedule.name_any())));
    }
    Ok(match api::create(&discovery.shared.client, schedule).await? {
        Created::Exists => None,
        Created::Forbidden(cause) | Created::Invalid(cause) => Some(cause),
    })
}

async fn update(discovery: &Discovery, new: &ScheduledScan) -> Result {
    let (key, cache) = (ObjectKey::of(new), &discovery.shared.caches.schedules);
    let Some((Ok(old), version)) = cache.get_versioned(&key) else { return Ok(()) };
    let governed = |it: &ScheduledScan| json!({"metadata": {"labels": it.labels(), "annotations": it.annotations()}, "spec": it.spec});
    let mut changes = merge_patch(&governed(&old), governed(new));
    changes["metadata"]["resourceVersion"] = version.into();
    patch(discovery, &key, &changes).await
}

async fn patch(discovery: &Discovery, key: &ObjectKey, changes: &Value) -> Result {
    let schedules = Api::<ScheduledScan>::namespaced(discovery.shared.client.clone(), &key.namespace);
    let written = schedules.patch(&key.name, &PatchParams::default(), &Patch::Merge(changes)).await;
    unless_gone(written)?
        .into_iter()
        .for_each(|written| discovery.shared.caches.schedules.refresh(Screened(written)));
    Ok(())
}

/// In a clean-up, `target` comes from a schedule's annotation, which is anybody's text.
async fn annotate(discovery: &Discovery, target: &ResourceRef, annotations: Value) -> Result {
    let ResourceRef { api_version, kind, namespace, name, .. } = target;
    let is_served = namespace.is_empty()
        || (is_path_segment(namespace) && discovery.shared.caches.scope.contains(namespace));
    let kind = discovery.sources.kind(&discovery.shared.client, api_version, kind).await?;
    let kind = kind.filter(|kind| kind.is_namespaced != namespace.is_empty());
    let Some(kind) = kind.filter(|_| is_served && is_path_segment(name)) else { return Ok(()) };
    let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
    let objects = api::untyped(&discovery.shared.client, &kind.resource, namespace);
    unless_gone(objects.patch_metadata(name, &PatchParams::default(), &patch).await).map(drop)
}
