//! The rules of a run. GitHub takes an alert's title, help and severity from its rule.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::limits::{MAX_NAME_CHARS, shortened};
use super::message::{self, text_or};
use crate::identity::{hash, spelt};
use crate::origin::Origin;
use crate::{Facts, Finding, Severity};

/// GitHub keeps ten tags of a rule, and `security` is one.
const MAX_WEAKNESSES: usize = 9;
const MAX_LINKS: usize = 5;

#[derive(Default)]
pub(super) struct Rules(BTreeMap<String, Rule>);

/// The first finding of a rule describes it, and the worst one rates it.
struct Rule {
    title: Value,
    description: Value,
    help: String,
    tags: Vec<String>,
    severity: Severity,
}

impl Rules {
    /// Gives the id of the finding's rule.
    pub fn add(&mut self, finding: &Finding, facts: &Facts) -> String {
        let own = facts.rule.as_deref().filter(|rule| !rule.trim().is_empty());
        let id = within_limit(&own.map_or_else(|| kind(finding), Cow::from));
        let rule = self.0.entry(id.clone()).or_insert_with(|| match own {
            Some(_) => Rule::of(finding, facts, &id),
            None => Rule::of_kind(&id),
        });
        rule.severity = rule.severity.max(rating(finding));
        id
    }

    pub fn descriptors(self) -> Value {
        self.0.into_iter().map(|(id, rule)| rule.descriptor(&id)).collect()
    }
}

impl Rule {
    fn of(finding: &Finding, facts: &Facts, id: &str) -> Self {
        let title = text_or(&facts.title, id);
        let description = text_or(finding.description().unwrap_or_default(), title);
        let references = |wanted| finding.references().filter(move |(kind, _)| *kind == wanted);
        let mut help = vec![("", description), ("Fix: ", facts.advice.as_deref().unwrap_or_default())];
        help.extend(references("URL").take(MAX_LINKS).map(|(_, url)| ("See ", url)));

        let weaknesses = references("CWE").filter_map(|(_, id)| id.strip_prefix("CWE-")?.parse::<u32>().ok());
        let mut tags: Vec<_> =
            weaknesses.take(MAX_WEAKNESSES).map(|number| format!("external/cwe/cwe-{number}")).collect();
        tags.sort();
        tags.dedup();
        Self::new(title, description, &message::lines(&help), tags)
    }

    /// Its findings have little in common, so none of them describes it.
    fn of_kind(id: &str) -> Self {
        let description =
            format!("A finding of the kind \"{id}\". Its message says what was found and where.");
        Self::new(id, &description, &description, Vec::new())
    }

    fn new(title: &str, description: &str, help: &str, mut tags: Vec<String>) -> Self {
        tags.insert(0, "security".into());
        Self {
            title: message::description(title),
            description: message::description(description),
            help: message::escaped(help),
            tags,
            severity: Severity::Informational,
        }
    }

    fn descriptor(self, id: &str) -> Value {
        json!({
            "id": id,
            "shortDescription": self.title,
            "fullDescription": self.description,
            "help": {"text": self.help},
            "properties": {"tags": self.tags, "security-severity": score(self.severity)},
        })
    }
}

/// Stands in for the rule where the scanner has none.
fn kind(finding: &Finding) -> Cow<'_, str> {
    // Every port is stored under the category "Open Port", whatever its state.
    let state = finding.attribute("state").and_then(Value::as_str).filter(|state| *state != "open");
    match state.filter(|_| Origin::of(finding) == Some(Origin::NmapPort)) {
        Some(state) => format!("Port is {state}").into(),
        None => text_or(finding.category(), "Uncategorized").into(),
    }
}

/// A long id ends in its hash, so that two which start alike stay apart.
fn within_limit(id: &str) -> String {
    if id.chars().count() <= MAX_NAME_CHARS {
        return id.into();
    }
    let mut digits = [0; 32];
    shortened(id, MAX_NAME_CHARS - digits.len()).into_owned() + spelt(hash(id.as_bytes()), &mut digits)
}

/// An unknown severity may be a bad one.
pub(super) fn rating(finding: &Finding) -> Severity {
    finding.severity().unwrap_or(Severity::High)
}

/// The middle of GitHub's band for the severity. It takes 0.0 for no rating.
pub(super) fn score(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "9.5",
        Severity::High => "8.0",
        Severity::Medium => "5.5",
        Severity::Low => "2.0",
        Severity::Informational => "0.0",
    }
}
