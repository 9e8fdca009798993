use serde_json::json;

use super::{assert_fixture_gives, gaps};
use crate::{assert_has, fixture_text, parse};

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

#[test]
fn json_gives_the_findings_that_xml_gives() {
    assert_eq!(parse("zap-json", fixture_text("zap-json")), parse("zap-xml", fixture_text("zap-xml")));
}

#[test]
fn an_alert_has_securecodebox_s_values_and_a_false_positive_is_suppressed() {
    for (field, value, expected) in [
        ("riskcode", "1", json!({"severity": "LOW"})),
        ("riskcode", "2", json!({"severity": "MEDIUM"})),
        ("riskcode", "4", json!({"severity": "HIGH"})),
        ("name", "<b>Bold</b> a < b", json!({"name": "Bold a < b"})),
        ("cweid", "0", json!({"references": [{"value": "CWE-0"}, {}]})),
        ("otherinfo", &"é".repeat(3000), json!({"attributes": {"zap_otherinfo": "é".repeat(2048) + "..."}})),
        ("confidence", "0", json!({"attributes": {"suppressed": true}})),
    ] {
        let report = json!({"site": [{"@name": "https://a.test", "alerts": [{"alert": "A", field: value}]}]});
        assert_has(&parse("zap-json", report.to_string()), &json!([expected]));
    }
}

#[test]
fn an_error_of_the_automation_plan_is_a_gap() {
    let report = r#"{"site":[{"@name":"https://a.test","alerts":[]}],"afPlanErrors":["Job spider failed"]}"#;
    assert_eq!(gaps("zap-json", report), ["Not scanned: a job of the plan: Job spider failed"]);
}
