use serde_json::json;

use super::{assert_fixture_gives, changes_between, gaps};
use crate::{assert_has, fixture_text, parse};

#[test]
fn nuclei_gives_matches_as_lines_or_as_an_array() {
    let expected = json!([
        {"name": "Shop takeover", "severity": "HIGH", "identified_at": "2026-01-01T00:00:00.123Z",
         "references": [{"type": "CVE", "value": "CVE-2026-1"}, {"type": "URL"}],
         "attributes": {"hostname": "shop.test", "scanner_severity": "critical"}},
        {"category": "ssh-version",
         "attributes": {"hostname": "[2001:db8::1]:22", "tags": ["network", "ssh"], "extracted_results": ["9.6"]}},
    ]);
    assert_fixture_gives("nuclei-json", &expected);
    let array = format!("[{}]", fixture_text("nuclei-json").lines().collect::<Vec<_>>().join(","));
    assert_has(&parse("nuclei-json", array), &expected);
}

#[test]
fn a_template_without_a_rating_is_low_unless_it_has_a_score() {
    for (info, expected) in [
        (json!({"severity": "unknown"}), json!({"severity": "LOW"})),
        (json!({"severity": "info"}), json!({"severity": "INFORMATIONAL"})),
        (json!({"severity": "unknown", "classification": {"cvss-score": 9.8}}), json!({"critical": true})),
    ] {
        assert_has(
            &parse("nuclei-json", json!({"template-id": "t", "info": info}).to_string()),
            &json!([expected]),
        );
    }
}

#[test]
fn a_leaked_token_is_high_masked_and_told_from_another() {
    let leak = |token: &str| {
        let info = json!({"severity": "info", "tags": ["exposure", "token"]});
        json!({"template-id": "t", "info": info, "host": "a.test", "extracted-results": [token], "response": token}).to_string()
    };
    let masked = json!({"extracted_results": ["REDACTED"], "response": "REDACTED"});
    assert_has(
        &parse("nuclei-json", leak("0123456789abcdef")),
        &json!([{"severity": "HIGH", "attributes": masked}]),
    );
    assert_eq!(
        changes_between("nuclei-json", leak("0123456789abcdef"), leak("fedcba9876543210")),
        "1 new, 1 fixed"
    );
    let unmasked = leak("0123456789abcdef").replace("exposure", "other");
    assert_eq!(changes_between("nuclei-json", unmasked, leak("0123456789abcdef")), "1 unchanged");
}

#[test]
fn a_target_is_a_gap_if_every_request_failed_or_nuclei_gave_it_up() {
    let gaps = |events: &[(&str, &str, &str)]| {
        let lines = events.iter().map(|(kind, port, error)| {
            json!({"template-id": "t", "info": {}, "matcher-status": false, "host": "a.test", "type": kind, "port": port, "error": error}).to_string()
        });
        gaps("nuclei-json", lines.collect::<Vec<_>>().join("\n"))
    };
    assert_eq!(gaps(&[("http", "80", ""), ("http", "80", "timeout"), ("tcp", "22", "closed")]), [""; 0]);
    assert_eq!(
        gaps(&[("dns", "80", ""), ("http", "80", ""), ("http", "81", "closed")]),
        ["Not scanned: a.test:81: Every request failed: closed"]
    );
    assert_eq!(
        gaps(&[("dns", "", ""), ("tcp", "22", "closed")]),
        ["Not scanned: a.test: Every request failed: closed"]
    );
    assert_eq!(
        gaps(&[("http", "80", ""), ("", "80", "host was skipped as it was found unresponsive")]).len(),
        1
    );
}
