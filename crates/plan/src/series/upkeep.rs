//! What happens to a ScanSeries between its runs.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use scanmill_api::{FormerTarget, ScanSeriesSpec, ScheduledScan, SeriesRun, Target, labels};

use crate::discovery::{Origin, policy_of};
use crate::time::stamp;

const MAX_FORMER_TARGETS: usize = 500;

/// What a generated schedule is about. `None` for any other.
pub fn targets_of(schedule: &ScheduledScan) -> Option<Vec<Target>> {
    serde_json::from_str(schedule.annotations().get(labels::TARGETS)?).ok()
}

/// Takes over what the series' ScheduledScan says now, or that it is gone. `is_succeeded` says whether another
/// series has a result for one of its targets.
pub fn follow_schedule(
    spec: &mut ScanSeriesSpec,
    schedule: Option<&ScheduledScan>,
    is_succeeded: impl FnOnce() -> bool,
    now: Timestamp,
) {
    if !spec.scheduled {
        return;
    }
    let now = stamp(now);
    let Some(schedule) = schedule.filter(|schedule| schedule.metadata.deletion_timestamp.is_none()) else {
        spec.retired_at.get_or_insert(now);
        return;
    };
    spec.discovered_by =
        policy_of(schedule).zip(Origin::of(schedule)).map(|(policy, it)| format!("{policy}/{}", it.rule));
    let targets = targets_of(schedule);
    if targets.as_ref().is_some_and(Vec::is_empty) {
        spec.vacated_at.get_or_insert(now.clone());
        if spec.retired_at.is_none() && is_succeeded() {
            spec.retired_at = Some(now);
        }
        return;
    }
    let until = spec.vacated_at.take().or(spec.retired_at.take()).unwrap_or(now);
    let earlier = std::mem::replace(&mut spec.targets, targets.unwrap_or_default());
    let mut former: Vec<_> =
        earlier.into_iter().map(|target| FormerTarget { target, until: until.clone() }).collect();
    former.append(&mut spec.former_targets);
    former.retain(|former| !spec.targets.iter().any(|target| target.is_same_as(&former.target)));
    former.truncate(MAX_FORMER_TARGETS);
    spec.former_targets = former;
}

/// When the series is deleted. One whose ScheduledScan exists is kept however rarely that runs, and so is a branch
/// that ran in that schedule's `last` run.
pub fn expiry(
    spec: &ScanSeriesSpec,
    last: Option<&SeriesRun>,
    retention: SignedDuration,
) -> Option<Timestamp> {
    let is_current =
        |own: &SeriesRun| spec.branch.is_none() || last.is_some_and(|last| last.root == own.root);
    let last_run = spec.last_run.as_ref().filter(|own| !(spec.scheduled && is_current(own)));
    spec.retired_at.as_ref().or(last_run.map(|run| &run.at))?.0.checked_add(retention).ok()
}

/// Whether the last run of its parent may have fixed this branch, by fixing the finding that it was started for.
/// That run did not start it, and only the parent's record tells why.
pub fn may_be_abandoned(branch: &ScanSeriesSpec, parent: &ScanSeriesSpec) -> bool {
    let Some((own, last)) = branch.last_run.as_ref().zip(parent.last_run.as_ref()) else { return false };
    parent.counts.just_fixed > 0
        && last.is_whole()
        && own.root != last.root
        && own.at <= last.at
        && branch.retired_at.is_none()
}
