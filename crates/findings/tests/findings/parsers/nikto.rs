use serde_json::json;

use super::{assert_fixture_gives, gaps};
use crate::{assert_has, parse};

#[test]
fn nikto_is_classified_by_test_id() {
    let references = json!([{"type": "URL"}, {"type": "CWE", "value": "CWE-530"}]);
    let expected = json!([
        {"category": "Potential Vulnerability", "severity": "HIGH", "location": "https://shop.test/backup/",
         "attributes": {"niktoId": 1675, "port": 443, "references": references}},
        {"category": "Uncommon Header", "severity": "INFORMATIONAL"},
    ]);
    assert_fixture_gives("nikto-json", &expected);
}

#[test]
fn each_range_of_ids_has_securecodebox_s_category_and_severity() {
    let expected = json!([
        {"category": "Identified Software"}, {"category": "Embedded Device"},
        {"category": "Path Traversal", "severity": "HIGH"}, {"category": "X-XSS-Protection", "severity": "LOW"},
    ]);
    assert_has(&parse("nikto-json", include_str!("../../faults/nikto-categories.json")), &expected);
    for (id, category, severity) in [
        (99_999, "Potential Vulnerability", "HIGH"),
        (100_000, "Nikto Finding", "INFORMATIONAL"),
        (500_016, "Nikto Finding", "INFORMATIONAL"),
        (500_017, "Identified Software", "INFORMATIONAL"),
        (600_000, "Outdated Software", "MEDIUM"),
        (740_001, "Potential Backup File", "INFORMATIONAL"),
        (999_103, "X-Content-Type-Options Header", "INFORMATIONAL"),
        (999_957, "X-Frame-Options Header", "LOW"),
        (999_996, "robots.txt", "INFORMATIONAL"),
    ] {
        let report =
            json!({"host": "a.test", "port": 80, "vulnerabilities": [null, {"id": id, "msg": "Seen. "}]});
        let expected = json!([{"name": "Seen.", "category": category, "severity": severity}]);
        assert_has(&parse("nikto-json", report.to_string()), &expected);
    }
}

#[test]
fn a_dead_port_is_a_gap_beside_the_live_port_s_findings() {
    let report = include_str!("../../faults/nikto-one-port-down.json");
    let gap = json!({"not_scanned": {"host": "www.example.com", "port": 8081}});
    assert_has(
        &parse("nikto-json", report),
        &json!([{"category": "Outdated Software"}, {"attributes": gap}]),
    );
    let unresolved =
        r#"{"host":"","port":"80","vulnerabilities":[{"id":"0","msg":"ERROR: Cannot resolve"}]}"#;
    assert_eq!(gaps("nikto-json", unresolved), ["Not scanned: a target: ERROR: Cannot resolve"]);
}
