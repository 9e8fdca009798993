use serde_json::json;

use super::assert_fixture_gives;

#[test]
fn an_sbom_gives_its_link_and_its_vulnerabilities() {
    let expected = json!([
        {"name": "SBOM for example.com", "attributes": {"downloadLink": "https://storage.example/raw"}},
        {"name": "CVE-2026-1", "severity": "HIGH", "mitigation": "Upgrade."},
    ]);
    assert_fixture_gives("sbom-cyclonedx", &expected);
}
