use serde_json::json;

use super::assert_refused;
use crate::{assert_has, fixture_text, parse};

#[test]
fn semgrep_gives_matches_without_their_code() {
    let expected = json!([{
        "name": "rules.shell", "location": "app.py:4-5", "category": "security", "severity": "MEDIUM",
        "attributes": {"owasp_category": ["A03"], "references": [{"value": "CWE-78"}, {"type": "URL"}]},
    }]);
    let findings = parse("semgrep-json", fixture_text("semgrep-json"));
    assert_has(&findings, &expected);
    assert!(!findings[0].to_string().contains("run(token)"));
}

#[test]
fn a_report_that_cannot_be_trusted_is_refused() {
    assert_refused(
        "semgrep-json",
        r#"{"results":[],"errors":[{"level":"error","message":"bad rule"}]}"#,
        "bad rule",
    );
}
