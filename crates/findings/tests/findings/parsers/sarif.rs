use scanmill_findings::{Finding, Severity};
use serde_json::{Value, json};

use super::{assert_fixture_gives, assert_refused, changes, changes_between, gaps};
use crate::{assert_has, parse};

/// A log of one run of `tool`, with the given members.
fn log(tool: &str, mut run: Value) -> String {
    run["tool"]["driver"]["name"] = tool.into();
    json!({"version": "2.1.0", "runs": [run]}).to_string()
}

fn result(rule: &str, message: &str, snippet: Option<&str>) -> Value {
    let region = json!({"startLine": 2, "snippet": {"text": snippet}});
    let location = json!({"physicalLocation": {"artifactLocation": {"uri": "app.py"}, "region": region}});
    json!({"ruleId": rule, "message": {"text": message}, "locations": [location]})
}

fn first(log: &str) -> Finding {
    serde_json::from_value(parse("sarif", log).remove(0)).unwrap()
}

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
    assert_refused("sarif", r#"{"version":"1.0.0","runs":[]}"#, "version 1.0.0");
    assert_refused(
        "sarif",
        r#"{"runs":[{"externalPropertyFileReferences":{"results":[{}]}}]}"#,
        "in another file",
    );
}

#[test]
fn a_run_that_failed_or_did_not_look_is_a_gap() {
    assert_eq!(
        gaps("sarif", include_str!("../../faults/sarif-error-notification.sarif")),
        ["Not scanned: the target of demo-lint: The folder to scan does not exist"]
    );
    let failed = json!([{"executionSuccessful": false, "exitCodeDescription": "Out of disk."}]);
    for (run, cause) in [
        (json!({"results": [result("R1", "", None)], "invocations": failed}), "Out of disk."),
        (json!({"invocations": [{"executionSuccessful": false}]}), "The run did not succeed."),
        (json!({"results": null}), "The run has no list of results."),
        (json!({}), "The run has no list of results."),
    ] {
        let (kept, log) = (run["results"].as_array().map_or(0, Vec::len), log("lint", run));
        assert_eq!(gaps("sarif", &log), [format!("Not scanned: the target of lint: {cause}")]);
        assert_eq!(parse("sarif", log).len(), kept + 1);
    }
    for runs in [json!([]), json!(null)] {
        assert_eq!(gaps("sarif", json!({"version": "2.1.0", "runs": runs}).to_string()).len(), 1);
    }
    assert!(parse("sarif", log("lint", json!({"results": []}))).is_empty());
}

