//! How bad a finding is.

use std::fmt;

use serde_json::{Map, Value};

/// Ordered from least to most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Informational,
    Low,
    Medium,
    High,
    /// secureCodeBox's format lacks it, so it is stored as `HIGH` with the field [`Self::CRITICAL_MARK`].
    Critical,
}

impl Severity {
    pub const ALL: [Self; 5] = [Self::Informational, Self::Low, Self::Medium, Self::High, Self::Critical];
    /// The word for a finding that has none.
    pub const UNKNOWN: &str = "unknown";
    pub const CRITICAL_MARK: &str = "critical";

    /// The severity of that name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|severity| severity.as_str().eq_ignore_ascii_case(name))
    }

    /// A finding's severity. `None` if a parser or hook image wrote a word that is no severity.
    pub fn of(finding: &Map<String, Value>) -> Option<Self> {
        let stored = Self::named(finding.get("severity")?.as_str()?)?;
        Some(if stored == Self::High && is_critical(finding) { Self::Critical } else { stored })
    }

    /// CVSS's own scale.
    pub fn of_score(score: f64) -> Self {
        match score {
            9.0.. => Self::Critical,
            7.0.. => Self::High,
            4.0.. => Self::Medium,
            0.1.. => Self::Low,
            _ => Self::Informational,
        }
    }

    /// In lower case, as flags, counts and metrics have it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Informational => "informational",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Informational => "INFORMATIONAL",
            Self::Low => "LOW",
            Self::Medium => "MEDIUM",
            Self::High => "HIGH",
            Self::Critical => "CRITICAL",
        }
    }

    /// The value of a finding's field `severity`.
    pub fn stored(self) -> &'static str {
        self.min(Self::High).as_str()
    }
}

/// In a finding without the mark, the scanner's own word or score decides.
fn is_critical(finding: &Map<String, Value>) -> bool {
    if let Some(mark) = finding.get(Severity::CRITICAL_MARK).and_then(Value::as_bool) {
        return mark;
    }
    let attribute = |name| finding.get("attributes")?.get(name);
    let score = |name| attribute(name)?.as_f64().map(Severity::of_score);
    let word = attribute("scanner_severity").and_then(Value::as_str).map(Severity::named);
    // A SARIF result's word is only its level.
    let rated = score("security_severity")
        .or_else(|| word.unwrap_or_else(|| score("cvss_score").or(score("cvssv2"))));
    rated == Some(Severity::Critical)
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
