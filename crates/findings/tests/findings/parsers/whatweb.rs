use serde_json::json;

use super::assert_fixture_gives;
use crate::{assert_has, parse};

#[test]
fn whatweb_gives_an_attribute_for_each_plugin() {
    let attributes = json!({
        "HTML5": true, "nginx": "", "Cookies": "a", "strings": {"Cookies": ["a", "b"]}, "country": "RESERVED/ZZ", "ip_addresses": ["192.0.2.1"],
        "requestConfig": "WhatWeb/0.6", "versions": {"nginx": ["1.27"]},
    });
    assert_fixture_gives("whatweb-json", &json!([{"description": "Shop", "attributes": attributes}]));
}

#[test]
fn a_plugin_s_first_module_follows_its_first_string() {
    let plugins =
        json!({"Login": {"string": ["shop"], "module": ["Basic", "Digest"]}, "PHP": {"module": ["gd"]}});
    let report = json!([{"target": "https://shop.test", "plugins": plugins}]).to_string();
    assert_has(
        &parse("whatweb-json", report),
        &json!([{"attributes": {"Login": "shop/Basic", "PHP": "/gd"}}]),
    );
}
