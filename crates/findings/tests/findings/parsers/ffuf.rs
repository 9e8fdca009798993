use serde_json::json;

use super::{assert_fixture_gives, gaps};
use crate::{fixture_text, parse};

#[test]
fn ffuf_gives_each_match_with_the_settings_that_follow_it() {
    let expected = json!([{
        "description": "Content [a1b21,admin] was found on the webserver shop.test.",
        "identified_at": "2026-01-01T00:00:00.000Z", "location": "https://shop.test/admin",
        "attributes": {"httpStatus": 301, "postdata": "a=\"b\"", "headers": {"Accept": "*/*"}},
    }]);
    assert_fixture_gives("ffuf-json", &expected);
}

#[test]
fn no_result_does_not_show_that_the_server_answered() {
    let gaps = |url| gaps("ffuf-json", json!({"results": [], "config": {"url": url}}).to_string()).concat();
    assert!(gaps("https://shop.test/FUZZ").starts_with("Not scanned: shop.test:443: "));
    assert!(gaps("https://FUZZ.shop.test/").starts_with("Not scanned: any target: "));
}

#[test]
fn a_keyword_is_no_secret() {
    let report = fixture_text("ffuf-json").replace(r#"a=\"b\""#, "password=FUZZ");
    assert_eq!(parse("ffuf-json", report)[0]["attributes"]["postdata"], "password=FUZZ");
}
