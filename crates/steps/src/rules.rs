//! The `matches` clause that post-processing rules and notification rules share.

use scanmill_rules::pattern::{AnyOf, Strings};
use serde::Deserialize;
use serde_json::{Map, Value};

/// A misspelt key is an error: a rule that silently never matches would hide findings.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Matches {
    any_of: Vec<Map<String, Value>>,
}

impl Matches {
    /// Strings are literal, as in the stock hooks.
    pub fn compile(self) -> AnyOf {
        let patterns: Vec<_> = self.any_of.into_iter().map(Value::Object).collect();
        AnyOf::new(&patterns, Strings::Literal)
    }
}
