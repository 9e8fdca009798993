//! How a target passes from one series to another, as a workload does when it gets a new image.

use std::ops::Deref;

use jiff::Timestamp;
use scanmill_api::{ScanSeries, ScanSeriesSpec, Target};

/// For the first result of a discovered schedule: the series that was last about one of its targets. Its record
/// is the one to go on from, unless this series has a result from since then.
pub fn predecessor<Other: Deref<Target = ScanSeries>>(
    series: &ScanSeries,
    schedule_uid: Option<&str>,
    others: impl IntoIterator<Item = Other>,
) -> Option<Other> {
    let ScanSeriesSpec { branch, discovered_by, targets, record, .. } = &series.spec;
    let has_result = record.as_ref().is_some_and(|record| record.schedule_uid.as_deref() == schedule_uid);
    if has_result || branch.is_some() || discovered_by.is_none() {
        return None;
    }
    let own_result = record.as_ref().map(|record| record.result_at.0);
    let held = others
        .into_iter()
        .filter(|other| is_peer(series, other))
        .map(|it| (held_until(&it.spec, targets), it));
    let later = held.filter(|(until, _)| *until > own_result);
    later.max_by_key(|(until, other)| (*until, other.name().to_owned())).map(|(_, other)| other)
}

/// Whether `other` has a result for one of the targets that this series was last about.
pub fn succeeds(other: &ScanSeries, series: &ScanSeries) -> bool {
    is_peer(series, other) && held_until(&other.spec, &series.spec.targets) == Some(Timestamp::MAX)
}

fn is_peer(series: &ScanSeries, other: &ScanSeries) -> bool {
    let ScanSeriesSpec { discovered_by, branch, record, title, .. } = &other.spec;
    *discovered_by == series.spec.discovered_by
        && branch.is_none()
        && record.is_some()
        && *title != series.spec.title
}

/// The last time at which the series was about any of these, which is the end of time if it still is.
fn held_until(series: &ScanSeriesSpec, targets: &[Target]) -> Option<Timestamp> {
    let end = series.vacated_at.as_ref().or(series.retired_at.as_ref()).map_or(Timestamp::MAX, |time| time.0);
    let last = series.targets.iter().map(|target| (target, end));
    let all = last.chain(series.former_targets.iter().map(|former| (&former.target, former.until.0)));
    all.filter(|(known, _)| targets.iter().any(|target| target.is_same_as(known)))
        .map(|(_, until)| until)
        .max()
}
