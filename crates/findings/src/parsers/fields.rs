//! Values that many scanners report, and the form they take in a finding.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Deref;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::{Error, Severity};

/// A string that borrows from the report unless it has escapes. serde copies a bare `Cow` that
/// stands in an `Option` or a `Vec`.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

/// A list that some versions of a scanner write as one string.
#[derive(Deserialize, Serialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub(super) enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }

    /// The list, where one string is split at `separator`.
    pub fn split(&self, separator: char) -> Vec<&str> {
        match self {
            Self::One(one) => one.split(separator).map(str::trim).filter(|part| !part.is_empty()).collect(),
            Self::Many(many) => many.iter().map(String::as_str).collect(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Reference<'a> {
    r#type: Cow<'a, str>,
    value: Cow<'a, str>,
}

impl<'a> Reference<'a> {
    pub fn new(kind: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) -> Self {
        Self { r#type: kind.into(), value: value.into() }
    }

    pub fn url(url: impl Into<Cow<'a, str>>) -> Self {
        Self::new("URL", url)
    }

    /// A CVE and its page.
    pub fn cve(id: &str) -> [Self; 2] {
        let id = id.to_ascii_uppercase();
        let page = Self::cve_page(&id);
        [Self::new("CVE", id), page]
    }

    pub fn cve_page(id: &str) -> Self {
        Self::url(["https://nvd.nist.gov/vuln/detail/", id].concat())
    }

    /// A weakness and its page.
    pub fn cwe(number: impl Display) -> [Self; 2] {
        [Self::new("CWE", format!("CWE-{number}")), Self::cwe_page(number)]
    }

    pub fn cwe_page(name: impl Display) -> Self {
        Self::url(format!("https://cwe.mitre.org/data/definitions/{name}.html"))
    }
}

/// The number in `CWE-79: Cross-site Scripting` or `external/cwe/cwe-079`.
pub(super) fn cwe_number(text: &str) -> Option<u32> {
    text.to_ascii_lowercase().split_once("cwe-")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// `None` for an empty list, which findings have as `null`.
pub(super) fn unless_empty<T>(list: &[T]) -> Option<&[T]> {
    (!list.is_empty()).then_some(list)
}

/// Maps a scanner's own word to a severity.
pub(super) fn severity(word: &str) -> Result<Severity> {
    const WORDS: [(Severity, &[&str]); 5] = [
        (Severity::Critical, &["critical"]),
        (Severity::High, &["high", "error"]),
        (Severity::Medium, &["medium", "warning"]),
        (Severity::Low, &["low", "note"]),
        (
            Severity::Informational,
            &["info", "informational", "unknown", "none", "", "experiment", "inventory"],
        ),
    ];
    let found = WORDS.iter().find(|(_, words)| words.iter().any(|known| known.eq_ignore_ascii_case(word)));
    found
        .map(|(severity, _)| *severity)
        .ok_or_else(|| Error::invalid(format_args!("unknown severity `{word}`")))
}

/// The scanner's word, or its score where it has no word.
pub(super) fn rating(word: Option<&str>, score: Option<f64>) -> Result<Severity> {
    match word.filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("unknown")) {
        Some(word) => severity(word),
        None => Ok(score.map_or(Severity::Informational, Severity::of_score)),
    }
}

/// A finding's form of a time: UTC, to the millisecond.
pub(super) fn instant(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// Reads an ISO 8601 time. One without an offset is in UTC.
pub(super) fn parse_instant(text: &str) -> Result<String> {
    let time =
        text.parse().or_else(|_| text.parse::<DateTime>().and_then(|time| Offset::UTC.to_timestamp(time)));
    time.map(instant).map_err(|_| Error::invalid(format_args!("`{text}` is not a time")))
}

pub(super) const SCORES: std::ops::RangeInclusive<f64> = 0.0..=10.0;

/// A CVSS score, which may be quoted.
pub(super) fn score(value: &serde_json::Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|score| SCORES.contains(score))
}
