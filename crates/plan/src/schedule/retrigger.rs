//! Notices that a schedule's ScanType has changed.
//!
//! `status.scanTypeHash` holds the ScanType's digest and, while a change still awaits its run, `@` and the
//! time that will name that run. A field of its own would be dropped by secureCodeBox's CRDs.

use scanmill_api::{ScanTypeSpec, ScheduledScanSpec, ScheduledScanStatus};
use serde_json::json;

use super::seconds;
use crate::names;

/// Marks our digests. A new way to compute them needs a new prefix, so that an upgrade starts no scans.
const PREFIX: &str = "scanmill-1:";

/// Records the ScanType's digest, and asks for a run if it differs from an earlier one of ours.
pub(super) fn track(
    spec: &ScheduledScanSpec,
    scan_type: Option<&ScanTypeSpec>,
    status: &mut ScheduledScanStatus,
    now: i64,
) {
    if !spec.retrigger_on_scan_type_change {
        status.scan_type_hash.take_if(|old| old.starts_with(PREFIX));
        return;
    }
    let Some(new) = scan_type.map(digest) else { return };
    let old = status.scan_type_hash.as_deref().unwrap_or_default();
    let has_changed = old.starts_with(PREFIX) && !old.starts_with(&new);
    // The last run may have taken this second's name.
    let free_second = seconds(status.last_schedule_time.as_ref()).map_or(now, |last| now.max(last + 1));
    status.scan_type_hash = Some(match due(status).or(has_changed.then_some(free_second)) {
        Some(due) => format!("{new}@{due}"),
        None => new,
    });
}

/// When a run was asked for, unless one has started since.
pub(super) fn due(status: &ScheduledScanStatus) -> Option<i64> {
    let (_, due) = status.scan_type_hash.as_ref()?.split_once('@')?;
    due.parse().ok().filter(|&due| Some(due) > seconds(status.last_schedule_time.as_ref()))
}

/// Covers only what the user wrote, in sorted order, so that fields added to our types leave it as it is.
fn digest(scan_type: &ScanTypeSpec) -> String {
    let (results, job) = (&scan_type.extract_results, &scan_type.job_template);
    let mut content = json!([results.result_type, results.location, job.metadata, job.spec]);
    content.sort_all_objects();
    format!("{PREFIX}{}", &names::digest(&[&content.to_string()])[..32])
}
