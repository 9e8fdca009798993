use scanmill_api::TransformHook::{FindingPostProcessing, UpdateField};
use scanmill_steps::{Allowance, Rewritten, SetupError, Transform};
use serde_json::{Value, json};

use crate::{findings, settings};

fn update(name: &str, value: &str) -> Result<Transform, SetupError> {
    Transform::new(UpdateField, &settings(&[("ATTRIBUTE_NAME", name), ("ATTRIBUTE_VALUE", value)]))
}

fn post_process(rules: &Value) -> Result<Transform, SetupError> {
    Transform::new(FindingPostProcessing, &settings(&[("RULES", &rules.to_string())]))
}

fn rule(pattern: &Value, change: &Value) -> Value {
    json!({"matches": {"anyOf": [pattern]}, "override": change})
}

fn run(transform: &Transform, findings: &Value) -> (Value, Rewritten) {
    let mut output = Vec::new();
    let outcome = transform
        .run(findings.to_string().as_bytes(), &mut output, &Allowance::unlimited().start())
        .expect("valid findings");
    (serde_json::from_slice(&output).expect("valid output"), outcome)
}

#[test]
fn update_field_sets_every_finding_and_a_second_run_changes_nothing() {
    let transform = update("category", "mine").unwrap();
    let (output, outcome) = run(&transform, &findings());
    assert!(outcome.changed);
    assert_eq!(outcome.summary.categories, [("mine".to_owned(), 3)].into());
    let (again, outcome) = run(&transform, &output);
    assert_eq!((again, outcome.changed), (output, false));
}

#[test]
fn a_dotted_name_reaches_into_objects_and_makes_the_missing_ones() {
    let (output, _) = run(&update("attributes.owner.team", "").unwrap(), &findings());
    assert_eq!(output[0]["attributes"], json!({"port": 23, "state": "open", "owner": {"team": ""}}));
    assert_eq!(output[2]["attributes"], json!({"owner": {"team": ""}}));
}

#[test]
fn a_rule_changes_only_the_findings_it_matches_and_only_the_fields_it_names() {
    let change = json!({"severity": "high", "description": "Telnet", "attributes": {"banned": true}});
    let rules = json!([rule(&json!({"attributes": {"port": 23}}), &change)]);
    let (output, outcome) = run(&post_process(&rules).unwrap(), &findings());

    let mut expected = findings();
    expected[0]["severity"] = "HIGH".into();
    expected[0]["description"] = "Telnet".into();
    expected[0]["attributes"]["banned"] = true.into();
    assert_eq!(output, expected);
    assert_eq!(outcome.summary.severities.to_string(), "1 high, 1 low, 1 informational");
}

#[test]
fn later_rules_see_earlier_changes() {
    let rules = json!([
        rule(&json!({"severity": "low"}), &json!({"severity": "Medium"})),
        rule(&json!({"severity": "MEDIUM"}), &json!({"severity": "HIGH"})),
    ]);
    let chain = post_process(&rules).unwrap();
    assert_eq!(run(&chain, &findings()).1.summary.severities[scanmill_findings::Severity::High], 2);
}

#[test]
fn lists_merge_by_position() {
    let transform = post_process(&json!([rule(&json!({}), &json!({"tags": ["x", "y"]}))])).unwrap();
    let (output, _) = run(&transform, &json!([{"tags": ["a", "b", "c"]}, {"tags": ["a"]}, {"tags": null}]));
    assert_eq!(output, json!([{"tags": ["x", "y", "c"]}, {"tags": ["x", "y"]}, {"tags": ["x", "y"]}]));
}

#[test]
fn without_rules_nothing_changes() {
    for rules in [json!([]), json!(null)] {
        let transform = post_process(&rules).unwrap();
        let (output, outcome) = run(&transform, &findings());
        assert!(transform.is_empty() && !outcome.changed);
        assert_eq!(output, findings());
    }
}

#[test]
fn a_change_that_would_break_the_format_is_refused_with_its_cause() {
    let second = |change| post_process(&json!([rule(&json!({}), &json!({})), rule(&json!({}), &change)]));
    for (outcome, expected) in [
        (update("severity", "urgent"), r#"sets severity to "urgent", but it must be INFORMATIONAL, LOW"#),
        (update("attributes", "x"), "it must be an object"),
        (update("name.first", "x"), "it must be a string"),
        (update("id", "x"), "unique to each finding"),
        (update("attributes..x", "x"), "ATTRIBUTE_NAME is not a path"),
        (second(json!({"category": null})), "rule 2 of RULES sets category to null"),
        (second(json!({"references": ["CVE-1"]})), "a type and a value"),
        (second(json!({"scan": {"created_at": "today"}})), "sets scan"),
        (post_process(&json!([{"matches": {"anyof": []}, "override": {}}])), "unknown field `anyof`"),
        (post_process(&json!([{"matches": {"anyOf": []}}])), "missing field `override`"),
        (Transform::new(UpdateField, &settings(&[("ATTRIBUTE_NAME", "x")])), "ATTRIBUTE_VALUE is not set"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_cut_off_file_is_an_error_and_leaves_no_valid_output() {
    let mut output = Vec::new();
    let error = update("category", "x").unwrap().run(
        &br#"[{"name":"a"},{"na"#[..],
        &mut output,
        &Allowance::unlimited().start(),
    );
    assert!(error.unwrap_err().to_string().contains("ends early"));
    assert!(serde_json::from_slice::<Value>(&output).is_err());
}

#[test]
fn a_rule_can_set_and_match_critical_which_is_stored_as_high() {
    let rules = json!([
        rule(&json!({"attributes": {"port": 23}}), &json!({"severity": "critical"})),
        rule(&json!({"severity": "Critical"}), &json!({"description": "worst"})),
        rule(&json!({"severity": "high"}), &json!({"mitigation": "soon"})),
    ]);
    let (output, outcome) = run(&post_process(&rules).unwrap(), &findings());
    assert_eq!(
        ["severity", "description", "mitigation"].map(|field| &output[0][field]),
        ["HIGH", "worst", "soon"]
    );
    assert_eq!(outcome.summary.severities.to_string(), "1 critical, 1 low, 1 informational");
}

#[test]
fn a_gap_stays_one_whatever_its_category_becomes() {
    let gap = scanmill_findings::not_scanned(&scanmill_findings::Context::default(), "no route").unwrap();
    let (_, outcome) = run(&update("category", "mine").unwrap(), &json!([gap]));
    assert!(outcome.summary.incomplete().is_some_and(|gap| gap.ends_with("no route")));
}
