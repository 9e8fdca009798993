//! One finding, in secureCodeBox's format.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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

    /// The same for the same finding in every run. Only built-in parsers set it.
    pub fn fingerprint(&self) -> Option<&str> {
        self.text("fingerprint")
    }

    /// Empty if the finding lacks this required field.
    pub fn name(&self) -> &str {
        self.text("name").unwrap_or_default()
    }

    /// Empty if the finding lacks this required field.
    pub fn category(&self) -> &str {
        self.text("category").unwrap_or_default()
    }

    /// `None` if a parser or hook image wrote something other than the four severities.
    pub fn severity(&self) -> Option<Severity> {
        self.text("severity").and_then(Severity::named)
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

/// Ordered from least to most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Severity {
    Informational,
    Low,
    Medium,
    High,
}

impl Severity {
    pub const ALL: [Self; 4] = [Self::Informational, Self::Low, Self::Medium, Self::High];

    /// The severity of that name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|severity| severity.as_str().eq_ignore_ascii_case(name))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Informational => "INFORMATIONAL",
            Self::Low => "LOW",
            Self::Medium => "MEDIUM",
            Self::High => "HIGH",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
