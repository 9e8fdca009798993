use serde_json::json;

use super::assert_fixture_gives;

#[test]
fn a_screenshot_gives_its_link() {
    let attributes = json!({"downloadLink": "https://storage.example/raw"});
    let expected =
        json!([{"name": "Screenshot for example.com", "location": "example.com", "attributes": attributes}]);
    assert_fixture_gives("screenshot-png", &expected);
}
