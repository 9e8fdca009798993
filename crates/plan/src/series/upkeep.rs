//! What happens to a ScanSeries between its runs.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use scanmill_api::{Scan, ScanSeries, ScanSeriesSpec, ScanState, ScheduledScan, Target, labels};

use crate::discovery::{Origin, policy_of};

const MAX_FORMER_TARGETS: usize = 500;

/// What a generated schedule is about. `None` for any other.
pub fn targets_of(schedule: &ScheduledScan) -> Option<Vec<Target>> {
    serde_json::from_str(schedule.annotations().get(labels::TARGETS)?).ok()
}

/// Takes over what the series' ScheduledScan says now, or that it is gone.
pub fn follow_schedule(spec: &mut ScanSeriesSpec, schedule: Option<&ScheduledScan>, now: Timestamp) {
    if !spec.scheduled {
        return;
    }
    let schedule = schedule.filter(|schedule| schedule.metadata.deletion_timestamp.is_none());
    let targets = schedule.and_then(targets_of);
    if schedule.is_none() || targets.as_ref().is_some_and(Vec::is_empty) {
        spec.retired_at.get_or_insert(Time(Timestamp::from_second(now.as_second()).unwrap_or(now)));
        return;
    }
    let rule = schedule.and_then(|it| Some(format!("{}/{}", policy_of(it)?, Origin::of(it)?.rule)));
    (spec.retired_at, spec.discovered_by) = (None, rule);
    let mut former = std::mem::replace(&mut spec.targets, targets.unwrap_or_default());
    former.append(&mut spec.former_targets);
    former.retain(|former| !spec.targets.iter().any(|target| target.is_same_as(former)));
    former.truncate(MAX_FORMER_TARGETS);
    spec.former_targets = former;
}

/// When the series is deleted. One whose ScheduledScan exists is kept, however rarely that runs.
pub fn expiry(spec: &ScanSeriesSpec, retention: SignedDuration) -> Option<Timestamp> {
    let is_awaited = spec.scheduled && (spec.branch.is_none() || spec.counts.open + spec.counts.excepted > 0);
    let last_run = spec.last_run.as_ref().map(|run| &run.at).filter(|_| !is_awaited);
    spec.retired_at.as_ref().or(last_run)?.0.checked_add(retention).ok()
}

/// The branches whose findings are fixed because the trunk's last run had no cause to start them, as when a port
/// has closed. `cascade` has that run and all its follow-ups, which have ended.
///
/// Whatever else might explain that one did not run leaves it open: a failure, a rule that is gone, or a run that
/// fixed nothing.
pub fn abandoned<'a>(
    trunk: &ScanSeries,
    branches: &[&'a ScanSeries],
    cascade: &[&Scan],
    has_rule: impl Fn(&str) -> bool,
) -> Vec<&'a ScanSeries> {
    let Some(last) = trunk.spec.last_run.as_ref().filter(|run| run.is_whole()) else { return Vec::new() };
    let series_of = |scan: &Scan| scan.status.as_ref()?.series.clone();
    let ran: Option<std::collections::HashSet<_>> = cascade.iter().map(|scan| series_of(scan)).collect();
    let is_whole = |scan: &&Scan| scan.state() == ScanState::Done && scan.incompleteness().is_none();
    let Some(ran) = ran.filter(|_| cascade.iter().all(is_whole)) else { return Vec::new() };
    let is_current = |it: &ScanSeries| {
        ran.contains(it.name()) || it.spec.last_run.as_ref().is_some_and(|run| run.root == last.root)
    };
    let current: Vec<_> = branches.iter().copied().filter(|it| is_current(it)).chain([trunk]).collect();
    if current.iter().all(|it| it.spec.counts.just_fixed == 0)
        || current.iter().filter_map(|it| it.spec.last_run.as_ref()).any(|run| !run.is_whole())
    {
        return Vec::new();
    }
    let is_abandoned = |it: &&ScanSeries| {
        !is_current(it)
            && it.spec.retired_at.is_none()
            && it.spec.last_run.as_ref().is_some_and(|run| run.at <= last.at)
            && it.spec.branch.as_ref().is_some_and(|branch| has_rule(&branch.rule))
    };
    branches.iter().copied().filter(is_abandoned).collect()
}
