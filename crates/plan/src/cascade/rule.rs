//! One CascadingRule, compiled: which findings it matches, and its templates.

use scanmill_api::{CascadingRuleSpec, Matches};
use scanmill_rules::expression::{Budget, EvaluationError, Expression, Inputs, Variable};
use scanmill_rules::fault::FieldFault;
use scanmill_rules::pattern::{AnyOf, Strings};
use scanmill_rules::template::{Slots, Template};
use serde_json::{Value, json};

use super::SCOPE_PREFIX;

/// The variable of `matches.expression`.
#[rustfmt::skip]
pub const FINDING: Variable = Variable {
    name: "finding",
    fields: &[
        "id", "fingerprint", "name", "description", "category", "severity", "critical", "location", "osi_layer",
        "attributes", "mitigation", "references", "identified_at", "parsed_at", "scan",
    ],
};

/// Everything that keeps a rule from running.
pub fn check_rule(spec: &CascadingRuleSpec) -> Vec<FieldFault> {
    Rule::compile("", spec).err().unwrap_or_default()
}

pub(super) struct Rule {
    pub name: String,
    spec: CascadingRuleSpec,
    any_of: Option<AnyOf>,
    expression: Option<Expression>,
    budget: Budget,
    /// One for each of the spec's [`slots`].
    templates: Vec<Template>,
}

impl Rule {
    /// Gives the rule, or at least one fault.
    pub fn compile(name: &str, spec: &CascadingRuleSpec) -> Result<Self, Vec<FieldFault>> {
        let mut spec = spec.clone();
        let Matches { any_of, expression } = std::mem::take(&mut spec.matches);
        let mut faults = Vec::new();
        if any_of.is_none() && expression.is_none() {
            faults.push(FieldFault::new("spec.matches", "set anyOf or expression"));
        }
        let any_of = any_of.map(|patterns| {
            let patterns: Vec<_> = patterns.iter().map(|pattern| json!(pattern)).collect();
            AnyOf::new(&patterns, Strings::Wildcards)
        });
        let expression = expression.and_then(|source| {
            let compiled = Expression::compile(&source, &[FINDING]);
            compiled.map_err(|error| faults.push(FieldFault::new("spec.matches.expression", error))).ok()
        });
        for (key, _) in
            spec.scan_annotations.iter().flatten().filter(|(key, _)| key.starts_with(SCOPE_PREFIX))
        {
            faults
                .push(FieldFault::new(format!("spec.scanAnnotations[{key}]"), "a rule cannot set the scope"));
        }
        let templates = slots(&mut spec).parse(|_| true, &mut faults);
        if !faults.is_empty() {
            return Err(faults);
        }
        Ok(Self { name: name.to_owned(), spec, any_of, expression, budget: Budget::default(), templates })
    }

    pub fn matches<'i, 'v: 'i>(
        &mut self,
        finding: &Value,
        inputs: impl FnOnce() -> &'i Inputs<'v>,
    ) -> Result<bool, EvaluationError> {
        if self.any_of.as_ref().is_some_and(|any_of| !any_of.matches(finding)) {
            return Ok(false);
        }
        self.expression.as_ref().map_or(Ok(true), |expression| expression.holds(inputs(), &mut self.budget))
    }

    /// The rule with its templates filled in.
    pub fn render(&self, layers: &[&Value]) -> Result<CascadingRuleSpec, FieldFault> {
        let mut spec = self.spec.clone();
        slots(&mut spec).fill(&self.templates, layers)?;
        Ok(spec)
    }
}

fn slots(spec: &mut CascadingRuleSpec) -> Slots<'_> {
    Slots::of("spec", &mut spec.scan_spec, &mut spec.scan_labels, &mut spec.scan_annotations)
}
