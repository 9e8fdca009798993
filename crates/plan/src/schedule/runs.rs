//! The Scans of one ScheduledScan: their names, their history, and what the status takes from them.

use kube::{ResourceExt, api::ObjectMeta};
use scanmill_api::{Scan, ScanState, ScheduledScan, ScheduledScanSpec, ScheduledScanStatus, labels};

use super::{seconds, time};
use crate::{catalog::passed_on, home::lost_owner, names, owner};

const MAX_NAME_BYTES: usize = 253;
/// `scanmill trigger` may make its run just as the operator records another.
const RACE_SECONDS: i64 = 60;
const SUCCESSFUL_HISTORY: i32 = 3;
const FAILED_HISTORY: i32 = 1;

/// Whether any of the Scans that a run has started, at any depth, may still be running.
pub type Cascades<'a> = &'a dyn Fn(&Scan) -> bool;

/// A schedule's own Scans, the latest first.
pub(super) struct Runs<'a>(Vec<&'a Scan>);

impl<'a> Runs<'a> {
    pub fn new<'s: 'a>(schedule: &ScheduledScan, scans: impl IntoIterator<Item = &'s Scan>) -> Self {
        // A run from a backup counts before it has been given its owner back.
        let is_restored = |scan| {
            lost_owner(scan).is_some_and(|it| it.kind == "ScheduledScan" && it.name == schedule.name_any())
        };
        let is_run = |scan: &&'s Scan| owner::owns(&schedule.metadata, &scan.metadata) || is_restored(scan);
        let mut scans: Vec<_> = scans.into_iter().filter(is_run).collect();
        scans.sort_by_key(|&scan| std::cmp::Reverse((due_time(scan), scan.name())));
        Self(scans)
    }

    /// Brings the time of the last run and its finding counts up to date.
    pub fn record(&self, status: &mut ScheduledScanStatus) {
        let latest = self.0.first().and_then(|scan| due_time(scan));
        if latest > seconds(status.last_schedule_time.as_ref()) {
            status.last_schedule_time = latest.and_then(time);
        }
        if let Some(done) = self.0.iter().find(|scan| scan.state().is_finished() && scan.has_findings()) {
            status.findings = done.status.as_ref().and_then(|status| status.findings.clone());
        }
    }

    /// Whether someone has set the time of the last run back, which is how secureCodeBox's clients ask for a run.
    /// The time is also behind when its write was lost, but then a run tells of that very time.
    pub fn were_moved_back_over(&self, status: &ScheduledScanStatus) -> bool {
        let (Some(last), Some(latest)) = (seconds(status.last_schedule_time.as_ref()), self.0.first()) else {
            return false;
        };
        let made_after = |scan: &Scan| scan.annotations().get(labels::SCHEDULED_AFTER)?.parse::<i64>().ok();
        // Those clients write a status without conditions, which is all there is to go by for an earlier run.
        due_time(latest).is_some_and(|due| last < due - RACE_SECONDS)
            && (made_after(latest).is_some() || status.conditions.is_empty())
            && self.0.iter().all(|scan| made_after(scan) != Some(last))
    }

    /// Those whose own scanner, parser or hooks are not done.
    pub fn unfinished(&self) -> impl Iterator<Item = &'a Scan> {
        self.staying().filter(|scan| !scan.state().is_finished())
    }

    /// The latest that has not ended. A run ends when its whole cascade has.
    pub fn active(&self, cascades: Cascades) -> Option<&'a Scan> {
        self.staying().find(|scan| !scan.state().is_finished() || cascades(scan))
    }

    pub fn beyond_history(&self, spec: &ScheduledScanSpec, cascades: Cascades) -> Vec<String> {
        let beyond = |state, limit: i32| {
            let limit = usize::try_from(limit).unwrap_or(usize::MAX);
            let runs: Vec<_> = self.staying().filter(|scan| scan.state() == state).collect();
            // Looking through a cascade has a cost, so it is done only if some run may have to go.
            let candidates = if runs.len() > limit { runs } else { Vec::new() };
            candidates.into_iter().filter(|scan| scan.is_settled() && !cascades(scan)).skip(limit)
        };
        let done = beyond(ScanState::Done, spec.successful_jobs_history_limit.unwrap_or(SUCCESSFUL_HISTORY));
        let errored = beyond(ScanState::Errored, spec.failed_jobs_history_limit.unwrap_or(FAILED_HISTORY));
        done.chain(errored).map(|scan| scan.name().to_owned()).collect()
    }

    fn staying(&self) -> impl Iterator<Item = &'a Scan> {
        self.0.iter().copied().filter(|scan| scan.metadata.deletion_timestamp.is_none())
    }
}

/// Whether the schedule's status has yet to take something from its Scans. Until it has, no TTL may delete one.
pub fn awaits_recording<'s>(schedule: &ScheduledScan, scans: impl IntoIterator<Item = &'s Scan>) -> bool {
    let observed = schedule.status.clone().unwrap_or_default();
    let mut status = observed.clone();
    Runs::new(schedule, scans).record(&mut status);
    status != observed && schedule.metadata.deletion_timestamp.is_none()
}

/// The run that was due at that Unix time.
pub fn new_scan(schedule: &ScheduledScan, due: i64) -> Scan {
    let own_name = schedule.name_any();
    let mut name = format!("{own_name}-{due}");
    if name.len() > MAX_NAME_BYTES {
        name = format!("{}-{due}", names::derived(&own_name, &[&own_name]));
    }
    let last = seconds(schedule.status.as_ref().and_then(|status| status.last_schedule_time.as_ref()));
    let mut annotations = passed_on(schedule.annotations());
    annotations.insert(labels::SCHEDULED_AFTER.into(), last.unwrap_or_default().to_string());
    let metadata = ObjectMeta {
        name: Some(name),
        namespace: schedule.namespace(),
        labels: schedule.metadata.labels.clone(),
        annotations: Some(annotations),
        owner_references: owner::controlled_by(schedule),
        ..ObjectMeta::default()
    };
    Scan { metadata, spec: schedule.spec.scan_spec.clone(), status: None }
}

fn due_time(scan: &Scan) -> Option<i64> {
    let suffix = scan.name().rsplit_once('-').and_then(|(_, suffix)| suffix.parse().ok());
    suffix.filter(|&due| time(due).is_some())
}
