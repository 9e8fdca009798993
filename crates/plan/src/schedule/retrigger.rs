//! Notices that a schedule's ScanType has changed.

use scanmill_api::{ScanTypeSpec, ScheduledScanSpec, ScheduledScanStatus};
use serde_json::json;

use super::{seconds, time};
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
        status.retrigger_time = None;
        status.scan_type_hash.take_if(|old| old.starts_with(PREFIX));
        return;
    }
    let last_run = seconds(status.last_schedule_time.as_ref());
    status.retrigger_time.take_if(|asked| seconds(Some(asked)) <= last_run);
    let Some(new) = scan_type.map(digest) else { return };
    let has_changed =
        status.scan_type_hash.as_ref().is_some_and(|old| old.starts_with(PREFIX) && *old != new);
    if has_changed && status.retrigger_time.is_none() {
        // The last run may have taken this second's name.
        status.retrigger_time = time(last_run.map_or(now, |last| now.max(last + 1)));
    }
    status.scan_type_hash = Some(new);
}

/// Covers only what the user wrote, in sorted order, so that fields added to our types leave it as it is.
fn digest(scan_type: &ScanTypeSpec) -> String {
    let (results, job) = (&scan_type.extract_results, &scan_type.job_template);
    let mut content = json!([results.result_type, results.location, job.metadata, job.spec]);
    content.sort_all_objects();
    format!("{PREFIX}{}", &names::digest(&[&content.to_string()])[..32])
}
