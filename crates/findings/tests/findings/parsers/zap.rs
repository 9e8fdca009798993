use serde_json::json;

use super::assert_fixture_gives;
use crate::{fixture_text, parse};

#[test]
fn zap_gives_each_alert_with_its_instances() {
    let instance = json!({"uri": "https://shop.test/?q=1&p=2", "evidence": "<script>"});
    let expected = json!([
        {"name": "Cross Site Scripting", "severity": "HIGH", "description": "Input comes back unescaped.",
         "location": "https://shop.test", "mitigation": "Escape it.", "attributes": {"zap_finding_urls": [instance]},
         "references": [{"value": "https://docs.test/a"}, {"value": "https://docs.test/b"}, {"value": "CWE-79"}, {}]},
        {"severity": "INFORMATIONAL", "references": null, "mitigation": null},
    ]);
    assert_fixture_gives("zap-xml", &expected);
}

#[test]
fn zap_counts_the_instances_it_has_no_room_for() {
    let instances = "<instance><uri>https://shop.test/</uri></instance>".repeat(4_010);
    let report = fixture_text("zap-xml").replace("</instances>", &format!("{instances}</instances>"));
    assert_eq!(parse("zap-xml", report)[0]["attributes"]["zap_finding_urls_omitted"], 11);
}
