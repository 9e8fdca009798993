use serde_json::json;

use super::{assert_fixture_gives, assert_refused};

#[test]
fn ssh_audit_gives_the_service_its_recommendations_and_its_cves() {
    let expected = json!([
        {"location": "ssh://[2001:db8::1]", "port": "2222", "attributes": {"ip_address": "2001:db8::1", "hostname": null}},
        {"name": "SSH Key Algorithms must be changed", "severity": "HIGH",
         "attributes": {"algorithms": ["rsa-sha2-256 (Note: use 3072 bits)"]}},
        {"name": "CVE-2026-1", "severity": "MEDIUM"},
    ]);
    assert_fixture_gives("ssh-audit-json", &expected);
}

#[test]
fn a_report_that_cannot_be_trusted_is_refused() {
    assert_refused("ssh-audit-json", r#"{"target":"a:22","banner":{}}"#, "use a later ssh-audit");
}
