//! A rule's `override`: fields to merge into a finding, checked against the findings format.

use jiff::Timestamp;
use scanmill_findings::Severity;
use serde_json::{Map, Value};

/// Well inside what a reader of findings accepts.
pub(super) const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Change(Value);

impl Change {
    /// The error says which field would break the format, and what it must be.
    pub fn new(mut fields: Map<String, Value>) -> Result<Self, String> {
        for (field, value) in &fields {
            if let Some(expected) = unmet_expectation(field, value) {
                return Err(format!("sets {field} to {value}, but it must be {expected}"));
            }
        }
        if let Some(severity) = fields.get("severity").and_then(Value::as_str).and_then(Severity::named) {
            fields["severity"] = severity.stored().into();
            fields.extend(
                (severity == Severity::Critical).then(|| (Severity::CRITICAL_MARK.into(), true.into())),
            );
        }
        Ok(Self(fields.into()))
    }

    /// Says whether the finding changed.
    pub fn apply(&self, finding: &mut Value) -> bool {
        merge(finding, &self.0)
    }
}

fn unmet_expectation(field: &str, value: &Value) -> Option<&'static str> {
    let is_time = |value: &Value| value.as_str().is_some_and(|time| time.parse::<Timestamp>().is_ok());
    let is_reference = |reference: &Value| reference["type"].is_string() && reference["value"].is_string();
    let is_scan_field = |(name, value): (&String, &Value)| match name.as_str() {
        "created_at" => is_time(value),
        "name" | "namespace" | "scan_type" => value.is_string(),
        _ => true,
    };
    let (is_met, expected) = match field {
        "severity" => (
            value.as_str().and_then(Severity::named).is_some(),
            "INFORMATIONAL, LOW, MEDIUM, HIGH or CRITICAL",
        ),
        Severity::CRITICAL_MARK => (value.is_boolean(), "true or false"),
        "name" | "category" | "fingerprint" => (value.is_string(), "a string"),
        "description" | "mitigation" | "location" => {
            (value.is_string() || value.is_null(), "a string or null")
        }
        "attributes" => (value.is_object(), "an object"),
        "references" => (
            value.is_null() || value.as_array().is_some_and(|all| all.iter().all(is_reference)),
            "a list of objects with a type and a value",
        ),
        "parsed_at" => (is_time(value), "an RFC 3339 time"),
        "identified_at" => (is_time(value) || value.is_null(), "an RFC 3339 time or null"),
        "scan" => (value.as_object().is_some_and(|scan| scan.iter().all(is_scan_field)), "a Scan's details"),
        "id" => (false, "unique to each finding"),
        _ => return None,
    };
    (!is_met).then_some(expected)
}

/// Objects merge by key and lists by position, as in the stock hook. Anything else is replaced.
fn merge(target: &mut Value, change: &Value) -> bool {
    let mut changed = false;
    match (target, change) {
        (Value::Object(target), Value::Object(fields)) => {
            for (name, value) in fields {
                changed |= match target.get_mut(name) {
                    Some(field) => merge(field, value),
                    None => target.insert(name.clone(), value.clone()).is_none(),
                };
            }
        }
        (Value::Array(target), Value::Array(items)) => {
            for (item, value) in target.iter_mut().zip(items) {
                changed |= merge(item, value);
            }
            changed |= items.len() > target.len();
            target.extend(items.iter().skip(target.len()).cloned());
        }
        (target, _) if target != change => {
            target.clone_from(change);
            changed = true;
        }
        _ => {}
    }
    changed
}
