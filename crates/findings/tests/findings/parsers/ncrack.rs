use serde_json::json;

use super::assert_fixture_gives;

#[test]
fn ncrack_gives_every_pair_of_credentials() {
    let expected = json!([
        {"location": "ssh://192.0.2.2:22", "severity": "HIGH", "attributes": {"username": "root", "password": "s&same"}},
        {"attributes": {"username": "guest", "password": "", "port": "22"}},
    ]);
    assert_fixture_gives("ncrack-xml", &expected);
}
