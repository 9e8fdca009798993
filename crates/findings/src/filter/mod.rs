//! Picks the findings that a reader asked for.

mod field;

use serde_json::Value;

pub use self::field::FieldCondition;
use crate::series::Head;
use crate::{Finding, Severity};

/// Conditions that a finding must all meet. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    min_severity: Option<Severity>,
    categories: Vec<String>,
    words: Vec<String>,
    fields: Vec<FieldCondition>,
}

impl Filter {
    /// A finding with an unknown severity passes: it may be the worst, and must not slip by a gate.
    pub fn at_least(self, min_severity: impl Into<Option<Severity>>) -> Self {
        Self { min_severity: min_severity.into(), ..self }
    }

    /// Any of these categories, in any letter case. An empty list is no condition.
    pub fn in_categories(self, categories: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { categories: categories.into_iter().map(|name| name.as_ref().to_lowercase()).collect(), ..self }
    }

    /// Each word of `text` must be part of some value in the finding, in any letter case.
    pub fn containing(self, text: &str) -> Self {
        Self { words: text.split_whitespace().map(str::to_lowercase).collect(), ..self }
    }

    /// Adds to the conditions on fields that the filter already has.
    pub fn with_field(mut self, condition: FieldCondition) -> Self {
        self.fields.push(condition);
        self
    }

    /// Whether a list should have the finding. No filter hides a gap: what was not scanned might have matched.
    pub fn shows(&self, finding: &Finding) -> bool {
        finding.is_gap() || self.matches(finding)
    }

    /// False if the head alone says that a list should not have its finding.
    pub fn may_show(&self, head: &Head) -> bool {
        let allows_rule = || self.fields.iter().all(|condition| condition.allows_rule(&head.rule));
        head.gap || (!self.is_too_mild(head.severity()) && allows_rule())
    }

    fn is_too_mild(&self, severity: Option<Severity>) -> bool {
        self.min_severity.zip(severity).is_some_and(|(min, actual)| actual < min)
    }

    pub fn matches(&self, finding: &Finding) -> bool {
        !self.is_too_mild(finding.severity())
            && (self.categories.is_empty() || self.categories.contains(&finding.category().to_lowercase()))
            && self.fields.iter().all(|condition| condition.holds_for(finding))
            && self.words.iter().all(|word| finding.values().any(|value| contains(value, word)))
    }
}

fn contains(value: &Value, word: &str) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => text.to_lowercase().contains(word),
        Value::Array(items) => items.iter().any(|item| contains(item, word)),
        Value::Object(fields) => fields.values().any(|field| contains(field, word)),
        Value::Bool(_) | Value::Number(_) => value.to_string().contains(word),
    }
}
