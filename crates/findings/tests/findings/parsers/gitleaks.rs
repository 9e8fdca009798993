use serde_json::{Value, json};

use super::{assert_fixture_gives, changes, gaps};
use crate::{assert_has, parse};

const GITLEAKS: &str = "gitleaks-json";
const TOKEN: &str = "made-up-token-aB3dE5gH7jK9mN1pQ2sT4v";

/// One leak for each of these changes to a usual one.
fn leaks(changes: &[Value]) -> Vec<Value> {
    let usual = json!({"RuleID": "token", "File": "app.py", "StartLine": 2, "Secret": TOKEN, "Commit": "c1"});
    let leak = |change: &Value| {
        usual
            .as_object()
            .into_iter()
            .chain(change.as_object())
            .flatten()
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect::<Value>()
    };
    parse(GITLEAKS, changes.iter().map(leak).collect::<Value>().to_string())
}

#[test]
fn gitleaks_takes_severity_from_tags_in_both_of_its_formats() {
    let expected = json!([
        {"name": "api-key", "severity": "HIGH", "attributes": {"commit": "abc123", "author": "Zoë", "line_number": 7}},
        {"name": "Password", "severity": "MEDIUM", "attributes": {"tags": ["key", "generic"], "file": "old.py"}},
    ]);
    assert_fixture_gives("gitleaks-json", &expected);
}

#[test]
fn a_leak_is_medium_unless_its_rule_is_tagged_high_or_low() {
    let tagged = [json!([]), json!(["LOW"]), json!(["LOW", "HIGH"])].map(|tags| json!({"Tags": tags}));
    assert_has(&leaks(&tagged), &["MEDIUM", "LOW", "HIGH"].map(|it| json!({"severity": it})).into());
}

#[test]
fn a_leak_is_known_by_its_secret_in_whichever_line_or_commit() {
    let before = leaks(&[json!({})]);
    for (after, expected) in [
        (vec![json!({"StartLine": 3, "Commit": "c2", "Description": "New"})], "1 unchanged"),
        (vec![json!({}), json!({"Commit": "c2"})], "2 unchanged"),
        (vec![json!({"Secret": TOKEN.replace("4v", "4w")})], "1 new, 1 fixed"),
        (vec![json!({"File": "lib.py"})], "1 new, 1 fixed"),
    ] {
        assert_eq!(changes(&before, &leaks(&after)), expected, "{after:?}");
    }
}

#[test]
fn a_redacted_leak_is_known_by_its_commit_and_entropy_and_pairs_with_one_that_has_neither() {
    let redacted = |commit: &str, entropy: Option<f32>| {
        leaks(&[json!({"Secret": "REDACTED", "Commit": commit, "Entropy": entropy})])
    };
    assert_eq!(changes(&redacted("c1", Some(4.5)), &redacted("c1", Some(4.5))), "1 unchanged");
    assert_eq!(changes(&redacted("c1", Some(4.5)), &redacted("c1", Some(4.7))), "1 new, 1 fixed");
    assert_eq!(changes(&redacted("c1", None), &redacted("c2", None)), "1 new, 1 fixed");
    assert_eq!(changes(&redacted("c1", None), &leaks(&[json!({})])), "1 unchanged");
    assert_eq!(changes(&leaks(&[json!({})]), &redacted("c1", None)), "1 unchanged");
}

#[test]
fn a_fingerprint_fits_many_guesses_of_a_weak_password() {
    let print = |secret: String| leaks(&[json!({"Secret": secret})]).remove(0)["fingerprint"].take();
    let real = print("summer2026".into());
    let fitting = (0..2000).filter(|year| print(format!("winter{year:04}")) == real).count();
    assert!(fitting >= 3, "{fitting}");
}

#[test]
fn what_the_shipped_scan_type_says_was_skipped_is_a_gap() {
    let report = r#"[{"RuleID": "not-scanned", "Description": "scanned ~0 bytes", "File": "", "Tags": []}]"#;
    assert_eq!(gaps(GITLEAKS, report), ["Not scanned: code: scanned ~0 bytes"]);
}
