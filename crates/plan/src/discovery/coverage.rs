//! How much of what a policy selects is scanned.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use scanmill_api::{CoverageGap, CoverageReportSpec, FindingStats, ScheduledScan, Target};

use super::gap::Reason;
use crate::schedule::Timetable;

const MAX_LISTED_GAPS: usize = 200;
/// A schedule of seconds is not stale because a scan takes minutes.
const LEAST_STALE_SECONDS: i64 = 3600;

/// What is known of a schedule's runs, besides its own status.
#[derive(Clone, Debug, Default)]
pub struct Runs {
    pub last_has_failed: bool,
    pub last_result: Option<Timestamp>,
    /// The open findings of its series.
    pub open: Option<FindingStats>,
}

/// Why the schedule's target is not scanned, and from when it will be stale if it is.
pub(super) fn standing(
    schedule: &ScheduledScan,
    runs: &Runs,
    now: Timestamp,
) -> Result<Option<Timestamp>, Reason> {
    let result = schedule.status.as_ref().and_then(|status| status.findings.as_ref());
    let stale_from = runs.last_result.and_then(|last| stale_from(schedule, last));
    match result {
        _ if schedule.spec.suspend => Err(Reason::Suspended),
        _ if runs.last_has_failed => Err(Reason::ScanFailed),
        None => Err(Reason::Pending),
        Some(counts) if counts.incomplete.is_some() => Err(Reason::NotReached),
        Some(_) if stale_from.is_some_and(|stale| stale <= now) => Err(Reason::Stale),
        Some(_) => Ok(stale_from),
    }
}

/// When a second run has come due since the result.
fn stale_from(schedule: &ScheduledScan, result: Timestamp) -> Option<Timestamp> {
    let (timetable, result) = (Timetable::new(&schedule.spec).ok()?, result.as_second());
    let second = timetable.next_after(timetable.next_after(result)?)?;
    Timestamp::from_second(second.max(result + LEAST_STALE_SECONDS)).ok()
}

/// Counts one target in each namespace that has it. One that is in none counts in `home`.
pub(super) fn report(
    reports: &mut BTreeMap<String, CoverageReportSpec>,
    home: &str,
    subjects: &BTreeSet<Target>,
    reason: Option<Reason>,
) {
    let subjects: Vec<_> = subjects.iter().collect();
    for alike in subjects.chunk_by(|a, b| a.namespace == b.namespace) {
        let namespace = Some(&*alike[0].namespace).filter(|it| !it.is_empty()).unwrap_or(home);
        let report = reports.entry(namespace.into()).or_default();
        report.discovered += 1;
        let Some(reason) = reason.map(|reason| format!("{reason:?}")) else {
            report.scanned += 1;
            continue;
        };
        *report.not_scanned.entry(reason.clone()).or_default() += 1;
        if report.gaps.len() < MAX_LISTED_GAPS {
            report.gaps.push(CoverageGap { target: alike[0].to_string(), reason });
        }
    }
}
