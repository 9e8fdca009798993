//! The schedule reconciler: starts and prunes a ScheduledScan's Scans.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use scanmill_api::{Scan, ScheduledScan};
use scanmill_plan::catalog::Catalog;
use scanmill_plan::{owner, schedule};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::events::EventType;
use scanmill_runtime::queue::Priority;
use scanmill_runtime::workers::Next;
use serde_json::json;

use crate::Operator;
use crate::api::{self, Created, is_conflict, merge_patch, unless_gone};
use crate::error::Result;
use crate::task::Task;

/// A quota or a policy may change, and tells nobody when it does.
const AFTER_REFUSAL: Duration = Duration::from_secs(10);

pub fn owner(scan: &Scan) -> Option<&OwnerReference> {
    scan.owner_references().iter().find(|owner| owner.kind == ScheduledScan::kind(&()))
}

/// Wakes a schedule when it, one of its Scans or its ScanType changes.
pub fn subscribe(operator: &Operator) {
    let (caches, queue) = (&operator.caches, operator.queue.clone());
    let wake = move |key| queue.add(Task::Schedule(key), Priority::Start);

    let wake_itself = wake.clone();
    caches.schedules.subscribe(move |change| wake_itself(change.key.clone()));
    let wake_owner = wake.clone();
    caches.scans.subscribe(move |change| {
        if let Some(owner) = change.latest_value().and_then(|scan| owner(scan)) {
            wake_owner(ObjectKey::new(change.key.namespace.clone(), owner.name.as_str()));
        }
    });
    let retriggered = caches.schedules.index(|schedule| {
        schedule.spec.retrigger_on_scan_type_change.then_some(&schedule.spec.scan_spec.scan_type)
    });
    caches.definitions.subscribe_to_scan_types(move |scan_type| {
        let may_use =
            |key: &ObjectKey| scan_type.namespace.is_empty() || key.namespace == scan_type.namespace;
        retriggered.keys(&scan_type.name).into_iter().filter(may_use).for_each(&wake);
    });
}

/// Whether the Scan must outlast its TTL, since its schedule has yet to record a run.
pub fn awaits_recording(operator: &Operator, key: &ObjectKey, scan: &Scan) -> bool {
    let caches = &operator.caches;
    owner(scan).is_some_and(|owner| {
        let schedule = caches.schedules.get(&ObjectKey::new(key.namespace.clone(), owner.name.as_str()));
        let scans = caches.scans_by_schedule.get(&owner.uid);
        matches!(schedule, Some(Ok(it)) if schedule::awaits_recording(&it, scans.iter().map(AsRef::as_ref)))
    })
}

pub async fn run(operator: &Operator, key: &ObjectKey) -> Result<Next> {
    let caches = &operator.caches;
    let Some((Ok(schedule), version)) = caches.schedules.get_versioned(key) else { return Ok(Next::Done) };
    if !caches.scope.contains(&key.namespace) {
        return Ok(Next::Done);
    }
    let scans = caches.scans_by_schedule.get(schedule.metadata.uid.as_deref().unwrap_or_default());
    let wanted = &schedule.spec.scan_spec;
    let scan_type =
        caches.definitions.seen_from(&key.namespace).scan_type(wanted.resource_mode, &wanted.scan_type);
    let scan_type = scan_type.as_ref().and_then(|entry| entry.spec.as_ref().ok());
    let actions = schedule::decide(&schedule, scans.iter().map(AsRef::as_ref), scan_type, Timestamp::now());

    let publish =
        |kind, reason, note: &str| operator.events.publish(schedule.object_ref(&()), kind, reason, note);
    for name in &actions.delete {
        api::delete::<Scan>(&operator.client, &key.namespace, name, &DeleteParams::background()).await?;
    }
    if let Some(scan) = &actions.create
        && let Created::Forbidden(cause) | Created::Invalid(cause) = create(operator, &schedule, scan).await?
    {
        publish(EventType::Warning, "ScanRefused", &cause);
        return Ok(Next::After(AFTER_REFUSAL));
    }
    for event in &actions.events {
        publish(
            if event.is_warning { EventType::Warning } else { EventType::Normal },
            event.reason,
            &event.message,
        );
    }
    if let Some(status) = &actions.status {
        let changes = merge_patch(&json!(schedule.status), json!(status));
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": changes}));
        let schedules = Api::<ScheduledScan>::namespaced(operator.client.clone(), &key.namespace);
        match schedules.patch_status(&key.name, &PatchParams::default(), &patch).await {
            // A write that the cache does not count as a change would not wake the key.
            Err(error) if is_conflict(&error) => return Ok(Next::After(Duration::from_secs(1))),
            written => unless_gone(written)?.into_iter().for_each(|it| caches.schedules.refresh(it)),
        }
    }
    let wait = |until| Timestamp::now().duration_until(until).try_into().unwrap_or_default();
    Ok(actions.look_again.map_or(Next::Done, |until| Next::After(wait(until))))
}

/// "Already exists" is no success if the Scan is left over from an earlier schedule of the same name.
async fn create(operator: &Operator, schedule: &ScheduledScan, scan: &Scan) -> Result<Created> {
    match operator.caches.scans.get(&ObjectKey::new(scan.namespace_name(), scan.name())) {
        Some(Ok(other)) if !owner::owns(&schedule.metadata, &other.metadata) => {
            Ok(Created::Forbidden(format!("the name {} is taken by another Scan", scan.name())))
        }
        _ => api::create(&operator.client, scan).await,
    }
}
