//! The hooks that rewrite findings. `update-field` is `finding-post-processing` with one rule that matches all.

mod change;

use std::io::{self, Read, Write};
use std::mem;

use scanmill_api::TransformHook;
use scanmill_findings::{Error, Finding, FindingsReader, FindingsWriter, Summary};
use scanmill_rules::pattern::AnyOf;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::change::Change;
use crate::rules::Matches;
use crate::{Meter, Settings, SetupError};

/// Rules that run in order over each finding, so a later one sees what an earlier one did.
#[derive(Clone, Debug, Default)]
pub struct Transform {
    rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
struct Rule {
    condition: Option<AnyOf>,
    change: Change,
}

#[derive(Deserialize)]
struct RuleConfig {
    matches: Matches,
    r#override: Map<String, Value>,
}

/// The outcome of [`Transform::run`].
#[derive(Debug, PartialEq, Eq)]
pub struct Rewritten {
    pub summary: Summary,
    /// If false, the output holds the same findings as the input and need not be stored.
    pub changed: bool,
}

impl Transform {
    /// Refuses a change that would break the findings format, whether or not a finding will match it.
    pub fn new(hook: TransformHook, settings: &Settings) -> Result<Self, SetupError> {
        let rules = match hook {
            TransformHook::UpdateField => vec![update_field(settings)?],
            TransformHook::FindingPostProcessing => post_processing(settings)?,
        };
        Ok(Self { rules })
    }

    /// Whether there are no rules, as in the stock chart's default.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Says whether the finding changed.
    fn apply(&self, finding: &mut Finding, meter: &Meter) -> io::Result<bool> {
        let mut value = Value::from(mem::take(finding));
        let mut changed = false;
        for rule in &self.rules {
            meter.step()?;
            if rule.condition.as_ref().is_none_or(|condition| condition.matches(&value)) {
                changed |= rule.change.apply(&mut value);
            }
        }
        if let Value::Object(fields) = value {
            *finding = fields.into();
        }
        Ok(changed)
    }

    /// Rewrites a findings file one finding at a time.
    ///
    /// Running it again on its own output can change more: one rule may feed an earlier one.
    pub fn run(&self, input: impl Read, output: impl Write, meter: &Meter) -> Result<Rewritten, Error> {
        let mut writer = FindingsWriter::new(meter.watching(output), meter.bytes());
        let mut changed = false;
        for finding in FindingsReader::new(input) {
            let mut finding = finding?;
            changed |= self.apply(&mut finding, meter)?;
            writer.write(&finding)?;
        }
        Ok(Rewritten { summary: writer.finish()?, changed })
    }
}

fn update_field(settings: &Settings) -> Result<Rule, SetupError> {
    let path = settings.required("ATTRIBUTE_NAME")?;
    // An empty value is a value.
    let value = settings.env.get("ATTRIBUTE_VALUE").ok_or(SetupError::Missing("ATTRIBUTE_VALUE".into()))?;
    if path.contains('[') || path.split('.').any(|step| step.parse::<usize>().is_ok()) {
        return Err(SetupError::Unsupported("brackets and list positions in ATTRIBUTE_NAME".into()));
    }
    let steps: Vec<_> = path.split('.').collect();
    if steps.contains(&"") || steps.len() > change::MAX_DEPTH {
        return Err(SetupError::invalid("ATTRIBUTE_NAME", "is not a path like category or attributes.team"));
    }
    let nested = steps[1..].iter().rfold(Value::from(value.as_str()), |inner, step| {
        Value::Object(Map::from_iter([((*step).to_owned(), inner)]))
    });
    let change = Change::new(Map::from_iter([(steps[0].to_owned(), nested)]))
        .map_err(|problem| SetupError::invalid("ATTRIBUTE_VALUE", problem))?;
    Ok(Rule { condition: None, change })
}

fn post_processing(settings: &Settings) -> Result<Vec<Rule>, SetupError> {
    // The stock chart renders an empty `rules:` as null.
    let rules: Option<Vec<RuleConfig>> = serde_json::from_str(settings.required("RULES")?)
        .map_err(|error| SetupError::invalid("RULES", format!("is not a JSON list of rules: {error}")))?;
    let compile = |(rule, number): (RuleConfig, usize)| {
        let change = Change::new(rule.r#override)
            .map_err(|problem| SetupError::invalid(&format!("rule {number} of RULES"), problem))?;
        Ok(Rule { condition: Some(rule.matches.compile()), change })
    };
    rules.into_iter().flatten().zip(1..).map(compile).collect()
}
