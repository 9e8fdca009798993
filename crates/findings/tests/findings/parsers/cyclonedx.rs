use scanmill_findings::{Finding, Severity};
use serde_json::{Value, json};

use super::{assert_fixture_gives, assert_refused, changes_between, gaps};
use crate::parse;

const CYCLONEDX: &str = "sbom-cyclonedx";

fn vulnerability(report: &str) -> Finding {
    serde_json::from_value(parse(CYCLONEDX, report).remove(1)).unwrap()
}

/// Its one vulnerability comes before the components.
fn sbom(affects: &Value) -> String {
    let nested = json!({"bom-ref": "inner", "group": "@shop", "name": "cart", "version": "2.0.0"});
    json!({
        "bomFormat": "CycloneDX",
        "vulnerabilities": [{"id": "CVE-2026-1", "affects": affects}],
        "components": [{"components": [nested], "bom-ref": "outer", "name": "app"}],
    })
    .to_string()
}

#[test]
fn an_sbom_gives_its_link_and_its_vulnerabilities() {
    let expected = json!([
        {"name": "SBOM for example.com", "attributes": {"downloadLink": "https://storage.example/raw"}},
        {"name": "CVE-2026-1", "severity": "HIGH", "mitigation": "Upgrade."},
    ]);
    assert_fixture_gives("sbom-cyclonedx", &expected);
}

#[test]
fn a_score_without_a_word_gives_the_rating() {
    let report = include_str!("../../faults/cyclonedx-score-only.json");
    let worded =
        |word| vulnerability(&report.replace(r#""method": "CVSSv31""#, &format!(r#""severity": "{word}""#)));
    assert_eq!(vulnerability(report).severity(), Some(Severity::Critical));
    assert_eq!(worded("unknown").severity(), Some(Severity::Critical));
    assert_eq!(worded("high").severity(), Some(Severity::High));
}

#[test]
fn an_analysis_that_leaves_nothing_to_do_suppresses() {
    let report = include_str!("../../faults/cyclonedx-not-affected.json");
    assert_eq!(vulnerability(report).suppression_reason(), Some("not_affected"));
    for (state, expected) in [
        ("not_affected", true),
        ("false_positive", true),
        ("resolved", true),
        ("in_triage", false),
        ("exploitable", false),
    ] {
        assert_eq!(
            vulnerability(&report.replace("not_affected", state)).is_suppressed(),
            expected,
            "{state}"
        );
    }
}

#[test]
fn an_unaffected_version_suppresses_if_it_is_installed_and_is_the_fix_if_it_is_later() {
    let unaffected = |version| {
        vulnerability(&sbom(
            &json!([{"ref": "inner", "versions": [{"version": version, "status": "unaffected"}]}]),
        ))
    };
    let [earlier, installed, later] = ["1.9.0", "2.0.0", "2.0.10"].map(unaffected);
    assert_eq!([&earlier, &installed, &later].map(Finding::is_suppressed), [false, true, false]);
    assert_eq!(earlier.facts().fixed, None);
    assert_eq!(later.facts().fix().unwrap(), "Update to 2.0.10");
}

#[test]
fn facts_name_packages_through_components_links_and_purls() {
    for (affects, expected) in [
        (json!([{"ref": "inner"}]), "@shop/cart 2.0.0"),
        (json!([{"ref": "urn:cdx:3e671687/1#inner"}]), "@shop/cart 2.0.0"),
        (json!([{"ref": "pkg:npm/%40shop/till@1.0"}]), "@shop/till 1.0"),
        (json!([{"ref": "pkg:deb/debian/tar@1.34?arch=amd64"}, {"ref": "outer"}]), "app, tar 1.34"),
    ] {
        assert_eq!(vulnerability(&sbom(&affects)).facts().dependency().unwrap(), expected);
    }
}

#[test]
fn a_vulnerability_outlasts_a_new_reference_but_not_its_package() {
    let report = sbom(&json!([{"ref": "inner"}]));
    assert_eq!(changes_between(CYCLONEDX, &report, report.replace("inner", "other")), "2 unchanged");
    assert_eq!(
        changes_between(CYCLONEDX, &report, report.replace("cart", "till")),
        "1 new, 1 fixed, 1 unchanged"
    );
}

#[test]
fn an_sbom_of_nothing_is_a_gap() {
    let report = r#"{"bomFormat":"CycloneDX","components":[],"vulnerabilities":[]}"#;
    assert_eq!(gaps(CYCLONEDX, report), ["Not scanned: example.com: The SBOM lists no component."]);
}

#[test]
fn components_may_not_nest_without_end() {
    assert_refused(CYCLONEDX, r#"{"components":["#.repeat(40), "deeper than 32 levels");
}
