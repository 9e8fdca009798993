//! One SARIF result as a finding.

use serde::Deserialize;
use serde_json::Value;

use super::catalog::{ArtifactLocation, Catalog, Component, Rule};
use crate::Severity;
use crate::draft::Output;
use crate::error::Result;
use crate::parsers::fields::{Reference, score, severity, unless_empty};

/// A message stops growing here, since one argument can fill any number of placeholders.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Any number of results can share a template, so a longer one is left unfilled.
const MAX_TEMPLATE_BYTES: usize = 8 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outcome {
    rule_id: Option<String>,
    rule_index: Option<i64>,
    #[serde(default)]
    rule: Value,
    kind: Option<String>,
    level: Option<String>,
    baseline_state: Option<String>,
    #[serde(default)]
    message: Message,
    locations: Option<Vec<Location>>,
    suppressions: Option<Vec<Value>>,
    fingerprints: Option<Value>,
    partial_fingerprints: Option<Value>,
    #[serde(default)]
    properties: Value,
}

#[derive(Default, Deserialize)]
struct Message {
    text: Option<String>,
    markdown: Option<String>,
    id: Option<String>,
    arguments: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    physical_location: Option<Physical>,
    #[serde(default)]
    logical_locations: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Physical {
    artifact_location: Option<ArtifactLocation>,
    region: Option<Region>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: Option<i64>,
    start_column: Option<i64>,
    end_line: Option<i64>,
}

impl Outcome {
    pub fn emit(&self, catalog: &Catalog, out: &mut Output) -> Result {
        let kind = self.kind.as_deref().unwrap_or("fail");
        if matches!(kind, "pass" | "notApplicable") || self.baseline_state.as_deref() == Some("absent") {
            return Ok(());
        }
        let tool = catalog.tool_name()?;
        let component = catalog.component(&self.rule["toolComponent"]);
        let id = self.rule_id.as_deref().or(self.rule["id"].as_str());
        let rule = component.rule(self.rule_index.or(self.rule["index"].as_i64()), id);
        let id = id.or(rule.map(|rule| rule.id.as_str()));

        let usual_level =
            if kind == "fail" { rule.and_then(|rule| rule.level.as_deref()) } else { Some("none") };
        let level = self.level.as_deref().or(usual_level).unwrap_or("warning");
        let score = score(&self.properties["security-severity"]).or(rule.and_then(|rule| rule.score));
        let severity =
            score.filter(|score| *score > 0.0).map_or(severity(level), |it| Ok(Severity::of_score(it)))?;

        let message = self.message.render(rule, component);
        let title = rule.and_then(|rule| rule.title.as_deref()).or(id).or(message.lines().next());
        let (place, region) = self.place(catalog);
        let line = region.start_line.map(|line| format!(":{line}")).unwrap_or_default();
        let mut references: Vec<_> =
            rule.iter().filter_map(|it| it.help_uri.as_ref()).map(Reference::url).collect();
        references.extend(rule.iter().flat_map(|rule| &rule.weaknesses).flat_map(Reference::cwe));

        out.finding(title.unwrap_or(tool), tool, severity)
            .field("description", &message)
            .field("location", place.map(|place| format!("{place}{line}")))
            .field("references", unless_empty(&references))
            .attribute("tool", tool)
            .attribute("rule_id", id)
            .attribute("kind", kind)
            .attribute("scanner_severity", level)
            .optional_attribute("security_severity", score)
            .optional_attribute("start_line", region.start_line)
            .optional_attribute("end_line", region.end_line)
            .attribute("suppressed", self.is_suppressed())
            .optional_attribute("suppressions", self.suppressions.as_ref())
            .optional_attribute("fingerprints", self.fingerprints.as_ref())
            .optional_attribute("partial_fingerprints", self.partial_fingerprints.as_ref())
            .emit()
    }

    /// The file or logical name of the first location, and the region in it.
    fn place<'a>(&'a self, catalog: &'a Catalog) -> (Option<&'a str>, Region) {
        let Some(location) = self.locations.iter().flatten().next() else { return Default::default() };
        let physical = location.physical_location.as_ref();
        let file = physical.and_then(|physical| catalog.uri(physical.artifact_location.as_ref()?));
        let logical = &location.logical_locations[0];
        let place = file.or(logical["fullyQualifiedName"].as_str()).or(logical["name"].as_str());
        (place, physical.and_then(|physical| physical.region).unwrap_or_default())
    }

    fn is_suppressed(&self) -> bool {
        let stands = |suppression: &Value| matches!(suppression["status"].as_str(), None | Some("accepted"));
        self.suppressions.as_ref().is_some_and(|all| !all.is_empty() && all.iter().all(stands))
    }
}

impl Message {
    fn render(&self, rule: Option<&Rule>, component: &Component) -> String {
        let shared = self.id.as_ref().and_then(|id| {
            rule.and_then(|rule| rule.messages.get(id)).or(component.messages.get(id))?.text.as_ref()
        });
        let template = self.text.as_ref().or(shared).or(self.markdown.as_ref()).or(self.id.as_ref());
        let template = template.map_or("", String::as_str);
        // Tools that give no arguments rarely double their braces.
        let arguments = self.arguments.as_ref().filter(|_| template.len() <= MAX_TEMPLATE_BYTES);
        arguments.map_or_else(|| template.to_owned(), |arguments| fill(template, arguments))
    }
}

/// Replaces `{0}` with the first argument and so on, and `{{` and `}}` with one brace.
fn fill(mut template: &str, arguments: &[String]) -> String {
    let mut text = String::new();
    while let Some(at) = template.find(['{', '}']).filter(|_| text.len() < MAX_MESSAGE_BYTES) {
        let (brace, rest) = template[at..].split_at(1);
        let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let argument = digits.parse().ok().and_then(|index: usize| arguments.get(index));
        text.push_str(&template[..at]);
        if let ("{", Some(argument), Some(after)) = (brace, argument, after.strip_prefix('}')) {
            text.push_str(argument);
            template = after;
        } else {
            text.push_str(brace);
            template = rest.strip_prefix(brace).unwrap_or(rest);
        }
    }
    text + template
}
