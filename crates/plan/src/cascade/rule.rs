//! One CascadingRule, compiled: which findings it matches, and its templates.

use k8s_openapi::api::core::v1::EnvVar;
use scanmill_api::{CascadingRuleSpec, Matches};
use serde_json::{Value, json};

use super::SCOPE_PREFIX;
use crate::{
    expression::{Budget, EvaluationError, Expression, Inputs, Variable},
    fault::FieldFault,
    pattern::{AnyOf, Strings},
    template::Template,
};

/// The variable of `matches.expression`.
#[rustfmt::skip]
pub const FINDING: Variable = Variable {
    name: "finding",
    fields: &[
        "id", "fingerprint", "name", "description", "category", "severity", "location", "osi_layer",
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
        let parse = |slot: Slot| {
            Template::parse(slot.text).map_err(|error| faults.push(FieldFault::new(slot.field, error))).ok()
        };
        let templates = slots(&mut spec).into_iter().filter_map(parse).collect();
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
        for (Slot { field, form, text }, template) in slots(&mut spec).into_iter().zip(&self.templates) {
            let rendered = template.render(layers).map_err(|error| FieldFault::new(&field, error))?;
            *text = match form {
                Form::Verbatim => rendered.into_text(),
                Form::LabelValue => rendered.to_label_value(),
                Form::Argument => rendered.to_argument().map_err(|error| FieldFault::new(field, error))?,
            };
        }
        Ok(spec)
    }
}

#[derive(Clone, Copy)]
enum Form {
    Verbatim,
    LabelValue,
    Argument,
}

/// A field of a rule that holds a template.
struct Slot<'a> {
    field: String,
    form: Form,
    text: &'a mut String,
}

fn slots(spec: &mut CascadingRuleSpec) -> Vec<Slot<'_>> {
    let CascadingRuleSpec { scan_spec: scan, scan_labels, scan_annotations, .. } = spec;
    let mut slots = vec![Slot {
        field: "spec.scanSpec.scanType".into(),
        form: Form::Verbatim,
        text: &mut scan.scan_type,
    }];
    slots.extend(arguments("spec.scanSpec.parameters", &mut scan.parameters));
    slots.extend(variables("spec.scanSpec.env", scan.env.iter_mut().flatten()));
    for (index, container) in scan.init_containers.iter_mut().flatten().enumerate() {
        let path = format!("spec.scanSpec.initContainers[{index}]");
        slots.extend(arguments(&format!("{path}.command"), container.command.iter_mut().flatten()));
        slots.extend(variables(&format!("{path}.env"), container.env.iter_mut().flatten()));
    }
    for (path, form, map) in [
        ("spec.scanLabels", Form::LabelValue, scan_labels),
        ("spec.scanAnnotations", Form::Verbatim, scan_annotations),
    ] {
        slots.extend(map.iter_mut().flatten().map(|(key, text)| Slot {
            field: format!("{path}[{key}]"),
            form,
            text,
        }));
    }
    slots
}

fn arguments<'a>(
    path: &str,
    texts: impl IntoIterator<Item = &'a mut String>,
) -> impl Iterator<Item = Slot<'a>> {
    let slot = move |(index, text)| Slot { field: format!("{path}[{index}]"), form: Form::Argument, text };
    texts.into_iter().enumerate().map(slot)
}

/// A variable can become an argument through `$(NAME)`, so it is held to the same standard.
fn variables<'a>(path: &str, env: impl Iterator<Item = &'a mut EnvVar>) -> impl Iterator<Item = Slot<'a>> {
    env.enumerate().filter_map(move |(index, variable)| {
        Some(Slot {
            field: format!("{path}[{index}].value"),
            form: Form::Argument,
            text: variable.value.as_mut()?,
        })
    })
}
