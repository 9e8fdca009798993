//! The `matches` of a CascadingRule or an exception, compiled.

use scanmill_api::Matches;
use scanmill_rules::expression::{Budget, EvaluationError, Expression, Inputs, Variable};
use scanmill_rules::fault::FieldFault;
use scanmill_rules::pattern::{AnyOf, Strings};
use serde_json::{Value, json};

/// The variable of `matches.expression`.
#[rustfmt::skip]
pub const FINDING: Variable = Variable {
    name: "finding",
    fields: &[
        "id", "fingerprint", "name", "description", "category", "severity", "critical", "location", "osi_layer",
        "attributes", "mitigation", "references", "identified_at", "parsed_at", "scan",
    ],
};

#[derive(Debug, Default)]
pub(crate) struct Matcher {
    any_of: Option<AnyOf>,
    expression: Option<Expression>,
}

impl Matcher {
    pub fn compile(Matches { any_of, expression }: &Matches) -> Result<Self, FieldFault> {
        if any_of.is_none() && expression.is_none() {
            return Err(FieldFault::new("spec.matches", "set anyOf or expression"));
        }
        let any_of = any_of.as_ref().map(|patterns| {
            let patterns: Vec<_> = patterns.iter().map(|pattern| json!(pattern)).collect();
            AnyOf::new(&patterns, Strings::Wildcards)
        });
        let expression =
            expression.as_ref().map(|source| Expression::compile(source, &[FINDING])).transpose();
        let expression = expression.map_err(|error| FieldFault::new("spec.matches.expression", error))?;
        Ok(Self { any_of, expression })
    }

    /// `inputs` gives the finding as expressions see it, which takes time that a pattern may spare.
    pub fn matches<'i, 'v: 'i>(
        &self,
        finding: &Value,
        inputs: impl FnOnce() -> &'i Inputs<'v>,
        budget: &mut Budget,
    ) -> Result<bool, EvaluationError> {
        if self.any_of.as_ref().is_some_and(|any_of| !any_of.matches(finding)) {
            return Ok(false);
        }
        self.expression.as_ref().map_or(Ok(true), |expression| expression.holds(inputs(), budget))
    }
}
