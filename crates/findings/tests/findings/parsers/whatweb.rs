use serde_json::json;

use super::assert_fixture_gives;

#[test]
fn whatweb_gives_an_attribute_for_each_plugin() {
    let attributes = json!({
        "HTML5": true, "nginx": "", "Cookies": "a,b", "country": "RESERVED/ZZ", "ip_addresses": ["192.0.2.1"],
        "requestConfig": "WhatWeb/0.6", "versions": {"nginx": ["1.27"]},
    });
    assert_fixture_gives("whatweb-json", &json!([{"description": "Shop", "attributes": attributes}]));
}
