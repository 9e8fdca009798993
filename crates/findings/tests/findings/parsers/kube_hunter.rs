use serde_json::json;

use super::assert_fixture_gives;

#[test]
fn kube_hunter_places_what_it_finds_in_its_own_pod_on_the_node() {
    let expected = json!([
        {"name": "Secrets are readable", "location": "tcp://192.0.2.1", "severity": "LOW"},
        {"location": "tcp://192.0.2.1:10250", "severity": "HIGH", "attributes": {"scanner_severity": "critical"},
         "reference": {"id": "KHV036", "source": "https://docs.test/khv036"}},
    ]);
    assert_fixture_gives("kube-hunter-json", &expected);
}
