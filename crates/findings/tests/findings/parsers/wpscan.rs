use serde_json::{Value, json};

use super::gaps;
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
fn a_backup_folder_has_wpscan_s_severity() {
    let report = include_str!("../../faults/wpscan-backup-folder.json");
    let folder = json!({"severity": "HIGH", "location": "https://blog.example.com/wp-content/backups/"});
    assert_has(&parse("wpscan-json", report), &json!([{}, folder]));
    assert_eq!(parse("wpscan-json", report.replace("high", "medium"))[1]["severity"], "MEDIUM");
}

#[test]
fn a_plugin_s_vulnerability_is_high_without_a_score() {
    let report = fixture_text("wpscan-json");
    assert_eq!(parse("wpscan-json", &report)[3]["critical"], true);
    assert_eq!(parse("wpscan-json", report.replace("cvss", "other"))[3]["severity"], "HIGH");
}

#[test]
fn what_wpscan_or_its_parser_left_out_is_a_gap_beside_the_findings() {
    assert_eq!(gaps("wpscan-json", r#"{"scan_aborted":"down"}"#), ["Not scanned: any target: down"]);
    for (member, expected) in [
        (r#""scan_aborted": "down""#, "blog.test:443: down"),
        (r#""vuln_api": {"error": "no token"}"#, "known vulnerabilities on blog.test:443: no token"),
        (r#""new_leaks": {"https://blog.test/a": {}}"#, "new_leaks on blog.test:443: This section"),
    ] {
        let report = fixture_text("wpscan-json").replacen('{', &format!("{{{member},"), 1);
        assert_eq!(parse("wpscan-json", &report).len(), 7);
        assert!(gaps("wpscan-json", report)[0].starts_with(&format!("Not scanned: {expected}")), "{member}");
    }
}
