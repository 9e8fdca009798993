//! Runs that are asked for out of turn: by a changed ScanType, or by one of secureCodeBox's clients.
//!
//! `status.scanTypeHash` holds the ScanType's digest and, while a run is awaited, `@` and the time that will
//! name that run. A field of its own would be dropped by secureCodeBox's CRDs.

use scanmill_api::{ScanTypeSpec, ScheduledScanSpec, ScheduledScanStatus};
use serde_json::json;

use super::seconds;
use crate::catalog::{Entry, passed_on};
use crate::names;

/// Marks our digests. A new way to compute them needs a new prefix, so that an upgrade starts no scans.
const PREFIX: &str = "scanmill-2:";

/// Records the ScanType's digest, and asks for a run if it differs from an earlier one of ours.
pub(super) fn track(
    spec: &ScheduledScanSpec,
    scan_type: Option<&Entry<ScanTypeSpec>>,
    status: &mut ScheduledScanStatus,
    now: i64,
) {
    let old = stored_digest(status);
    let new = if spec.retrigger_on_scan_type_change {
        scan_type.and_then(digest).unwrap_or_else(|| old.clone())
    } else if old.starts_with(PREFIX) {
        String::new()
    } else {
        old.clone()
    };
    let has_changed = spec.retrigger_on_scan_type_change && old.starts_with(PREFIX) && old != new;
    store(status, &new, due(status).or(has_changed.then(|| free_second(status, now))));
}

/// Asks for one run, unless one is awaited already.
pub(super) fn request(status: &mut ScheduledScanStatus, now: i64) {
    store(status, &stored_digest(status), due(status).or(Some(free_second(status, now))));
}

/// When a run was asked for, unless one has started since.
pub(super) fn due(status: &ScheduledScanStatus) -> Option<i64> {
    let (_, due) = status.scan_type_hash.as_ref()?.split_once('@')?;
    due.parse().ok().filter(|&due| Some(due) > seconds(status.last_schedule_time.as_ref()))
}

/// The last run may have taken this second's name.
fn free_second(status: &ScheduledScanStatus, now: i64) -> i64 {
    seconds(status.last_schedule_time.as_ref()).map_or(now, |last| now.max(last + 1))
}

fn stored_digest(status: &ScheduledScanStatus) -> String {
    status.scan_type_hash.as_deref().and_then(|stored| stored.split('@').next()).unwrap_or_default().into()
}

fn store(status: &mut ScheduledScanStatus, digest: &str, due: Option<i64>) {
    let text = due.map_or_else(|| digest.into(), |due| format!("{digest}@{due}"));
    status.scan_type_hash = Some(text).filter(|text| !text.is_empty());
}

/// Covers only what the user wrote, in sorted order, so that fields added to our types leave it as it is.
fn digest(scan_type: &Entry<ScanTypeSpec>) -> Option<String> {
    let spec = scan_type.spec.as_ref().ok()?;
    let (results, job, labels) = (&spec.extract_results, &spec.job_template, passed_on(&scan_type.labels));
    let mut content =
        json!([results.result_type, results.location, job.metadata, job.spec, labels, scan_type.annotations]);
    content.sort_all_objects();
    Some(format!("{PREFIX}{}", &names::digest(&[&content.to_string()])[..32]))
}
