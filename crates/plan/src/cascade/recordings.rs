//! Compares with recorded calls of secureCodeBox's cascade hook, which SCANMILL_REFERENCE names.

use std::{env, fs, path::Path};

use scanmill_api::ScopeLimiter;
use serde::de::DeserializeOwned;

use super::*;

/// The line of `scope.jsonl` on which an IPv4 address passes a scope that has only an IPv6 CIDR.
const UNCOVERED_FAMILY: usize = 38;

fn recordings(file: &str) -> Vec<(usize, Value)> {
    let folder = env::var_os("SCANMILL_REFERENCE").expect("SCANMILL_REFERENCE is set");
    let text = fs::read_to_string(Path::new(&folder).join("cascades").join(file)).unwrap();
    (1..).zip(text.lines().map(|line| serde_json::from_str(line).unwrap())).collect()
}

fn read<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

/// Leaves out what differs in form only: names, our own annotations, and empty against absent lists.
fn comparable(mut scan: Scan) -> Value {
    scan.annotations_mut().retain(|key, _| !key.starts_with("scanmill.dev/"));
    let mut spec = json!(scan.spec);
    if let Some(selector) = spec.get_mut("hookSelector").and_then(Value::as_object_mut) {
        selector.retain(|_, value| *value != json!({}));
    }
    let may_be_empty = ["env", "volumes", "volumeMounts", "initContainers", "hookSelector"];
    let is_empty = |value: &Value| *value == json!([]) || *value == json!({});
    spec.as_object_mut()
        .unwrap()
        .retain(|key, value| !(may_be_empty.contains(&key.as_str()) && is_empty(value)));
    json!([scan.labels(), scan.annotations(), scan.owner_references(), spec])
}

#[test]
#[ignore = "needs SCANMILL_REFERENCE"]
fn children_are_as_recorded() {
    for (line, mut call) in recordings("children.jsonl") {
        call["parent"]["metadata"]["uid"] = "uid".into();
        let aliases: StringMap = read(&call["parseDefinition"]["spec"]["scopeLimiterAliases"]);
        let mut cascade = Cascade::new(&read(&call["parent"]), &read::<Vec<_>>(&call["rules"]), &aliases);
        call["findings"].as_array().unwrap().iter().for_each(|finding| cascade.offer(finding));
        let tests::Outcome { children, problems } = tests::finish(cascade);

        let mut expected: Vec<Scan> = call.get("expected").map(read).unwrap_or_default();
        for child in &mut expected {
            child.owner_references_mut()[0].uid = "uid".into();
        }
        let [children, expected] =
            [children, expected].map(|scans| scans.into_iter().map(comparable).collect::<Value>());
        assert_eq!(children, expected, "line {line}");
        let has_error = problems.iter().any(|problem| problem.reason != Reason::OutOfScope);
        assert_eq!(has_error, call.get("error").is_some(), "line {line}: {problems:?}");
    }
}

#[test]
#[ignore = "needs SCANMILL_REFERENCE"]
fn scope_decisions_are_as_recorded() {
    for (line, call) in recordings("scope.jsonl") {
        let decide = || -> Result<(), Box<dyn std::error::Error>> {
            let limiter: ScopeLimiter = serde_json::from_value(call["scopeLimiter"].clone())?;
            Ok(Scope::new(&limiter, &read(&call["annotations"]), &read(&call["aliases"]))?
                .admit(&[&call["finding"]])?)
        };
        let decision = match decide() {
            Ok(()) => Some(true),
            Err(error) => error.to_string().ends_with("out of scope").then_some(false),
        };
        let expected = if line == UNCOVERED_FAMILY { Some(false) } else { call["expected"].as_bool() };
        assert_eq!(decision, expected, "line {line}");
    }
}
