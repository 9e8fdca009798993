//! Where each part of a Job's placement came from.

use std::fmt;

use k8s_openapi::api::core::v1::Toleration;
use kube::ResourceExt;
use scanmill_api::{ScanSpec, TolerationPolicy};
use scanmill_plan::job::Placement;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug, Serialize)]
pub struct Origin {
    field: String,
    /// Null where the Scan removed the definition's.
    value: Value,
    from: String,
}

/// `actual` is what the Job has, so this holds even if the definition has changed since.
pub fn origins(
    actual: &Placement,
    scan: &ScanSpec,
    definition: &str,
    policies: &[TolerationPolicy],
) -> Vec<Origin> {
    let own = Placement::default().under(&ScanSpec { default_tolerations: None, ..scan.clone() });
    let is_default =
        |it: &&Toleration| scan.default_tolerations.iter().flatten().any(|default| default == *it);
    let (defaults, given): (Vec<_>, Vec<_>) = actual.tolerations.iter().flatten().partition(is_default);
    let origin = |field: String, value: Value, set_by_scan: Option<Value>| {
        let from = match set_by_scan {
            None if value.is_null() => return None,
            None => definition,
            Some(own) if own == value => "the Scan",
            Some(_) => "admission, or the Scan before it was edited",
        };
        Some(Origin { field, value, from: from.into() })
    };
    let selectors = actual.node_selector.iter().flatten().map(|(key, value)| {
        let own = own.node_selector.as_ref().and_then(|selector| selector.get(key));
        origin(format!("nodeSelector {key}"), json!(value), own.map(|own| json!(own)))
    });
    let lists = [
        origin(
            "affinity".into(),
            json!(actual.affinity),
            scan.affinity.as_ref().map(|_| json!(own.affinity)),
        ),
        origin(
            "tolerations".into(),
            json!(Some(given).filter(|given| !given.is_empty())),
            scan.tolerations.as_ref().map(|_| json!(own.tolerations)),
        ),
    ];
    let defaults = defaults.into_iter().map(|default| Origin {
        field: "toleration".into(),
        value: json!(default),
        from: source_of(default, policies),
    });
    selectors.chain(lists).flatten().chain(defaults).collect()
}

/// A Scan does not record which policy it was, and its user may not be allowed to list them.
fn source_of(default: &Toleration, policies: &[TolerationPolicy]) -> String {
    let names: Vec<_> =
        policies.iter().filter(|it| it.spec.defaults.contains(default)).map(ResourceExt::name_any).collect();
    if names.is_empty() {
        "a TolerationPolicy's defaults".into()
    } else {
        format!("TolerationPolicy {}", names.join(" or "))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Null => write!(f, "{}, from {}: none", self.field, self.from),
            value => write!(f, "{}, from {}: {value}", self.field, self.from),
        }
    }
}