#[test]
fn an_error_notification_is_a_gap_as_narrow_as_is_certain() {
    let at = |uri| json!({"level": "error", "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}}}]});
    let invocation = json!({
        "toolExecutionNotifications": [at("a%20b.py"), at("src"), {"level": "warning"}, {"descriptor": {"id": "N1"}}],
        "toolConfigurationNotifications": [at("rules.yaml")],
    });
    let driver = json!({"notifications": [{"id": "N1", "defaultConfiguration": {"level": "error"}}]});
    let run = json!({"results": [], "invocations": [invocation], "tool": {"driver": driver}});
    let gaps =
        parse("sarif", log("lint", run)).into_iter().map(|mut it| it["attributes"]["not_scanned"].take());
    assert_eq!(gaps.collect::<Value>(), json!([{"file": "a b.py"}, {}, {}, {}]));
}

#[test]
fn a_suppression_keeps_its_reason_and_not_its_code() {
    let report = include_str!("../../faults/sarif-suppressed.sarif");
    let with = |more: &str| first(&report.replace(r#""kind": "inSource""#, more));
    assert!(first(report).is_suppressed());
    assert_eq!(with(r#""justification": "A test.""#).suppression_reason(), Some("A test."));
    assert!(!with(r#""status": "underReview""#).is_suppressed());
    assert_eq!(with(r#""location": {}"#).attribute("suppressions"), Some(&json!([{}])));
}

#[test]
fn a_word_a_score_or_a_secret_scanner_outranks_the_level() {
    for (tool, properties, expected) in [
        ("lint", json!({"security-severity": "9.1"}), Severity::Critical),
        ("lint", json!({"security-severity": "Critical"}), Severity::Critical),
        ("Trivy", json!({"security-severity": "7.5", "tags": ["CRITICAL"]}), Severity::Critical),
        ("lint", json!({}), Severity::Medium),
        ("gitleaks", json!({}), Severity::High),
    ] {
        let driver = json!({"rules": [{"id": "R1", "properties": properties}]});
        let run = json!({"results": [result("R1", "", None)], "tool": {"driver": driver}});
        assert_eq!(first(&log(tool, run)).severity(), Some(expected), "{tool}: {properties}");
    }
}

#[test]
fn a_vulnerability_outlasts_its_rating_but_not_its_package() {
    let before = include_str!("../../faults/sarif-rerated-before.sarif");
    let after = include_str!("../../faults/sarif-rerated-after.sarif");
    assert_eq!(changes_between("sarif", before, after), "1 unchanged");
    assert_eq!(changes_between("sarif", before, after.replace("libdemo", "libother")), "1 new, 1 fixed");
}

#[test]
fn a_result_outlasts_its_line_message_and_commit_but_not_its_code_or_resource() {
    let mut result = result("R1", "Risky.", Some("eval(a)"));
    result["partialFingerprints"] = json!({"commitSha": "c0ffee", "primaryLocationLineHash": "5a98:1"});
    result["locations"][0]["logicalLocations"] = json!([{"name": "bucket.logs", "kind": "resource"}]);
    let report = log("lint", json!({"results": [result]}));
    for (from, to, expected) in [
        (r#""startLine":2"#, r#""startLine":9"#, "1 unchanged"),
        ("Risky.", "Unsafe.", "1 unchanged"),
        ("c0ffee", "decade", "1 unchanged"),
        ("eval(a)", "eval( a )", "1 unchanged"),
        ("eval(a)", "eval(b)", "1 new, 1 fixed"),
        ("5a98:1", "77f0:1", "1 new, 1 fixed"),
        ("bucket.logs", "bucket.site", "1 new, 1 fixed"),
    ] {
        assert_eq!(changes_between("sarif", &report, report.replace(from, to)), expected, "{to}");
    }
    let function = report.replace("resource", "function");
    assert_eq!(changes_between("sarif", &function, function.replace("logs", "site")), "1 unchanged");
}

#[test]
fn no_finding_holds_a_secret_or_a_full_hash_of_it() {
    let mut hashed = result("hardcoded-password", "Password: 'hunter2'", Some("password = 'hunter2'"));
    hashed["fingerprints"] = json!({"contextHash/v1": "sha-of-hunter2"});
    for (tool, result) in [
        ("Trivy", result("github-pat", "Secret GitHub\nMatch: token=*** # hunter2", None)),
        ("gitleaks", result("generic", "Found hunter2.", Some("hunter2"))),
        ("lint", result("R1", "See https://ci:hunter2@git.test/a.", Some("hunter2"))),
        ("lint", hashed),
    ] {
        let finding = Value::from(first(&log(tool, json!({"results": [result]}))));
        assert!(!finding.to_string().contains("hunter2"), "{finding}");
    }
}

#[test]
fn a_finding_that_was_stored_with_its_fingerprints_still_pairs() {
    let mut result = result("hardcoded-password", "Found.", Some("password = 'hunter2'"));
    result["fingerprints"] = json!({"contextHash/v1": "e6c1"});
    let stored = json!({"name": "", "category": "lint", "description": "Found.", "location": "app.py:2",
        "attributes": {"tool": "lint", "rule_id": "hardcoded-password", "kind": "fail", "start_line": 2,
                       "fingerprints": result["fingerprints"]}});
    assert_eq!(changes(&[stored], &parse("sarif", log("lint", json!({"results": [result]})))), "1 unchanged");
}

#[test]
fn a_uri_becomes_a_path_in_the_repository() {
    let bases = json!({
        "ROOT": {"uri": "file:///work/shop/"},
        "SOURCE": {"uri": "src/", "uriBaseId": "ROOT"},
        "LOOP": {"uriBaseId": "LOOP"},
    });
    let checkout = json!([{"mappedTo": {"uri": "file:///C:/checkout"}}]);
    for (uri, base, expected) in [
        ("./my%20dir/a.py", "%SRCROOT%", "my dir/a.py"),
        ("a.py", "SOURCE", "src/a.py"),
        ("a.py", "LOOP", "a.py"),
        ("file:///work/shop/src/a.py", "", "src/a.py"),
        ("file:///C:/checkout/a.py", "", "a.py"),
        ("file:///build/a.py", "", "a.py"),
        ("file:///work/shopping/a.py", "", "/work/shopping/a.py"),
    ] {
        let location = json!({"physicalLocation": {"artifactLocation": {"uri": uri, "uriBaseId": base}}});
        let run = json!({"results": [{"locations": [location]}], "originalUriBaseIds": bases,
            "versionControlProvenance": checkout, "invocations": [{"workingDirectory": {"uri": "file:///build"}}]});
        let findings = parse("sarif", log("lint", run));
        assert_has(&findings, &json!([{"location": uri, "attributes": {"file": expected}}]));
    }
}

#[test]
fn facts_name_the_package_and_the_file_or_page() {
    let message = "Package: tar\nInstalled Version: 1.34\nFixed Version: 1.35";
    let report = log("Trivy", json!({"results": [result("CVE-2026-1", message, None)]}));
    let finding = first(&report);
    let facts = finding.facts();
    assert_eq!([facts.dependency().unwrap(), facts.place()], ["tar 1.34", "app.py:2"]);
    assert_eq!(facts.fix().unwrap(), "Update to 1.35");
    let on_a_page = first(&report.replace("app.py", "https://me:hunter2@shop.test/cart"));
    assert_eq!(on_a_page.facts().place(), "https://shop.test/cart");
}
