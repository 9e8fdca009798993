use serde_json::json;

use super::assert_fixture_gives;

#[test]
fn ffuf_gives_each_match_with_the_settings_that_follow_it() {
    let expected = json!([{
        "description": "Content [a1b21,admin] was found on the webserver shop.test.",
        "identified_at": "2026-01-01T00:00:00.000Z", "location": "https://shop.test/admin",
        "attributes": {"httpStatus": 301, "postdata": "a=\"b\"", "headers": {"Accept": "*/*"}},
    }]);
    assert_fixture_gives("ffuf-json", &expected);
}
