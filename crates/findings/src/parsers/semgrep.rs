//! Semgrep's `--json` report. The matched code is left out, since it may hold a secret.

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::fields::{OneOrMany, Reference, cwe_number, severity, unless_empty};
use crate::draft::Output;
use crate::error::Result;
use crate::input::Report;
use crate::{Context, Error};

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
    /// Rule authors may write anything here.
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize)]
struct Problem {
    level: Option<String>,
    #[serde(alias = "long_msg")]
    message: Option<String>,
    path: Option<String>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        let (mut has_matches, mut failure) = (false, None);
        let lists = [("results", &[][..]), ("errors", &[])];
        let run = json.lists(
            &lists,
            |_, json| json.skip(),
            |list, _, json| {
                if list == "results" {
                    has_matches = true;
                    return emit(&json.record()?, out);
                }
                // A problem with one file is routine. One with the rules or the run is not.
                let problem: Problem = json.record()?;
                if problem.level.as_deref() == Some("error") && problem.path.is_none() {
                    failure.get_or_insert(problem.message.unwrap_or_default());
                }
                Ok(())
            },
        )?;
        match failure {
            Some(message) if !has_matches => Err(Error::invalid(format_args!("semgrep failed: {message}"))),
            _ => run.require("results").and(run.require("errors")),
        }
    })
}

fn emit(found: &Match, out: &mut Output) -> Result {
    let Match { check_id, path, start, end, extra } = found;
    let metadata = &extra.metadata;
    let [links, weaknesses] = ["references", "cwe"].map(|key| OneOrMany::deserialize(&metadata[key]).ok());
    let mut references: Vec<_> = links.iter().flat_map(OneOrMany::as_slice).map(Reference::url).collect();
    let weaknesses = weaknesses.iter().flat_map(OneOrMany::as_slice).filter_map(|text| cwe_number(text));
    references.extend(weaknesses.flat_map(Reference::cwe));

    out.finding(
        check_id,
        metadata["category"].as_str().unwrap_or("semgrep-result"),
        severity(&extra.severity)?,
    )
    .field("description", &extra.message)
    .field("location", format_args!("{path}:{}-{}", start.line, end.line))
    .field("references", unless_empty(&references))
    .attribute("cwe", &metadata["cwe"])
    .attribute("owasp_category", &metadata["owasp"])
    .attribute("references", unless_empty(&references))
    .attribute("rule_source", &metadata["source"])
    .optional_attribute("is_ignored", extra.is_ignored.filter(|is_ignored| *is_ignored))
    .attribute("scanner_severity", &extra.severity)
    .emit()
}
