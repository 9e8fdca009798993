//! The identity of a finding from a parser that is not known here.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Key, hash};
use crate::Finding;

/// Attributes in which parsers commonly record the run and not the weakness.
const VOLATILE_ATTRIBUTES: [&str; 9] = [
    "curl_command",
    "downloadLink",
    "duration",
    "ip_address",
    "ip_addresses",
    "last_activity_at",
    "request",
    "response",
    "timestamp",
];

/// Its own fingerprint, or else a hash of its name, category, location, description and attributes.
pub(super) fn key(finding: &Finding) -> Key {
    if let Some(own) = finding.text("fingerprint").filter(|own| !own.is_empty()) {
        // One of ours, whose finding a hook has changed, is still the key that it was.
        return uuid::Uuid::try_parse(own).map_or_else(|_| hash(own.as_bytes()), uuid::Uuid::into_bytes);
    }
    let attributes = finding.get("attributes").and_then(Value::as_object).into_iter().flatten();
    let lasting = sorted(attributes.filter(|(name, _)| !VOLATILE_ATTRIBUTES.contains(&name.as_str())));
    let identity = (finding.name(), finding.category(), finding.location(), finding.description(), lasting);
    // Strings and JSON values always serialize.
    hash(&serde_json::to_vec(&identity).unwrap_or_default())
}

/// Serializes alike whatever the order of an object's fields, and whether a field is null or absent.
struct Canonical<'a>(&'a Value);

impl Serialize for Canonical<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(fields) => serializer.collect_map(sorted(fields.iter())),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Canonical)),
            scalar => scalar.serialize(serializer),
        }
    }
}

fn sorted<'a>(fields: impl Iterator<Item = (&'a String, &'a Value)>) -> Vec<(&'a String, Canonical<'a>)> {
    let mut fields: Vec<_> =
        fields.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, Canonical(value))).collect();
    fields.sort_unstable_by_key(|(name, _)| *name);
    fields
}
