//! What a policy's schedules have come to, and the CoverageReports that tell each namespace of it.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use scanmill_api::{CoverageReport, CoverageReportSpec, ScheduledScan};
use scanmill_plan::discovery::Runs;
use scanmill_plan::patch::merge_patch;
use scanmill_plan::series::trunk_of_schedule;
use scanmill_plan::{counts, names};
use scanmill_runtime::ObjectKey;
use serde_json::json;

use super::Discovery;
use super::status::Halt;
use crate::api::{self, unless_gone};
use crate::cache::Caches;
use crate::error::Result;

const WRITES_AT_ONCE: usize = 8;

pub fn runs_of(caches: &Caches, schedule: &ScheduledScan) -> Runs {
    let key = ObjectKey::of(schedule);
    let trunk = caches
        .series
        .get(&ObjectKey::new(key.namespace.clone(), trunk_of_schedule(&key.name)))
        .and_then(Result::ok);
    let scans = caches.families.runs(&key, &schedule.uid().unwrap_or_default());
    // Their names end in the time at which they were due.
    let last = scans.iter().filter(|scan| scan.state().is_finished()).max_by_key(|scan| scan.name());
    let Some(spec) = trunk.as_ref().map(|trunk| &trunk.spec) else {
        return Runs { last_has_failed: last.is_some_and(|scan| !scan.has_findings()), ..Runs::default() };
    };
    Runs {
        last_has_failed: spec.last_run.as_ref().is_some_and(|run| run.failure.is_some()),
        last_result: spec.record.as_ref().map(|record| record.result_at.0),
        open: spec.record.as_ref().map(|_| counts::open(&spec.counts)),
    }
}

/// Makes the policy's reports these. Those of a policy that is halted stay, and say so.
pub async fn publish(
    discovery: &Discovery,
    policy: &ObjectKey,
    mut wanted: BTreeMap<String, CoverageReportSpec>,
    halt: Option<&Halt>,
) -> Result {
    if !discovery.reports_listed.reasons().is_empty() {
        return Ok(());
    }
    let (key, client) = (policy.to_string(), &discovery.shared.client);
    let (name, mut changes) = (names::derived(&policy.name, &[&key]), Vec::new());
    for old in discovery.reports_by_policy.get(&key).into_iter().filter(|old| old.name_any() == name) {
        let namespace = old.namespace().unwrap_or_default();
        let halted =
            halt.map(|halt| CoverageReportSpec { halted: Some(halt.reason.into()), ..old.spec.clone() });
        let new = wanted.remove(&namespace).or(halted);
        changes.push((namespace, Some(old.spec.clone()), new));
    }
    changes.extend(wanted.into_iter().map(|(namespace, new)| (namespace, None, Some(new))));

    let (key, name) = (&key, &name);
    let write = |(namespace, old, new): (String, Option<CoverageReportSpec>, Option<CoverageReportSpec>)| async move {
        match (old, new.map(|new| CoverageReportSpec { policy: key.clone(), ..new })) {
            (old, new) if old == new || !discovery.shared.caches.scope.contains(&namespace) => Ok(()),
            (_, None) => {
                api::delete::<CoverageReport>(client, &namespace, name, &DeleteParams::default()).await
            }
            (None, Some(new)) => {
                let mut report = CoverageReport::new(name, new);
                report.metadata.namespace = Some(namespace);
                api::create(client, &report).await.map(drop)
            }
            (Some(old), Some(new)) => {
                let patch = Patch::Merge(json!({"spec": merge_patch(&json!(old), json!(new))}));
                let reports = Api::<CoverageReport>::namespaced(client.clone(), &namespace);
                let written = unless_gone(reports.patch(name, &PatchParams::default(), &patch).await)?;
                if let Some(written) = written {
                    discovery.reports.refresh(written);
                }
                Ok(())
            }
        }
    };
    stream::iter(changes).map(write).buffer_unordered(WRITES_AT_ONCE).try_collect().await
}
