//! Semgrep's `--json` report. The matched code is left out, since it may hold a secret.

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::fields::{OneOrMany, Reference, cwe_number, severity, unless_empty};
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::Report;
use crate::secrets::{code_digest, is_secret_weakness, speaks_of_secrets, without_quoted};
use crate::sources::Sources;
use crate::{Context, Severity};

#[derive(Deserialize)]
struct Match {
    check_id: String,
    path: String,
    start: Place,
    end: Place,
    extra: Extra,
}

#[derive(Deserialize)]
struct Place {
    line: u64,
    col: Option<u64>,
}

#[derive(Deserialize)]
struct Extra {
    message: Option<String>,
    severity: String,
    is_ignored: Option<bool>,
    lines: Option<String>,
    #[serde(default)]
    sca_info: Value,
    /// Rule authors may write anything here.
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize)]
struct Problem {
    level: Option<String>,
    /// A name, or a list that starts with one.
    #[serde(default)]
    r#type: Value,
    message: Option<String>,
    long_msg: Option<String>,
    path: Option<String>,
}

pub(super) fn parse(report: &mut dyn Read, context: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        let (mut sources, mut has_files) = (Sources::new(context), None);
        let read_paths = |key: &str, json: &mut Report| match key {
            "paths" => json.members(|key, json| match key {
                "scanned" => {
                    has_files = Some(false);
                    json.items(|json| json.skip().map(|()| has_files = Some(true)))
                }
                _ => json.skip(),
            }),
            _ => json.skip(),
        };
        let mut is_empty = true;
        let run =
            json.lists(&[("results", &[]), ("errors", &["results"])], read_paths, |list, _, json| {
                if list == "results" {
                    is_empty = false;
                    return emit(&json.record()?, &mut sources, out);
                }
                json.record::<Problem>()?.report(out)
            })?;
        run.require("results").and(run.require("errors"))?;
        if is_empty && has_files == Some(false) {
            out.not_scanned("any file", &Gap::unbounded(), "Semgrep found no file that its rules apply to")?;
        }
        Ok(())
    })
}

impl Problem {
    fn report(&self, out: &mut Output) -> Result {
        let kind = self.r#type.as_str().or(self.r#type[0].as_str()).unwrap_or_default();
        let has_missed = match self.level.as_deref().unwrap_or("error").to_ascii_lowercase().as_str() {
            "info" => false,
            // Semgrep warns of a file that it gave up on. These two warn of files that it went on with.
            "warn" | "warning" => {
                self.path.is_some() && !matches!(kind, "PartialParsing" | "Fixpoint timeout")
            }
            _ => true,
        };
        if !has_missed {
            return Ok(());
        }
        // Further lines quote the code.
        let message = self.message.as_ref().or(self.long_msg.as_ref()).and_then(|it| it.lines().next());
        let cause = message.unwrap_or(kind);
        match &self.path {
            Some(path) => out.file_not_scanned(path, cause),
            None => out.not_scanned("code", &Gap::unbounded(), cause),
        }
    }
}

/// Whether the rule finds leaked credentials. The registry rates many of those `INFO`.
fn finds_secrets(rule: &str, metadata: &Value) -> bool {
    let is_about_secrets = |word: &Value| matches!(word.as_str(), Some("secrets" | "gitleaks"));
    rule.contains("generic.secrets.")
        || is_about_secrets(&metadata["product"])
        || metadata["technology"].as_array().is_some_and(|all| all.iter().any(is_about_secrets))
}

fn emit(found: &Match, sources: &mut Sources, out: &mut Output) -> Result {
    let Match { check_id, path, start, end, extra } = found;
    let metadata = &extra.metadata;
    let [links, weaknesses] = ["references", "cwe"].map(|key| OneOrMany::deserialize(&metadata[key]).ok());
    let mut references: Vec<_> = links.iter().flat_map(OneOrMany::as_slice).map(Reference::url).collect();
    let weaknesses = weaknesses.iter().flat_map(OneOrMany::as_slice).filter_map(|text| cwe_number(text));
    let is_leak = finds_secrets(check_id, metadata);
    let may_quote_secret =
        is_leak || speaks_of_secrets(check_id) || weaknesses.clone().any(is_secret_weakness);
    references.extend(weaknesses.flat_map(Reference::cwe));

    let floor = if is_leak { Severity::High } else { Severity::Informational };
    let width =
        end.col.zip(start.col).filter(|_| start.line == end.line).map(|(end, start)| end.abs_diff(start));
    // Without an account, Semgrep writes a notice in place of the code.
    let code = extra.lines.clone().filter(|lines| lines != "requires login");
    let code = code.or_else(|| sources.code(path.as_ref(), start.line, end.line));
    // Semgrep fills in the metavariables of a message.
    let masked = extra.message.as_ref().filter(|_| may_quote_secret);
    let masked = masked.map(|message| without_quoted(message, code.as_deref()));
    let dependency = &extra.sca_info["dependency_match"]["found_dependency"];
    let category = metadata["category"].as_str().filter(|it| !it.is_empty()).unwrap_or("semgrep-result");

    out.finding(check_id, category, severity(&extra.severity)?.max(floor))
        .field("description", masked.as_ref().or(extra.message.as_ref()))
        .field("location", format_args!("{path}:{}-{}", start.line, end.line))
        .field("references", unless_empty(&references))
        .attribute("cwe", &metadata["cwe"])
        .attribute("owasp_category", &metadata["owasp"])
        .attribute("references", unless_empty(&references))
        .attribute("rule_source", &metadata["source"])
        .optional_attribute("is_ignored", extra.is_ignored.filter(|is_ignored| *is_ignored))
        .suppressed(extra.is_ignored == Some(true), Some("A nosemgrep comment"))
        .optional_attribute("package", dependency["package"].as_str())
        .optional_attribute("installed_version", dependency["version"].as_str())
        .in_file(path)
        .optional_attribute("width", width)
        .optional_attribute("code_digest", code.as_deref().map(code_digest))
        .attribute("scanner_severity", &extra.severity)
        .emit()
}
