//! Picking findings.

use scanmill_findings::{Filter, Severity};
use serde_json::json;

use crate::export::finding;

#[test]
fn a_filter_needs_all_of_its_conditions() {
    let ssh = finding(json!({
        "name": "Öffentlich", "category": "Open Port", "severity": "MEDIUM",
        "attributes": {"port": 22, "services": ["SSH"]},
    }));
    let all = Filter::default;
    for (filter, expected) in [
        (all(), true),
        (all().at_least(Severity::Medium), true),
        (all().at_least(Severity::High), false),
        (all().in_categories(["Host", "open port"]), true),
        (all().in_categories(["Open"]), false),
        (all().containing(" ssh  22 öffent"), true),
        (all().containing("ssh 23"), false),
        (all().containing("services"), false),
        (all().containing("ssh").at_least(Severity::High), false),
    ] {
        assert_eq!(filter.matches(&ssh), expected, "{filter:?}");
    }
}

#[test]
fn an_unknown_severity_passes_every_minimum() {
    assert!(Filter::default().at_least(Severity::High).matches(&finding(json!({"severity": "DIRE"}))));
}
