//! The ScheduledScan that one rule gives one target.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use scanmill_api::{GenerateRule, ResourceRef, ScanSpec, ScheduledScan, Target, labels};
use serde_json::json;

use super::origin::{ORIGIN, Origin};
use super::policy::PolicyId;
use crate::names;

/// Comparing this, not the spec, is blind to the defaults that the API server adds.
const DIGEST: &str = "scanmill.dev/discovery-digest";

/// An object's annotations may take 256 KiB in all.
const MAX_LISTED_TARGETS: usize = 500;

pub(super) fn build(
    policy: &PolicyId,
    rule: GenerateRule,
    resource: &ResourceRef,
    namespace: &str,
) -> ScheduledScan {
    let origin = Origin { policy_uid: policy.uid.clone(), rule: rule.name, resource: resource.clone() };
    let metadata = ObjectMeta {
        name: Some(origin.schedule_name(&policy.key(), namespace)),
        namespace: Some(namespace.into()),
        labels: rule.scan_labels,
        annotations: rule.scan_annotations,
        ..ObjectMeta::default()
    };
    let mut schedule = ScheduledScan { metadata, spec: rule.schedule, status: None };
    let digest = names::digest(&[&json!(schedule).to_string()]);
    schedule.labels_mut().insert(labels::DISCOVERY_POLICY.into(), policy.name.clone());
    schedule.annotations_mut().extend([
        (labels::DISCOVERY_POLICY.into(), policy.key()),
        (ORIGIN.into(), json!(origin).to_string()),
        (DIGEST.into(), digest),
    ]);
    schedule
}

pub(super) fn is_outdated(existing: &ScheduledScan, wanted: &ScheduledScan) -> bool {
    existing.annotations().get(DIGEST) != wanted.annotations().get(DIGEST)
}

/// The value of the annotation that says what a schedule is about.
pub(super) fn targets_note(subjects: &BTreeSet<Target>) -> String {
    let mut listed: Vec<_> = subjects.iter().take(MAX_LISTED_TARGETS).cloned().collect();
    let more = subjects.len() - listed.len();
    listed.extend((more > 0).then(|| Target {
        kind: "More".into(),
        name: more.to_string(),
        ..Target::default()
    }));
    json!(listed).to_string()
}

/// As a DaemonSet does it. `nodeName` would pass by the scheduler, and so by the node's taints.
pub(super) fn pin(scan: &mut ScanSpec, node: &str) {
    let affinity = scan.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
    let required = affinity.required_during_scheduling_ignored_during_execution.get_or_insert_default();
    if required.node_selector_terms.is_empty() {
        required.node_selector_terms.push(NodeSelectorTerm::default());
    }
    for term in &mut required.node_selector_terms {
        term.match_fields.get_or_insert_default().push(NodeSelectorRequirement {
            key: "metadata.name".into(),
            operator: "In".into(),
            values: Some(vec![node.into()]),
        });
    }
}
