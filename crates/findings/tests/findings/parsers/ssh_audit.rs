use serde_json::json;

use super::{assert_fixture_gives, assert_refused, gaps};
use crate::{assert_has, fixture_text, parse};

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

#[test]
fn the_errors_that_ssh_audit_prints_are_gaps() {
    const REFUSED: &str = "cannot connect to a.test port 2: [Errno 111] Connection refused";
    let mute = r#"{"banner": {"raw": ""}, "recommendations": {}, "target": "b.test:80"}"#;
    let expected = [format!("Not scanned: a.test:2: {REFUSED}"), "Not scanned: b.test:80: no banner.".into()];
    for (colour, plain) in [("\x1b[0;31m", "\x1b[0m"), ("", "")] {
        let [refused, no_banner] =
            [REFUSED, "no banner."].map(|it| format!("{colour}[exception] {it}{plain}"));
        assert_eq!(gaps("ssh-audit-json", format!("{refused}\n")), expected[..1]);
        assert_eq!(gaps("ssh-audit-json", format!("{mute}\n{no_banner}\n")), expected[1..]);
        let several = format!("[{refused}, {}, {mute}\n{no_banner}]\n", fixture_text("ssh-audit-json"));
        assert_eq!(gaps("ssh-audit-json", &several), expected);
        assert_eq!(parse("ssh-audit-json", several).len(), 5);
    }
}

#[test]
fn a_recommendation_has_securecodebox_s_severity_and_wording() {
    for (level, action, severity, description) in [
        ("critical", "del", "HIGH", "Discouraged SSH Encryption algorithms are in use"),
        ("warning", "chg", "MEDIUM", "Weak SSH encryption algorithms in use"),
        ("informational", "add", "LOW", "SSH encryption algorithms missing"),
    ] {
        let report = json!({"target": "a.test:22", "banner": {}, "recommendations": {level: {action: {"enc": [{"name": "a"}]}}}});
        let expected = json!([{}, {"severity": severity, "description": description}]);
        assert_has(&parse("ssh-audit-json", report.to_string()), &expected);
    }
}
