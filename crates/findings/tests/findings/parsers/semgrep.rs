use scanmill_findings::{Context, Severity};
use serde_json::{Value, json};

use super::{changes_between, gaps};
use crate::export::finding;
use crate::{assert_has, context, fixture_text, parse, parse_in, parser};

const SEMGREP: &str = "semgrep-json";

fn report(rule: &str, extra: &Value, errors: &Value) -> String {
    let (start, end) = (json!({"line": 4, "col": 5}), json!({"line": 4, "col": 9}));
    let result = json!({"check_id": rule, "path": "app.py", "start": start, "end": end, "extra": extra});
    json!({"results": [result], "errors": errors, "paths": {"scanned": ["app.py"]}}).to_string()
}

#[test]
fn semgrep_gives_matches_without_their_code() {
    let expected = json!([{
        "name": "rules.shell", "location": "app.py:4-5", "category": "security", "severity": "MEDIUM",
        "attributes": {"owasp_category": ["A03"], "references": [{"value": "CWE-78"}, {"type": "URL"}]},
    }, {"name": "Not scanned: broken.py"}]);
    let findings = parse("semgrep-json", fixture_text("semgrep-json"));
    assert_has(&findings, &expected);
    assert!(!findings[0].to_string().contains("run(token)"));
}

#[test]
fn a_level_gives_securecodebox_s_severity_but_a_leaked_credential_is_high() {
    for (rule, word, expected) in [
        ("a", "INFO", Severity::Informational),
        ("a", "WARNING", Severity::Medium),
        ("a", "ERROR", Severity::High),
        ("a", "LOW", Severity::Low),
        ("a", "CRITICAL", Severity::Critical),
        ("generic.secrets.gitleaks.github-pat", "INFO", Severity::High),
    ] {
        let found = finding(parse(SEMGREP, report(rule, &json!({"severity": word}), &json!([]))).remove(0));
        assert_eq!((found.severity(), found.category()), (Some(expected), "semgrep-result"), "{word}");
    }
}

#[test]
fn a_match_is_known_by_its_rule_file_and_code() {
    let before =
        report("a", &json!({"severity": "ERROR", "message": "Old", "lines": "  run(x)"}), &json!([]));
    for (from, to, expected) in [
        (r#""line":4"#, r#""line":40"#, "1 unchanged"),
        ("  run", "      run", "1 unchanged"),
        ("ERROR", "INFO", "1 unchanged"),
        ("Old", "New", "1 unchanged"),
        ("  run(x)", "requires login", "1 unchanged"),
        ("run(x)", "run(y)", "1 new, 1 fixed"),
        ("app.py", "lib.py", "1 new, 1 fixed"),
    ] {
        assert!(before.contains(from));
        assert_eq!(changes_between(SEMGREP, &before, before.replace(from, to)), expected, "{to}");
    }
}

#[test]
fn a_scan_of_nothing_an_error_and_a_file_that_was_given_up_are_gaps() {
    let nothing = include_str!("../../faults/semgrep-nothing-scanned.json");
    assert_eq!(
        gaps(SEMGREP, nothing),
        ["Not scanned: any file: Semgrep found no file that its rules apply to"]
    );
    assert_eq!(parse(SEMGREP, nothing.replace(r#""scanned": []"#, r#""scanned": ["a.py"]"#)).len(), 0);

    let errors = json!([
        {"level": "error", "type": "Rule parse error", "message": "Bad rule"},
        {"level": "warn", "type": "Timeout", "path": "big.js", "message": "Timed out\n`key = 1`"},
        {"level": "warn", "type": ["PartialParsing", []], "path": "odd.js", "message": "Syntax error"},
        {"level": "info", "type": "IncompatibleRule", "message": "Skipped a rule"},
    ]);
    let found = report("a", &json!({"severity": "ERROR"}), &errors);
    assert_eq!(gaps(SEMGREP, &found), ["Not scanned: code: Bad rule", "Not scanned: big.js: Timed out"]);
    assert_eq!(parse(SEMGREP, &found).len(), 3);
}

#[test]
fn only_the_file_that_was_given_up_has_nothing_fixed() {
    let before = report("a", &json!({"severity": "ERROR"}), &json!([]));
    let after = |path: &str| {
        json!({"results": [], "errors": [{"level": "warn", "type": "Timeout", "path": path}]}).to_string()
    };
    assert_eq!(changes_between(SEMGREP, &before, after("app.py")), "1 unchecked");
    assert_eq!(changes_between(SEMGREP, &before, after("other.py")), "1 fixed");
}

#[test]
fn a_nosemgrep_comment_suppresses_a_match_which_keeps_its_facts() {
    let extra = json!({"severity": "ERROR", "is_ignored": true, "message": "Avoid it.\nMore."});
    let found = finding(parse(SEMGREP, report("no-eval", &extra, &json!([]))).remove(0));
    let facts = found.facts();
    assert!(found.is_suppressed());
    assert_eq!(
        (facts.rule.as_deref(), &*facts.title, &*facts.place()),
        (Some("no-eval"), "Avoid it.", "app.py:4")
    );
}

#[test]
fn a_file_is_named_from_the_folder_that_was_scanned() {
    let report =
        report("a", &json!({"severity": "ERROR"}), &json!([])).replace("app.py", "/code/shop/src/app.py");
    let context =
        Context { parameters: vec!["--config".into(), "/rules".into(), "/code/shop/".into()], ..context() };
    let found = finding(parse_in(&context, parser(SEMGREP), report.as_bytes()).unwrap().remove(0));
    assert_eq!(
        (found.location(), &*found.facts().place()),
        (Some("/code/shop/src/app.py:4-4"), "src/app.py:4")
    );
}

#[test]
fn a_secret_that_a_message_quotes_is_masked() {
    let (token, link) = ("made-up-0123456789-abcdef", "https://docs.test/rules/2026/keys");
    for (rule, lines, quoted, expected) in [
        ("hardcoded-password", r#"password = "sesame""#, "sesame", "REDACTED"),
        ("hardcoded-token", "requires login", token, "REDACTED"),
        ("weak-cipher", "requires login", token, token),
    ] {
        let extra =
            json!({"severity": "ERROR", "lines": lines, "message": format!("Has '{quoted}'. See {link}")});
        let findings = parse(SEMGREP, report(rule, &extra, &json!([])));
        assert_eq!(findings[0]["description"], format!("Has '{expected}'. See {link}"));
    }
}
