use serde_json::json;

use super::{assert_fixture_gives, assert_refused};
use crate::{assert_has, parse};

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

#[test]
fn an_sslyze_check_that_failed_is_not_a_clean_one() {
    let server = json!({"server_location": {"hostname": "a.test", "port": 443},
        "scan_result": {"robot": {"status": "ERROR"}, "heartbleed": {"status": "NOT_SCHEDULED"}}});
    let report = json!({"date_scans_completed": "2026-01-01T00:00:00", "server_scan_results": [server]});
    let expected = json!([{"name": "TLS Service"}, {"name": "Not tested: ROBOT"}]);
    assert_has(&parse("sslyze-json", report.to_string()), &expected);
}

#[test]
fn a_report_that_cannot_be_trusted_is_refused() {
    assert_refused("sslyze-json", r#"{"server_scan_results":[{"scan_commands_results":{}}]}"#, "SSLyze 4");
}
