use scanmill_findings::Finding;
use serde_json::{Value, json};

use super::{assert_fixture_gives, changes_between, gaps};
use crate::{assert_has, fixture_text, parse};

const GRYPE: &str = "grype-json";

fn findings(report: &str) -> Vec<Finding> {
    serde_json::from_value(parse(GRYPE, report).into()).unwrap()
}

#[test]
fn each_match_is_a_finding_and_an_ignored_one_is_suppressed() {
    let expected = json!([
        {"name": "GHSA-aaaa-bbbb-cccc in left-pad", "severity": "HIGH", "critical": true, "description": "Pads too far.",
         "references": [{"value": "CVE-2026-1"}, {"type": "URL"}, {"value": "https://advisories.test/1"}]},
        {"severity": "INFORMATIONAL", "attributes": {"scanner_severity": "Negligible", "fix_state": "wont-fix"}},
        {"severity": "HIGH", "attributes": {"suppressed": true, "suppression_reason": "Never called."}},
    ]);
    assert_fixture_gives(GRYPE, &expected);
}

#[test]
fn a_score_rates_only_a_match_without_a_word() {
    for (word, severity) in [("Unknown", "HIGH"), ("", "HIGH"), ("Low", "LOW")] {
        let findings = parse(GRYPE, fixture_text(GRYPE).replace("Critical", word));
        assert_has(&findings[..1], &json!([{"severity": severity}]));
    }
}

#[test]
fn facts_name_the_package_its_place_and_its_fix() {
    let report = fixture_text(GRYPE);
    let in_image = findings(&report);
    let facts = in_image[0].facts();
    assert_eq!(facts.dependency().unwrap(), "left-pad 1.0.0");
    assert_eq!(facts.place(), "hub.test/shop:1.0 /app/package-lock.json");
    assert_eq!(facts.fix().unwrap(), "Update to 1.0.1");
    assert_eq!(in_image[1].facts().fix().unwrap(), "No fixed version yet");

    let mut report: Value = serde_json::from_str(&report).unwrap();
    report["source"] = json!({"type": "directory", "target": "."});
    assert_eq!(findings(&report.to_string())[0].facts().place(), "app/package-lock.json");
}

#[test]
fn a_match_outlasts_a_tag_and_a_rating_but_not_its_package_or_image() {
    let report = fixture_text(GRYPE);
    for (from, to, expected) in [
        ("shop:1.0", "shop:1.1", "3 unchanged"),
        ("Critical", "Low", "3 unchanged"),
        ("left-pad", "right-pad", "1 new, 1 fixed, 2 unchanged"),
        ("shop:1.0", "till:1.0", "3 new, 3 fixed"),
    ] {
        assert_eq!(changes_between(GRYPE, &report, report.replace(from, to)), expected, "{to}");
    }
}

#[test]
fn a_broken_database_is_a_gap() {
    let report = |database| json!({"matches": [], "descriptor": {"db": database}}).to_string();
    let stale = json!({"status": {"valid": false, "error": "built 9 weeks ago"}});
    assert_eq!(gaps(GRYPE, report(stale)), ["Not scanned: the packages: built 9 weeks ago"]);
    assert_eq!(gaps(GRYPE, report(json!({"error": {}}))).len(), 1);
    assert!(parse(GRYPE, report(json!({"error": null}))).is_empty());
}
