//! One finding, in secureCodeBox's format.
//!
//! What is worked out from one has its own module, which adds the method: [`Finding::facts`],
//! [`Finding::fingerprint`] and [`Finding::without_secrets`].

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::cell::{Cell, Cells};
use crate::{Severity, gap};

/// A finding: a JSON object, with accessors for the fields the format defines.
///
/// Parser and hook images add fields of their own, and rules and templates address any of them by
/// name. So a finding stays the object it was read as: unknown fields, their order and the
/// difference between `null` and absent all survive. It dereferences to that object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Finding(Map<String, Value>);

impl Finding {
    pub fn id(&self) -> Option<&str> {
        self.text("id")
    }

    /// Empty if the finding lacks this required field.
    pub fn name(&self) -> &str {
        self.text("name").unwrap_or_default()
    }

    /// Empty if the finding lacks this required field.
    pub fn category(&self) -> &str {
        self.text("category").unwrap_or_default()
    }

    /// `None` if a parser or hook image wrote a word that is no severity.
    pub fn severity(&self) -> Option<Severity> {
        Severity::of(self)
    }

    /// Whether it tells of something that was not scanned, and not of a weakness.
    pub fn is_gap(&self) -> bool {
        self.category() == gap::CATEGORY || self.attribute(gap::ATTRIBUTE).is_some()
    }

    /// Whether the report itself marks it as false, accepted or of no effect.
    pub fn is_suppressed(&self) -> bool {
        is_suppressed(self)
    }

    /// Why it is suppressed, if the report says.
    pub fn suppression_reason(&self) -> Option<&str> {
        self.attribute("suppression_reason")?.as_str()
    }

    /// The type and the value of each reference.
    pub fn references(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.get("references").and_then(Value::as_array).into_iter().flatten();
        all.filter_map(|it| Some((it["type"].as_str().unwrap_or_default(), it["value"].as_str()?)))
    }

    pub fn description(&self) -> Option<&str> {
        self.text("description")
    }

    pub fn location(&self) -> Option<&str> {
        self.text("location")
    }

    pub fn attribute(&self, name: &str) -> Option<&Value> {
        self.get("attributes")?.get(name)
    }

    /// A top-level field, if it is a string.
    pub fn text(&self, field: &str) -> Option<&str> {
        self.get(field)?.as_str()
    }
}

/// Our parsers set `suppressed`. In a finding without it, the scanner's own marks decide.
pub(crate) fn is_suppressed(finding: &impl Cells) -> bool {
    let attribute = |name| finding.attribute(name);
    if attribute("suppressed").exists() {
        return attribute("suppressed").is_true();
    }
    attribute("is_ignored").is_true()
        || attribute("zap_confidence").number() == Some(0)
        || attribute("analysis").value()["state"].as_str().is_some_and(is_harmless_state)
}

/// Whether a VEX analysis in this state leaves nothing to do.
pub(crate) fn is_harmless_state(state: &str) -> bool {
    matches!(state, "not_affected" | "false_positive" | "resolved" | "resolved_with_pedigree")
}

impl Deref for Finding {
    type Target = Map<String, Value>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Finding {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl From<Map<String, Value>> for Finding {
    fn from(fields: Map<String, Value>) -> Self {
        Self(fields)
    }
}

impl From<Finding> for Value {
    fn from(finding: Finding) -> Self {
        Self::Object(finding.0)
    }
}

impl Cells for Finding {
    fn field(&self, name: &str) -> Cell<'_> {
        self.get(name).map_or(Cell::Absent, Cell::Read)
    }

    fn attribute(&self, name: &str) -> Cell<'_> {
        self.attribute(name).map_or(Cell::Absent, Cell::Read)
    }
}
