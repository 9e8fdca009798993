use serde_json::json;

use super::{assert_fixture_gives, changes_between};
use crate::{fixture_text, parse};

#[test]
fn kube_hunter_places_what_it_finds_in_its_own_pod_on_the_node() {
    let expected = json!([
        {"name": "Secrets are readable", "location": "tcp://192.0.2.1", "severity": "LOW"},
        {"location": "tcp://192.0.2.1:10250", "severity": "HIGH", "attributes": {"scanner_severity": "critical"},
         "reference": {"id": "KHV036", "source": "https://aquasecurity.github.io/kube-hunter/kb/KHV036"},
         "references": [{"value": "https://docs.test/khv036"}]},
    ]);
    assert_fixture_gives("kube-hunter-json", &expected);
}

#[test]
fn without_a_master_node_the_pod_s_name_stays_but_is_no_part_of_the_identity() {
    let report = fixture_text("kube-hunter-json").replace("Node/Master", "Other");
    assert_eq!(parse("kube-hunter-json", &report)[0]["location"], "tcp://Local to Pod (scan-x7k2p)");
    assert_eq!(changes_between("kube-hunter-json", &report, report.replace("x7k2p", "q9w3z")), "2 unchanged");
}
