use serde_json::json;

use super::assert_fixture_gives;
use crate::{assert_has, fixture_text, parse};

#[test]
fn nuclei_gives_matches_as_lines_or_as_an_array() {
    let expected = json!([
        {"name": "Shop takeover", "severity": "HIGH", "identified_at": "2026-01-01T00:00:00.123Z",
         "references": [{"type": "CVE", "value": "CVE-2026-1"}, {"type": "URL"}],
         "attributes": {"hostname": "shop.test", "scanner_severity": "critical"}},
        {"category": "ssh-version",
         "attributes": {"hostname": "2001:db8::1", "tags": ["network", "ssh"], "extracted_results": ["9.6"]}},
    ]);
    assert_fixture_gives("nuclei-json", &expected);
    let array = format!("[{}]", fixture_text("nuclei-json").lines().collect::<Vec<_>>().join(","));
    assert_has(&parse("nuclei-json", array), &expected);
}
