//! Picking findings.

use scanmill_findings::{FieldCondition, Filter, Severity};
use serde_json::json;

use crate::export::{finding, gap, vulnerability};

fn on(condition: &str) -> Filter {
    Filter::default().with_field(condition.parse().unwrap())
}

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

#[test]
fn a_condition_looks_at_one_field_only() {
    let mut tar = vulnerability("CVE-2026-1", "CRITICAL");
    tar["attributes"]["owners"] = json!([{"team": "Web", "floor": 2}, {"team": "a=b"}]);
    for (condition, expected) in [
        ("package=TAR", true),
        ("package=ta", false),
        ("package~ta", true),
        ("package~target", false),
        ("package!=tar", false),
        ("Rule = cve-2026-1", true),
        ("fixed!=", true),
        ("host=", true),
        ("host!=a", true),
        ("severity=critical", true),
        ("severity=high", false),
        ("suppressed=false", true),
        ("namespace=team-a", true),
        ("attributes.owners.team=web", true),
        ("attributes.owners.team!=web", false),
        ("attributes.owners.team=a=b", true),
        ("attributes.owners.floor=2", true),
        ("attributes.nothing.here~a", false),
    ] {
        assert_eq!(on(condition).matches(&tar), expected, "{condition}");
    }
    assert!(!on("package=zip").with_field("installed=1.34".parse().unwrap()).matches(&tar));
}

#[test]
fn a_mistyped_condition_says_what_is_expected() {
    for (condition, expected) in [
        ("package", "expected FIELD=VALUE"),
        ("attributes.service!~ssh", "expected FIELD=VALUE"),
        ("pakage=tar", "unknown field \"pakage\": expected one of rule, package,"),
        ("attributes.=a", "unknown field"),
        ("severity=hihg", "severity is one of informational, low, medium, high, critical"),
        ("suppressed=no", "suppressed is one of true, false"),
    ] {
        let error = condition.parse::<FieldCondition>().unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn no_filter_hides_a_gap() {
    let filter = on("package=tar").at_least(Severity::High);
    assert!(filter.shows(&gap()) && !filter.matches(&gap()));
    assert!(!filter.shows(&vulnerability("CVE-2026-1", "LOW")));
}

#[test]
fn a_condition_looks_at_each_package_of_an_sbom_s_vulnerability() {
    let affects = json!([{"ref": "pkg:deb/debian/tar@1.34"}, {"ref": "pkg:deb/debian/zip"}]);
    let sbom =
        json!({"bomFormat": "CycloneDX", "vulnerabilities": [{"id": "CVE-2026-1", "affects": affects}]});
    let found = finding(crate::parse("sbom-cyclonedx", sbom.to_string()).remove(1));
    for (condition, expected) in [
        ("package=tar", true),
        ("package=zip", true),
        ("package!=tar", false),
        ("package~1.34", false),
        ("installed=1.34", true),
    ] {
        assert_eq!(on(condition).matches(&found), expected, "{condition}");
    }
}
