//! Where each part of a Job's placement came from.

use std::fmt;

use scanmill_api::ScanSpec;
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
pub fn origins(actual: &Placement, scan: &ScanSpec, definition: &str) -> Vec<Origin> {
    let own = Placement::default().under(scan);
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
            json!(actual.tolerations),
            scan.tolerations.as_ref().map(|_| json!(own.tolerations)),
        ),
    ];
    selectors.chain(lists).flatten().collect()
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Null => write!(f, "{}, from {}: none", self.field, self.from),
            value => write!(f, "{}, from {}: {value}", self.field, self.from),
        }
    }
}
