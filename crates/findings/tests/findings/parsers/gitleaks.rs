use serde_json::json;

use super::assert_fixture_gives;

#[test]
fn gitleaks_takes_severity_from_tags_in_both_of_its_formats() {
    let expected = json!([
        {"name": "api-key", "severity": "HIGH", "attributes": {"commit": "abc123", "author": "Zoë", "line_number": 7}},
        {"name": "Password", "severity": "MEDIUM", "attributes": {"tags": ["key", "generic"], "file": "old.py"}},
    ]);
    assert_fixture_gives("gitleaks-json", &expected);
}
