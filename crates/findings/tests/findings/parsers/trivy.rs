use serde_json::json;

use super::{assert_fixture_gives, assert_refused};
use crate::{assert_has, fixture_text, parse};

#[test]
fn trivy_gives_vulnerabilities_failed_checks_secrets_and_licenses() {
    let expected = json!([
        {"name": "Vulnerability in Dependency left-pad (1.0.0)", "description": "Pads <far> too much.",
         "category": "NPM Package Vulnerability", "severity": "HIGH", "location": "scb://trivy/?ArtifactName=shop:1.0",
         "attributes": {"vulnerabilityId": "CVE-2026-1", "fixedVersion": "1.0.1", "scanner_severity": "CRITICAL"}},
        {"name": "Runs as root(Add USER)", "category": "Misconfiguration", "attributes": {"foundIn": "Dockerfile"}},
        {"name": "Token", "category": "Secret", "attributes": {"line": 3, "foundIn": ".env"}},
        {"name": "License GPL-2.0 in busybox", "severity": "INFORMATIONAL"},
    ]);
    assert_fixture_gives("trivy-json", &expected);
}

#[test]
fn trivy_gives_a_cluster_s_findings_under_each_name_it_has_used_for_the_list() {
    let vulnerability = json!({"VulnerabilityID": "CVE-2026-1", "PkgName": "zlib", "Severity": "LOW"});
    let results =
        json!([{"Target": "shop", "Class": "os-pkgs", "Type": "alpine", "Vulnerabilities": [vulnerability]}]);
    let resources = json!([
        {"Results": results, "Namespace": "web", "Kind": "Pod", "Name": "shop"},
        {"Kind": "Node", "Name": "one", "Results": results},
    ]);
    let found_in = "Target: 'shop' / Class: 'os-pkgs' / Type: 'alpine'";
    let expected = json!([
        {"location": "scb://trivy/?Namespace=web&Kind=Pod&Name=shop", "category": "Vulnerability",
         "attributes": {"id": "CVE-2026-1", "foundIn": found_in, "clusterName": "prod"}},
        {"location": "scb://trivy/?Kind=Node&Name=one"},
    ]);
    for list in ["Resources", "Findings", "Vulnerabilities"] {
        assert_has(
            &parse("trivy-json", json!({"ClusterName": "prod", list: resources}).to_string()),
            &expected,
        );
    }
}

#[test]
fn a_report_that_cannot_be_trusted_is_refused() {
    assert_refused(
        "trivy-json",
        r#"{"SchemaVersion":2,"Results":[{"Target":"a","Malware":[{}]}]}"#,
        "unknown section `Malware`",
    );
    assert_refused(
        "trivy-json",
        fixture_text("trivy-json").replace("CRITICAL", "DIRE"),
        "unknown severity `DIRE`",
    );
}
