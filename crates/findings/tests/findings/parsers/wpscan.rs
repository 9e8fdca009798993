use serde_json::{Value, json};

use super::assert_refused;
use crate::{assert_has, fixture_text, parse};

#[test]
fn wpscan_gives_vulnerabilities_of_known_versions_and_lists_the_others() {
    let expected = json!([
        {"name": "WordPress Service", "identified_at": "2026-01-01T00:00:00.000Z", "confidence": 90,
         "attributes": {"wp_version": "6.1", "wp_unconfirmed_vulnerabilities": [{"title": "Old upload flaw"}]}},
        {"category": "WordPress xmlrpc", "references": [{"type": "METASPLOIT", "value": "scanner/xmlrpc"}]},
        {"name": "Stored XSS", "severity": "MEDIUM", "mitigation": "Update WordPress to 6.1.1 or later."},
        {"name": "SQL injection", "severity": "HIGH", "location": "https://blog.test/forms/"},
        {"name": "Configuration backup exposed", "location": "https://blog.test/wp-config.bak"},
        {"name": "Password of user 'admin' guessed"},
    ]);
    let findings = parse("wpscan-json", fixture_text("wpscan-json"));
    assert_has(&findings, &expected);
    assert!(!Value::from(findings).to_string().contains("guessable"));
}

#[test]
fn a_report_that_cannot_be_trusted_is_refused() {
    assert_refused("wpscan-json", r#"{"scan_aborted":"the site is down"}"#, "the site is down");
}
