use scanmill_findings::Finding;
use serde_json::{Value, json};

use super::{assert_fixture_gives, assert_refused, changes_between, gaps};
use crate::{fixture_text, parse};

const KUBE_BENCH: &str = "kube-bench-json";

#[test]
fn checks_that_fail_or_warn_are_findings_without_what_they_read() {
    let expected = json!([
        {"name": "Anonymous requests are off", "severity": "HIGH", "attributes": {"benchmark": "cis-1.9"}},
        {"severity": "MEDIUM", "attributes": {"scanner_severity": "WARN", "scored": false}},
        {"severity": "LOW", "attributes": {"rule_id": "4.2.4"}},
    ]);
    assert_fixture_gives(KUBE_BENCH, &expected);
    assert!(!Value::from(parse(KUBE_BENCH, fixture_text(KUBE_BENCH))).to_string().contains("hunter2"));
}

#[test]
fn facts_name_the_check_the_kind_of_node_and_the_remedy() {
    let finding: Finding =
        serde_json::from_value(parse(KUBE_BENCH, fixture_text(KUBE_BENCH)).remove(0)).unwrap();
    let facts = finding.facts();
    assert_eq!(
        [facts.rule.as_deref().unwrap(), &facts.place(), &facts.fix().unwrap()],
        ["4.2.1", "node", "Turn them off."]
    );
}

#[test]
fn benchmarks_may_be_wrapped_listed_or_written_in_a_row() {
    let report = fixture_text(KUBE_BENCH);
    let listed = serde_json::from_str::<Value>(&report).unwrap()["Controls"].take();
    let node = listed[0].to_string();
    let in_a_row = format!("{node}\n{}", node.replace(r#""node""#, r#""master""#));
    assert_eq!(changes_between(KUBE_BENCH, &report, listed.to_string()), "3 unchanged");
    assert_eq!(changes_between(KUBE_BENCH, &report, in_a_row), "3 new, 3 unchanged");
}

#[test]
fn a_check_that_could_not_run_is_also_a_gap() {
    let report = fixture_text(KUBE_BENCH).replace("Test marked as a manual test", "failed to run: ps");
    assert_eq!(gaps(KUBE_BENCH, &report), ["Not scanned: check 4.2.4: failed to run: ps"]);
    assert_eq!(parse(KUBE_BENCH, report).len(), 4);
}

#[test]
fn a_run_of_no_check_is_a_gap() {
    let skipped =
        ["FAIL", "PASS", "WARN"].iter().fold(fixture_text(KUBE_BENCH), |it, word| it.replace(word, "INFO"));
    for report in ["[]", r#"{"Controls":null}"#, r#"{"node_type":"node","tests":null}"#, &skipped] {
        assert_eq!(gaps(KUBE_BENCH, report), ["Not scanned: the node: kube-bench ran no check."], "{report}");
    }
}

#[test]
fn an_unknown_status_is_refused() {
    assert_refused(KUBE_BENCH, fixture_text(KUBE_BENCH).replace("PASS", "MAYBE"), "unknown variant");
}
