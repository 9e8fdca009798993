//! Why a Scan's findings are not all that there is to find. A receiver that keeps findings must be told.

use std::io::Read;

use scanmill_api::{Scan, ScanState};
use scanmill_findings::{Error, Finding, FindingsReader};
use serde_json::Value;

use crate::Meter;

pub(super) struct Shortfall {
    /// Such as `failed` or `incomplete`.
    pub outcome: &'static str,
    pub cause: String,
}

/// Hands each finding to `take`, with its secrets masked, and says what the Scan fell short of.
pub(super) fn read_findings(
    scan: &Scan,
    findings: Option<impl Read>,
    meter: &Meter,
    mut take: impl FnMut(Finding) -> Result<(), Error>,
) -> Result<Option<Shortfall>, Error> {
    let has_failed = findings.is_none() || scan.state() == ScanState::Errored;
    let mut gap = scan.incompleteness().map(str::to_owned);
    for finding in findings.into_iter().flat_map(FindingsReader::new) {
        meter.step()?;
        let mut finding = finding?.without_secrets().into_owned();
        // Some parsers add a signed link to the report, which is not masked.
        if let Some(Value::Object(attributes)) = finding.get_mut("attributes") {
            attributes.shift_remove("downloadLink");
        }
        // A Job may read its Scan before the status tells of the gap.
        if gap.is_none() && finding.is_gap() {
            gap = Some(finding.description().unwrap_or(finding.name()).to_owned());
        }
        take(finding)?;
    }
    if has_failed {
        let cause = scan.status.as_ref().and_then(|status| status.error_description.as_deref());
        let cause = cause.unwrap_or("The Scan has no findings in storage").to_owned();
        return Ok(Some(Shortfall { outcome: "failed", cause }));
    }
    Ok(gap.map(|cause| Shortfall { outcome: "incomplete", cause }))
}
