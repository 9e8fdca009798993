use serde_json::{Value, json};

use super::{assert_fixture_gives, assert_refused, changes_between, gaps};
use crate::parse;

#[test]
fn sslyze_gives_protocols_certificate_problems_and_flaws() {
    let expected = json!([
        {"location": "shop.test:443", "identified_at": "2026-01-01T00:00:00.123Z",
         "attributes": {"tls_versions": ["SSL 3.0", "TLS 1.2"], "cipher_suites": ["AES128-SHA"]}},
        {"name": "TLS Version SSL 3.0 is considered insecure"},
        {"name": "Expired Certificate"},
        {"name": "Invalid Hostname"},
        {"name": "Vulnerable to Heartbleed", "severity": "HIGH"},
    ]);
    assert_fixture_gives("sslyze-json", &expected);
}

fn report(checks: &Value) -> String {
    let server = json!({"server_location": {"hostname": "a.test", "port": 443}, "scan_result": checks});
    json!({"date_scans_completed": "2026-01-01T00:00:00", "server_scan_results": [server]}).to_string()
}

/// The names of the findings that follow the service's own.
fn problems(report: &str) -> String {
    parse("sslyze-json", report)[1..]
        .iter()
        .map(|it| it["name"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn an_sslyze_check_that_failed_is_not_a_clean_one() {
    let failed = json!({"status": "ERROR", "error_trace": "Traceback:\n  File a\nTimeout: no answer\n"});
    let checks = json!({"robot": failed, "heartbleed": {"status": "NOT_SCHEDULED"}});
    assert_eq!(
        gaps("sslyze-json", report(&checks)),
        ["Not scanned: robot on a.test:443: Timeout: no answer"]
    );
}

#[test]
fn a_server_that_was_not_resolved_or_reached_is_a_gap() {
    let report = json!({
        "invalid_server_strings": [{"server_string": "b.test:443", "error_message": "Could not resolve"}],
        "server_scan_results": [{"server_location": {"hostname": "a.test", "port": 443},
            "connectivity_error_trace": "Traceback:\nRejected\n", "scan_result": null}],
    });
    let expected = ["Not scanned: b.test:443: Could not resolve", "Not scanned: a.test:443: Rejected"];
    assert_eq!(gaps("sslyze-json", report.to_string()), expected);
}

#[test]
fn flaws_are_read_from_every_check() {
    let suites = json!({"accepted_cipher_suites": [{"cipher_suite": {"openssl_name": "NULL-SHA"}}]});
    for (check, result, flaw) in [
        (
            "session_renegotiation",
            json!({"is_vulnerable_to_client_renegotiation_dos": true}),
            "client renegotiation DoS",
        ),
        ("robot", json!({"robot_result": "VULNERABLE_WEAK_ORACLE"}), "ROBOT"),
        ("later", json!({"is_vulnerable_to_later": true}), "later"),
        ("tls_1_2_cipher_suites", suites, "broken cipher suites"),
    ] {
        assert_eq!(problems(&report(&json!({check: {"result": result}}))), format!("Vulnerable to {flaw}"));
    }
}

#[test]
fn certificates_are_judged_as_securecodebox_does() {
    let validated = |issuer: &str, trusting_store: &str, error: &str| {
        let validations = json!([
            {"was_validation_successful": true, "trust_store": {"name": trusting_store}},
            {"was_validation_successful": false, "validation_error": error},
        ]);
        let deployment = json!({"received_certificate_chain": [{"subject": "a", "issuer": issuer}], "path_validation_results": validations});
        report(&json!({"certificate_info": {"result": {"certificate_deployments": [deployment]}}}))
    };
    let expired = "cert is not valid at validation time";
    for (issuer, store, error, expected) in [
        ("a", "Apple", "leaf certificate has no matching subjectAltName", "Invalid Hostname"),
        ("a", "Apple", expired, "Self-Signed Certificate"),
        ("b", "Apple", expired, "Expired Certificate"),
        ("b", "Apple", "chain construction exceeds max depth", "Untrusted Certificate Root"),
        ("b", "Apple", "candidates exhausted", ""),
        ("a", "Supplied CA file", "chain construction exceeds max depth", ""),
    ] {
        assert_eq!(problems(&validated(issuer, store, error)), expected);
    }
    let [earlier_name, today_s_name] = ["b", "a"].map(|issuer| validated(issuer, "Apple", expired));
    assert_eq!(changes_between("sslyze-json", earlier_name, today_s_name), "2 unchanged");
}

#[test]
fn a_report_that_cannot_be_trusted_is_refused() {
    assert_refused("sslyze-json", r#"{"server_scan_results":[{"scan_commands_results":{}}]}"#, "SSLyze 4");
}
