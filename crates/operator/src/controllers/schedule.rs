//! The schedule reconciler: starts and prunes a ScheduledScan's Scans.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Api, Resource};
use scanmill_api::{Scan, ScheduledScan};
use scanmill_plan::catalog::Catalog;
use scanmill_plan::lifecycle::CascadeEnd;
use scanmill_plan::patch::merge_patch;
use scanmill_plan::{owner, schedule};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::events::EventType;
use scanmill_runtime::queue::Priority;
use scanmill_runtime::workers::Next;
use serde_json::json;

use super::Shared;
use crate::api::{self, Created, is_conflict, unless_gone};
use crate::cache::Screened;
use crate::controllers::next::next_at;
use crate::error::Result;
use crate::task::Task;

/// A quota or a policy may change, and tells nobody when it does.
const AFTER_REFUSAL: Duration = Duration::from_secs(10);
const CATCH_UP: Duration = Duration::from_secs(1);

pub struct Schedules(Shared);

impl Schedules {
    /// Wakes a schedule when it, one of its Scans or its ScanType changes.
    pub fn start(shared: Shared) -> Self {
        let (caches, queue) = (&shared.caches, shared.queue.clone());
        let wake = move |key| queue.add(Task::Schedule(key), Priority::Start);

        let wake_itself = wake.clone();
        caches.schedules.subscribe(move |change| wake_itself(change.key.clone()));
        let wake_owner = wake.clone();
        caches.scans.subscribe(move |change| {
            if let Some(owner) = change.latest_value().and_then(|scan| scan.schedule()) {
                wake_owner(ObjectKey::new(change.key.namespace.clone(), owner.name.as_str()));
            }
        });
        let wake_above = wake.clone();
        caches.families.subscribe(move |key, scan| {
            if let Some(owner) = scan.schedule() {
                wake_above(ObjectKey::new(key.namespace, owner.name.as_str()));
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
        Self(shared)
    }

    pub async fn reconcile(&self, key: &ObjectKey) -> Result<Next> {
        let Shared { client, caches, events, .. } = &self.0;
        let Some((Ok(schedule), version)) = caches.schedules.get_versioned(key) else {
            return Ok(Next::Done);
        };
        if !caches.scope.contains(&key.namespace) {
            return Ok(Next::Done);
        }
        let scans = caches.families.runs(key, schedule.metadata.uid.as_deref().unwrap_or_default());
        let wanted = &schedule.spec.scan_spec;
        let scan_type =
            caches.definitions.seen_from(&key.namespace).scan_type(wanted.resource_mode, &wanted.scan_type);
        let is_behind = AtomicBool::new(false);
        let may_run = |run: &Scan| {
            let end = caches.families.cascade_end(&ObjectKey::new(key.namespace.clone(), run.name()));
            is_behind.fetch_or(end == CascadeEnd::Unknown, Relaxed);
            !matches!(end, CascadeEnd::At(_))
        };
        let actions = schedule::decide(
            &schedule,
            scans.iter().map(AsRef::as_ref),
            &may_run,
            scan_type.as_deref(),
            Timestamp::now(),
        );

        let publish = |kind, reason, note: &str| events.publish(schedule.object_ref(&()), kind, reason, note);
        for name in &actions.delete {
            api::delete::<Scan>(client, &key.namespace, name, &DeleteParams::background()).await?;
        }
        if let Some(scan) = &actions.create
            && let Created::Forbidden(cause) | Created::Invalid(cause) = self.create(&schedule, scan).await?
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
            let schedules = Api::<Screened<ScheduledScan>>::namespaced(client.clone(), &key.namespace);
            match schedules.patch_status(&key.name, &PatchParams::default(), &patch).await {
                // A write that the cache does not count as a change would not wake the key.
                Err(error) if is_conflict(&error) => return Ok(Next::After(CATCH_UP)),
                written => unless_gone(written)?.into_iter().for_each(|it| caches.schedules.refresh(it)),
            }
        }
        if is_behind.load(Relaxed) {
            return Ok(Next::After(CATCH_UP));
        }
        Ok(next_at(actions.look_again, Timestamp::now()))
    }

    /// "Already exists" is no success if the Scan is left over from an earlier schedule of the same name.
    async fn create(&self, schedule: &ScheduledScan, scan: &Scan) -> Result<Created> {
        match self.0.caches.scans.get(&ObjectKey::of(scan)) {
            Some(Ok(other)) if !owner::owns(&schedule.metadata, &other.metadata) => {
                Ok(Created::Forbidden(format!("the name {} is taken by another Scan", scan.name())))
            }
            _ => api::create(&self.0.client, scan).await,
        }
    }
}
