//! One finding as a result.

use serde_json::{Value, json};

use super::limits::{MAX_TEXT_CHARS, shortened};
use super::{location, message, rule};
use crate::diff::Change;
use crate::export::Entry;
use crate::{Facts, Finding, Severity};

/// `copy` counts, from 1, the results that have this fingerprint.
pub(super) fn of(entry: &Entry, facts: &Facts, rule_id: &str, copy: u32) -> Value {
    let severity = rule::rating(entry.finding);
    // Only a result that is no failure may have the level "none" (3.27.10).
    let (kind, level) = match severity {
        Severity::Critical | Severity::High => ("fail", "error"),
        Severity::Medium => ("fail", "warning"),
        Severity::Low => ("fail", "note"),
        Severity::Informational => ("informational", "none"),
    };
    let fingerprint = entry.fingerprint();
    let mut result = json!({
        "ruleId": rule_id,
        "kind": kind,
        "level": level,
        "message": message::plain(&message::of_result(entry, facts)),
        "locations": [location::of(entry, facts)],
        // GitHub reads only the first. Its own hash of the line would make one alert of all findings there.
        "partialFingerprints": {
            "primaryLocationLineHash": format!("{fingerprint}:{copy}"),
            "scanmill/v1": fingerprint,
        },
        "properties": {"security-severity": rule::score(severity)},
    });
    if let Some(change) = entry.change {
        // What the later run did not look at is still there, for all that is known.
        result["baselineState"] = if change == Change::New { "new" } else { "unchanged" }.into();
    }
    if entry.finding.is_suppressed() {
        result["suppressions"] = json!([suppression(entry.finding)]);
    } else if let Some(exception) = entry.exception() {
        let justification = shortened(&exception, MAX_TEXT_CHARS);
        result["suppressions"] =
            json!([{"kind": "external", "status": "accepted", "justification": justification}]);
    }
    result
}

fn suppression(finding: &Finding) -> Value {
    let is_in_source = finding.attribute("suppressions").is_some_and(|all| all[0]["kind"] == "inSource")
        || finding.attribute("is_ignored").is_some_and(|ignored| ignored == true);
    let reason = finding.suppression_reason().unwrap_or_default();
    let reason = message::text_or(reason, "The scanner's report marks it as suppressed.");
    json!({
        "kind": if is_in_source { "inSource" } else { "external" },
        "status": "accepted",
        "justification": shortened(reason, MAX_TEXT_CHARS),
    })
}
