//! A Scan that cannot be decoded: it gets an Event, and can still be deleted.

use kube::api::{ApiResource, Patch, PatchParams};
use scanmill_api::Scan;
use scanmill_plan::finalizer::other_finalizers;
use scanmill_plan::home::Place;
use scanmill_runtime::cache::Unreadable;
use scanmill_runtime::events::EventType;
use scanmill_runtime::predicate::terminating;
use scanmill_runtime::workers::Next;
use serde_json::json;

use super::Scans;
use crate::api::stale_if_changed;
use crate::cache::reference;
use crate::controllers::room::Room;
use crate::error::Result;

pub(super) async fn handle(controller: &Scans, unreadable: &Unreadable, mut room: Room<'_>) -> Result<Next> {
    let metadata = &unreadable.metadata;
    if !terminating().matches(metadata) {
        controller.shared.events.publish(
            reference::<Scan>(metadata),
            EventType::Warning,
            "Unreadable",
            &unreadable.reason,
        );
        return Ok(Next::Done);
    }
    room.deletion().await?;
    let resource = ApiResource::erase::<Scan>(&());
    let scans = crate::api::untyped(&controller.shared.client, &resource, &metadata.namespace);
    let stored = stale_if_changed(scans.get(&metadata.name).await)?;
    let is_deleted = terminating().matches(&stored);
    let Some(finalizers) = other_finalizers(&stored.metadata).filter(|_| is_deleted) else {
        return Ok(Next::Done);
    };
    let patch =
        json!({"metadata": {"resourceVersion": stored.metadata.resource_version, "finalizers": finalizers}});

    // Just the fields that a storage key is made of.
    let text = |pointer| stored.data.pointer(pointer).and_then(|value| value.as_str()).map(String::from);
    let mut scan = Scan { metadata: stored.metadata.clone(), ..Scan::default() };
    scan.spec.scan_type = text("/spec/scanType").unwrap_or_default();
    scan.status.get_or_insert_default().raw_result_file = text("/status/rawResultFile");
    controller.shared.files.delete(&Place::own(&scan)).await?;

    stale_if_changed(scans.patch(&metadata.name, &PatchParams::default(), &Patch::Merge(patch)).await)?;
    Ok(Next::Done)
}
