use scanmill_findings::Finding;
use serde_json::{Value, json};

use super::{assert_fixture_gives, changes_between, gaps};
use crate::{fixture_text, parse};

const TRUFFLEHOG: &str = "trufflehog-json";

#[test]
fn a_secret_is_high_and_a_verified_one_critical() {
    let expected = json!([
        {"name": "AWS secret", "severity": "HIGH", "critical": true, "attributes": {"commit": "c0ffee"}},
        {"name": "ShopKey secret", "severity": "HIGH", "attributes": {"scanner_severity": "unknown"}},
    ]);
    assert_fixture_gives(TRUFFLEHOG, &expected);
    assert!(parse(TRUFFLEHOG, "").is_empty());
}

#[test]
fn facts_name_the_place_and_nothing_holds_the_secret() {
    let findings = Value::from(parse(TRUFFLEHOG, fixture_text(TRUFFLEHOG)));
    assert!(!findings.to_string().contains("hunter2"), "{findings}");
    let findings: Vec<Finding> = serde_json::from_value(findings).unwrap();
    let facts = findings[0].facts();
    assert_eq!(facts.place(), "https://git.test/shop.git deploy/.env:4");
    assert!(facts.fix().unwrap().starts_with("Revoke"));
}

#[test]
fn a_secret_is_the_same_on_any_line_and_in_any_commit() {
    let report = fixture_text(TRUFFLEHOG);
    for (from, to, expected) in [
        (r#""line":4"#, r#""line":9"#, "2 unchanged"),
        ("c0ffee", "decade", "2 unchanged"),
        ("ci:hunter2", "ci:rotated", "2 unchanged"),
        (r#""Verified":true"#, r#""Verified":false"#, "2 unchanged"),
        ("first-made-up", "other-made-up", "1 new, 1 fixed, 1 unchanged"),
    ] {
        assert_eq!(changes_between(TRUFFLEHOG, &report, report.replace(from, to)), expected, "{to}");
    }
}

#[test]
fn errors_in_the_log_and_a_scan_of_nothing_are_gaps() {
    let log = [
        json!({"level": "error", "msg": "error occurred with trufflehog updater", "error": "no network"}),
        json!({"level": "error", "msg": "error scanning file", "path": "a.zip", "error": "denied"}),
        json!({"level": "error", "msg": "error running scan", "error": "clone https://ci:hunter2@git.test/a"}),
        json!({"level": "error", "msg": "error finding results", "detector": {"type": "AWS"}, "error": "hunter2"}),
        json!({"level": "info-0", "msg": "finished scanning", "chunks": 0}),
    ];
    let expected = [
        "Not scanned: a.zip: error scanning file: denied",
        "Not scanned: the source: error running scan: clone https://git.test/a",
        "Not scanned: the source: error finding results",
        "Not scanned: the source: TruffleHog found nothing to read.",
    ];
    assert_eq!(gaps(TRUFFLEHOG, log.map(|line| line.to_string()).join("\n")), expected);
}
