//! Which series a Scan is a run of.

use jiff::Timestamp;
use kube::ResourceExt;
use scanmill_api::{Branch, Scan, ScanCondition, ScanSpec, StringMap, labels};
use serde_json::json;

use crate::names;

/// Argo CD and `kubectl apply --prune` delete an object that has one of these and that they did not apply.
const PRUNING_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "applyset.kubernetes.io/part-of"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    /// Of the ScanSeries.
    pub name: String,
    pub title: String,
    pub scheduled: bool,
    pub branch: Option<Branch>,
    /// The UID of the Scan that began the cascade.
    pub root: String,
    /// Those of that Scan, with this one's over them.
    pub labels: StringMap,
}

impl Membership {
    /// `root` began the Scan's cascade, or is the Scan itself. `None` for a Scan that is run just once.
    pub fn of(scan: &Scan, root: &Scan) -> Option<Self> {
        let schedule =
            root.schedule().map(|it| &it.name).or(root.annotations().get(labels::RERUN_OF_SCHEDULE));
        let label = root.labels().get(labels::SERIES).filter(|value| !value.is_empty());
        // Two scanners under one label would each fix all that the other found.
        let (title, kind) = label.map(|it| (it, &*root.spec.scan_type)).or(schedule.map(|it| (it, "")))?;
        let (mut name, mut branch) = (trunk(title, kind), None);
        if scan.metadata.uid != root.metadata.uid {
            let prefix = format!("{title:.36}-{}", scan.spec.scan_type);
            name = names::derived(&prefix, &[&name, &work_digest(&scan.spec)]);
            let cause = scan.annotations().get(labels::CAUSE).and_then(|cause| cause.split_once('/'));
            branch = Some(
                cause
                    .map(|(parent, cause)| Branch { parent: parent.into(), cause: cause.into() })
                    .unwrap_or_default(),
            );
        }
        let all = root.labels().clone().into_iter().chain(scan.labels().clone());
        let labels = all.filter(|(key, _)| !PRUNING_LABELS.contains(&key.as_str())).collect();
        Some(Self {
            name,
            title: title.clone(),
            scheduled: label.is_none(),
            branch,
            root: root.uid_str().into(),
            labels,
        })
    }
}

/// The name of the series of a ScheduledScan's own runs.
pub fn trunk_of_schedule(name: &str) -> String {
    trunk(name, "")
}

fn trunk(title: &str, scan_type: &str) -> String {
    names::derived(title, &[title, scan_type])
}

/// The same for Scans that look at the same thing in the same way. Placement counts, since a node may be the target.
pub fn work_digest(spec: &ScanSpec) -> String {
    let inputs = json!([spec.parameters, spec.env, spec.init_containers, spec.volumes, spec.volume_mounts]);
    let mut work = json!([spec.scan_type, spec.resource_mode, inputs, spec.node_selector, spec.affinity]);
    work.sort_all_objects();
    names::digest(&[&work.to_string()])
}

/// When the Scan's scanner ended. Failing that, when the Scan did, or when it was made.
pub fn looked_at(scan: &Scan) -> Timestamp {
    let ended = scan.status.as_ref().and_then(|status| {
        let scanned = status.condition(ScanCondition::Scanned).map(|it| &it.last_transition_time);
        scanned.or(status.finished_at.as_ref())
    });
    ended.or(scan.metadata.creation_timestamp.as_ref()).map_or(Timestamp::UNIX_EPOCH, |time| time.0)
}
