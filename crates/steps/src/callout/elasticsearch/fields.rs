//! An index gives each field one type, and refuses a document that has another.

use scanmill_findings::Finding;
use serde_json::Value;

/// Text in some scanners' findings, and a number or an object in others'.
const SOMETIMES_TEXT: [&str; 3] = ["line", "references", "scripts"];

/// Lets the findings of all built-in parsers share an index.
pub(super) fn avoid_type_conflicts(finding: &mut Finding) {
    let Some(Value::Object(attributes)) = finding.get_mut("attributes") else { return };
    for name in SOMETIMES_TEXT {
        if attributes.get(name).is_some_and(|value| value.is_string() || value[0].is_string())
            && let Some(text) = attributes.remove(name)
        {
            attributes.insert(format!("{name}_text"), text);
        }
    }
    // gitleaks leaves it empty outside a commit.
    attributes.retain(|name, value| name != "date" || value != "");
}
