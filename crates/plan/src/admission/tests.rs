use scanmill_api::{ScanSpec, TolerationPolicySpec};
use serde_json::json;

use super::*;
use crate::job::Placement;

fn from<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn only(policy: &TolerationPolicySpec) -> Policies<'_> {
    Policies::selecting(&[].into(), [("only", policy)])
}

fn scan(tolerations: &Value) -> Value {
    json!({"spec": {"tolerations": tolerations}})
}

fn review(scan: &Value, old: Option<&Value>, policies: &Policies) -> Vec<String> {
    Check::of("Scan").unwrap().review(scan, old, policies).into_iter().map(|fault| fault.field).collect()
}

/// The scheduler's own rule, for a taint given as key, value and effect.
fn tolerates(toleration: &Value, [key, value, effect]: [&str; 3]) -> bool {
    let field = |name| toleration[name].as_str().unwrap_or_default();
    ["", effect].contains(&field("effect"))
        && ["", key].contains(&field("key"))
        && (field("operator") == "Exists" || field("value") == value)
}

#[test]
fn a_toleration_is_allowed_exactly_if_one_entry_permits_every_taint_that_it_tolerates() {
    let default = json!({"key": "c", "value": "x", "effect": "NoSchedule"});
    let policy =
        from(json!({"allowlist": [{"key": "a"}, {"key": "b", "value": "x"}], "defaults": [default]}));
    let permits =
        |taint: [&str; 3]| taint[0] == "a" || taint[..2] == ["b", "x"] || tolerates(&default, taint);
    let triples = |keys: [&'static str; 4], effects: [&'static str; 2]| {
        let pairs = keys.into_iter().flat_map(|key| ["", "x", "y"].map(|value| (key, value)));
        pairs.flat_map(move |(key, value)| effects.map(|effect| [key, value, effect]))
    };
    for [key, value, effect] in triples(["", "a", "b", "c"], ["", "NoSchedule"]) {
        for operator in ["", "Equal", "Exists"] {
            let toleration = json!({"key": key, "operator": operator, "value": value, "effect": effect});
            let taints = triples(["a", "b", "c", "d"], ["NoSchedule", "NoExecute"]);
            let is_safe = taints.filter(|&taint| tolerates(&toleration, taint)).all(permits);
            let faults = review(&scan(&json!([toleration])), None, &only(&policy));
            assert_eq!(faults.is_empty(), is_safe, "{toleration}");
        }
    }
}

#[test]
fn a_policy_with_a_broken_selector_restricts_everywhere_and_grants_nothing() {
    let selector = json!({"matchExpressions": [{"key": "team", "operator": "Near"}]});
    let policy = from(json!({"namespaceSelector": selector, "allowlist": [{"key": "a"}]}));
    assert_eq!(review(&scan(&json!([{"key": "a"}])), None, &only(&policy)), ["spec.tolerations[0]"]);
}

#[test]
fn an_update_answers_only_for_what_it_adds() {
    let (policy, old) = (from(json!({})), scan(&json!([{"key": "a"}, {"key": "b"}])));
    let mut new = scan(&json!([{"key": "b"}, {"key": "a", "effect": "NoExecute"}]));
    new["spec"]["defaultTolerations"] = json!([{"key": "a"}]);
    let faults = review(&new, Some(&old), &only(&policy));
    assert_eq!(faults, ["spec.tolerations[1]", "spec.defaultTolerations[0]"]);
    assert_eq!(review(&new, Some(&old), &Policies::default()), [""; 0]);
}

#[test]
fn a_pod_gains_the_defaults_for_the_keys_that_neither_its_scan_nor_its_definition_gives() {
    let (own_a, default_a, default_b) =
        (json!({"key": "a", "value": "own"}), json!({"key": "a"}), json!({"key": "b"}));
    let policy = from(json!({"defaults": [default_a, default_b, default_b]}));
    for (given, expected) in [
        (json!(null), json!([own_a, default_b])),
        (json!([]), json!([default_a, default_b])),
        (json!([{"key": "b", "value": "own"}]), json!([{"key": "b", "value": "own"}, default_a])),
    ] {
        let default_tolerations = Some(defaults_for(&scan(&given), &only(&policy)));
        let spec = ScanSpec { tolerations: from(given), default_tolerations, ..ScanSpec::default() };
        let definition = Placement { tolerations: from(json!([own_a])), ..Placement::default() };
        assert_eq!(json!(definition.under(&spec).tolerations), expected);
    }
}
