use serde_json::json;

use super::assert_fixture_gives;

#[test]
fn subfinder_gives_each_subdomain() {
    let expected = json!([
        {"name": "www.shop.test", "attributes": {"domain": "shop.test", "ip_addresses": ["192.0.2.1"]}},
        {"name": "mail.shop.test", "attributes": {"ip_address": null, "source": "crtsh,anubis"}},
    ]);
    assert_fixture_gives("subfinder-json", &expected);
}
