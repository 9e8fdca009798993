use serde_json::json;

use super::assert_fixture_gives;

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
