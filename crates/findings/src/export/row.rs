//! A finding as the front end takes it, in the HTML report and in the dashboard.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use super::entry::{Entry, Standing};
use super::json;
use crate::diff::Change;
use crate::{Finding, Severity};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// What a list shows.
    Brief,
    /// That, and the finding itself.
    Whole,
}

#[derive(Serialize)]
pub(super) struct Row<'a> {
    fingerprint: Cow<'a, str>,
    severity: &'static str,
    standing: &'static str,
    change: &'static str,
    title: Cow<'a, str>,
    /// Without one, the category stands in.
    rule: Cow<'a, str>,
    package: Cow<'a, str>,
    installed: Cow<'a, str>,
    place: String,
    fix: String,
    /// What the exception that covers it says.
    verdict: String,
    category: &'a str,
    scan: &'a str,
    /// These three are in milliseconds since 1970, or 0 for none.
    first: i64,
    last: i64,
    fixed: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    finding: Option<&'a Finding>,
}

/// Writes one JSON object, with the finding's secrets masked.
pub fn write_row(output: &mut impl Write, finding: &Finding, detail: Detail) -> io::Result<()> {
    let entry = Entry { finding: &finding.without_secrets(), stored: finding, change: None, index: 0 };
    json::write(output, &Row::of(&entry, detail))
}

impl<'a> Row<'a> {
    pub fn of(entry: &'a Entry<'a>, detail: Detail) -> Self {
        let (finding, facts) = (entry.finding, entry.finding.facts());
        let sighting = finding.sighting().unwrap_or_default();
        Self {
            fingerprint: entry.fingerprint(),
            severity: finding.severity().map_or("UNKNOWN", Severity::as_str),
            standing: match entry.standing() {
                Standing::Gap => "gap",
                _ if sighting.fixed.is_some() => "fixed",
                Standing::Open => "open",
                Standing::Excepted => "excepted",
                Standing::Suppressed => "suppressed",
            },
            change: entry.change.map(Change::as_str).unwrap_or_default(),
            place: entry.place(&facts),
            fix: facts.fix().unwrap_or_default().into(),
            verdict: entry.exception().unwrap_or_default(),
            title: facts.title,
            rule: facts.rule.unwrap_or(finding.category().into()),
            package: facts.package.unwrap_or_default(),
            installed: facts.installed.unwrap_or_default(),
            category: finding.category(),
            scan: entry.scan("name"),
            first: sighting.first.as_millisecond(),
            last: sighting.last.as_millisecond(),
            fixed: sighting.fixed.unwrap_or_default().as_millisecond(),
            finding: (detail == Detail::Whole).then_some(finding),
        }
    }
}
