//! kube-bench's JSON report: one finding for each check that did not pass.
//!
//! A report has a benchmark for each kind of node. They stand under `Controls`, in a bare array with
//! `--nototals`, or one after another in early versions.

use std::io::Read;

use serde::Deserialize;

use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::{Head, List, Report};
use crate::{Context, Error, Severity};

const BENCHMARKS: List = ("Controls", &[]);
const SECTIONS: List = ("tests", &["node_type", "version"]);
/// A check with any other reason has met an error.
const HARMLESS_REASONS: [&str; 4] =
    ["", "Test marked as a manual test", "There are no tests", "No tests defined"];

#[derive(Deserialize)]
struct Section {
    desc: Option<String>,
    results: Option<Vec<Check>>,
}

/// `actual_value` is left out: it holds whole command lines and files, with any secret in them.
#[derive(Deserialize)]
struct Check {
    test_number: String,
    test_desc: String,
    status: Status,
    r#type: Option<String>,
    scored: Option<bool>,
    expected_result: Option<String>,
    remediation: Option<String>,
    /// Early versions have the remediation only here.
    test_info: Option<Vec<String>>,
    reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Pass,
    Fail,
    Warn,
    /// The check was skipped.
    Info,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    let mut has_run = false;
    let mut read_section = |benchmark: &Head, json: &mut Report| {
        let section: Section = json.record()?;
        section.results.iter().flatten().try_for_each(|check| {
            has_run |= check.status != Status::Info;
            check.emit(benchmark, &section, out)
        })
    };
    Report::records(report, |json| {
        let head = json.lists(
            &[BENCHMARKS, SECTIONS],
            |_, json| json.skip(),
            |list, head, json| {
                if list == BENCHMARKS.0 {
                    json.list(SECTIONS, &mut read_section)
                } else {
                    read_section(head, json)
                }
            },
        )?;
        let is_known = head.has(BENCHMARKS.0) || (head.has(SECTIONS.0) && head.has("node_type"));
        is_known.then_some(()).ok_or_else(|| Error::invalid("expected kube-bench's `Controls` or `tests`"))
    })?;
    if has_run { Ok(()) } else { out.not_scanned("the node", &Gap::unbounded(), "kube-bench ran no check.") }
}

impl Check {
    fn emit(&self, benchmark: &Head, section: &Section, out: &mut Output) -> Result {
        let (status, severity) = match self.status {
            Status::Pass | Status::Info => return Ok(()),
            Status::Fail => ("FAIL", Severity::High),
            // Nothing was tested: a person has to look.
            Status::Warn if self.r#type.as_deref() == Some("manual") => ("WARN", Severity::Low),
            Status::Warn => ("WARN", Severity::Medium),
        };
        let (id, node): (_, &str) = (&self.test_number, benchmark.get("node_type")?);
        let expected = self.expected_result.as_ref().filter(|expected| !expected.is_empty());
        let advice = self.remediation.iter().chain(self.test_info.iter().flatten()).find(|it| !it.is_empty());
        out.finding(&self.test_desc, "CIS Benchmark", severity)
            .field("description", expected.map(|expected| format!("Expected: {expected}")))
            .field("location", node)
            .field("mitigation", advice.map(|advice| advice.trim()))
            .attribute("tool", "kube-bench")
            .attribute("rule_id", id)
            .attribute("resource", node)
            .attribute("benchmark", benchmark.value("version"))
            .optional_attribute("section", section.desc.as_ref())
            .optional_attribute("scored", self.scored)
            .attribute("scanner_severity", status)
            .emit()?;
        match self.reason.as_deref().filter(|reason| !HARMLESS_REASONS.contains(reason)) {
            Some(error) => out.not_scanned(format_args!("check {id}"), &Gap::resource(node), error),
            None => Ok(()),
        }
    }
}
