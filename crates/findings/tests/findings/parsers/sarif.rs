use serde_json::json;

use super::{assert_fixture_gives, assert_refused};

#[test]
fn sarif_resolves_rules_messages_and_artifacts_that_come_after_the_results() {
    let expected = json!([
        {"name": "Unchecked length", "description": "'len' is unchecked in { }.", "location": "src/main.c:7",
         "category": "lint", "severity": "HIGH", "references": [{"value": "https://docs.test/c1"}],
         "attributes": {"rule_id": "C1", "suppressed": true, "suppressions": [{"kind": "inSource"}]}},
        {"name": "SqlInjection", "description": "Query from {input}.", "location": "shop::search",
         "severity": "HIGH", "references": [{"value": "CWE-89"}, {"type": "URL"}],
         "attributes": {"scanner_severity": "note", "security_severity": 8.8, "suppressed": false}},
        {"name": "unlisted", "severity": "INFORMATIONAL", "location": null},
    ]);
    assert_fixture_gives("sarif", &expected);
}

#[test]
fn a_report_that_cannot_be_trusted_is_refused() {
    assert_refused(
        "sarif",
        r#"{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"lint"}},"results":[],"invocations":[{"executionSuccessful":false}]}]}"#,
        "lint did not complete",
    );
    assert_refused(
        "sarif",
        r#"{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"lint"}}}]}"#,
        "lint did not complete",
    );
    assert_refused("sarif", r#"{"version":"2.1.0","runs":null}"#, "`runs`");
    assert_refused("sarif", r#"{"version":"1.0.0","runs":[]}"#, "version 1.0.0");
    assert_refused(
        "sarif",
        r#"{"runs":[{"externalPropertyFileReferences":{"results":[{}]}}]}"#,
        "in another file",
    );
}
