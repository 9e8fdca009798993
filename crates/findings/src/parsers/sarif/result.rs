//! One SARIF result as a finding.

use serde::Deserialize;
use serde_json::Value;

use super::catalog::{Catalog, Rule};
use super::leak;
use super::location::Location;
use super::message::Message;
use crate::Severity;
use crate::draft::Output;
use crate::error::Result;
use crate::identity::tool_fingerprint;
use crate::message::{labelled, matched_line, without_secrets};
use crate::parsers::fields::{Reference, score, severity, unless_empty};
use crate::secrets::{without_login, without_quoted};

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

impl Outcome {
    pub fn emit(mut self, catalog: &Catalog, out: &mut Output) -> Result {
        let kind = self.kind.as_deref().unwrap_or("fail");
        if matches!(kind, "pass" | "notApplicable") || self.baseline_state.as_deref() == Some("absent") {
            return Ok(());
        }
        // The place of a suppression comes with its code.
        for suppression in self.suppressions.iter_mut().flatten().filter_map(Value::as_object_mut) {
            suppression.shift_remove("location");
        }
        let location = self.locations.take().into_iter().flatten().next().unwrap_or_default();
        let tool = catalog.tool_name()?;
        let component = catalog.component(&self.rule["toolComponent"]);
        let id = self.rule_id.as_deref().or(self.rule["id"].as_str());
        let rule = component.rules.find(self.rule_index.or(self.rule["index"].as_i64()), id);
        let id = id.or(rule.map(|rule| rule.id.as_str()));
        let (severity, level, score) = self.rate(kind, rule, catalog)?;

        let is_leak = leak::is_leak(catalog, id, rule);
        let written = self.message.render(rule, component);
        let snippet = location.snippet().or(matched_line(&written));
        let mut message = without_secrets(&written);
        if let Some(snippet) = location.snippet().filter(|_| is_leak) {
            message = without_quoted(&message, Some(snippet));
        }
        let fingerprints = [&self.fingerprints, &self.partial_fingerprints].map(Option::as_ref);
        // A full hash of code confirms a guess at the secret in it.
        let (kept, digest) = if is_leak {
            ([None; 2], tool_fingerprint(fingerprints.into_iter().flatten()))
        } else {
            (fingerprints, None)
        };

        let title = rule.and_then(|rule| rule.title.as_deref()).or(id).or(message.lines().next());
        let (start_line, end_line) =
            location.region().map_or((None, None), |it| (it.start_line, it.end_line));
        let line = start_line.map(|line| format!(":{line}")).unwrap_or_default();
        let (installed, fixed) = versions(&message, rule);
        let (file, is_suppressed) = (location.file(catalog), self.is_suppressed());

        out.finding(title.unwrap_or(tool), tool, severity)
            .field("description", &message)
            .field("location", location.name(catalog).map(|name| format!("{}{line}", without_login(name))))
            .field("references", unless_empty(&rule.map(references).unwrap_or_default()))
            .attribute("tool", tool)
            .attribute("rule_id", id)
            .attribute("kind", kind)
            .attribute("scanner_severity", level)
            .optional_attribute("security_severity", score)
            .optional_attribute("installed_version", installed)
            .optional_attribute("fixed_version", fixed)
            .optional_attribute("resource", location.resource(catalog).map(without_login))
            .optional_attribute("file", file.as_ref())
            .in_file(file.as_deref().unwrap_or_default())
            .optional_attribute("start_line", start_line)
            .optional_attribute("end_line", end_line)
            .optional_attribute("code_digest", snippet.and_then(|it| leak::snippet_digest(catalog, it)))
            .attribute("suppressed", is_suppressed)
            .optional_attribute("suppression_reason", self.justification().filter(|_| is_suppressed))
            .optional_attribute("suppressions", self.suppressions.as_ref())
            .optional_attribute("fingerprints", kept[0])
            .optional_attribute("partial_fingerprints", kept[1])
            .optional_attribute("fingerprint_digest", digest)
            .emit()
    }

    /// The severity, and the level and score that it comes from.
    fn rate<'a>(
        &'a self,
        kind: &str,
        rule: Option<&'a Rule>,
        catalog: &Catalog,
    ) -> Result<(Severity, &'a str, Option<f64>)> {
        let usual_level =
            if kind == "fail" { rule.and_then(|rule| rule.level.as_deref()) } else { Some("none") };
        let level = self.level.as_deref().or(usual_level).unwrap_or("warning");
        let own = &self.properties["security-severity"];
        let score = score(own).or(rule.and_then(|rule| rule.score));
        let by_word = own.as_str().and_then(Severity::named).or(rule.and_then(|rule| rule.severity));
        let by_score = score.filter(|score| *score > 0.0).map(Severity::of_score);
        // Secret scanners leave a leaked credential at the default level.
        let is_credential = level == "warning" && leak::is_secret_scanner(catalog);
        let by_level = if is_credential { Severity::High } else { severity(level)? };
        Ok((by_word.max(by_score).unwrap_or(by_level), level, score))
    }

    /// Drafts of the standard have `state` for `status`.
    fn is_suppressed(&self) -> bool {
        let stands =
            |it: &Value| matches!(it["status"].as_str().or(it["state"].as_str()), None | Some("accepted"));
        self.suppressions.as_ref().is_some_and(|all| !all.is_empty() && all.iter().all(stands))
    }

    fn justification(&self) -> Option<&str> {
        self.suppressions
            .iter()
            .flatten()
            .filter_map(|it| it["justification"].as_str())
            .find(|it| !it.is_empty())
    }
}

/// The installed and the fixed version of a package, as Trivy or Grype words them.
fn versions<'a>(message: &'a str, rule: Option<&'a Rule>) -> (Option<&'a str>, Option<&'a str>) {
    let in_sentence = || Some(message.split_once(", version ")?.1.split_once(" was found")?.0);
    let fixed = labelled(message, "Fixed Version:").or(rule.and_then(|rule| rule.fixed_version.as_deref()));
    (labelled(message, "Installed Version:").or_else(in_sentence), fixed)
}

fn references(rule: &Rule) -> Vec<Reference<'_>> {
    rule.help_uri.iter().map(Reference::url).chain(rule.weaknesses.iter().flat_map(Reference::cwe)).collect()
}
