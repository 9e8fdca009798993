//! One CascadingRule, compiled: which findings it matches, and its templates.

use scanmill_api::CascadingRuleSpec;
use scanmill_rules::expression::{Budget, EvaluationError, Inputs};
use scanmill_rules::fault::FieldFault;
use scanmill_rules::template::{Slots, Template};
use serde_json::Value;

use super::SCOPE_PREFIX;
use crate::matcher::Matcher;

/// Everything that keeps a rule from running.
pub fn check_rule(spec: &CascadingRuleSpec) -> Vec<FieldFault> {
    Rule::compile("", spec).err().unwrap_or_default()
}

pub(super) struct Rule {
    pub name: String,
    spec: CascadingRuleSpec,
    matcher: Matcher,
    budget: Budget,
    /// One for each of the spec's [`slots`].
    templates: Vec<Template>,
}

impl Rule {
    /// Gives the rule, or at least one fault.
    pub fn compile(name: &str, spec: &CascadingRuleSpec) -> Result<Self, Vec<FieldFault>> {
        let mut spec = spec.clone();
        let mut faults = Vec::new();
        let matcher = Matcher::compile(&std::mem::take(&mut spec.matches));
        let matcher = matcher.map_err(|fault| faults.push(fault)).unwrap_or_default();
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
        Ok(Self { name: name.to_owned(), spec, matcher, budget: Budget::default(), templates })
    }

    pub fn matches<'i, 'v: 'i>(
        &mut self,
        finding: &Value,
        inputs: impl FnOnce() -> &'i Inputs<'v>,
    ) -> Result<bool, EvaluationError> {
        self.matcher.matches(finding, inputs, &mut self.budget)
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
