//! One finding on its way out, and what the formats show of it alike.

use std::borrow::Cow;

use crate::diff::Change;
use crate::secrets::without_login;
use crate::{Facts, Finding};

pub(super) struct Entry<'a> {
    pub finding: &'a Finding,
    /// The finding before it was made fit to show. Only its fingerprint may be written.
    pub stored: &'a Finding,
    pub change: Option<Change>,
    /// How many came before.
    pub index: u64,
}

/// Ordered as the reader should meet them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Gap,
    Open,
    Excepted,
    Suppressed,
}

impl<'a> Entry<'a> {
    pub fn standing(&self) -> Standing {
        if self.finding.is_gap() {
            Standing::Gap
        } else if self.finding.is_suppressed() {
            Standing::Suppressed
        } else if self.finding.exception().is_some() {
            Standing::Excepted
        } else {
            Standing::Open
        }
    }

    /// A word that is no severity stays as it was written.
    pub fn severity(&self) -> &'a str {
        let written = self.finding.text("severity").unwrap_or_default();
        self.finding.severity().map_or(written, |severity| severity.as_str())
    }

    pub fn scan(&self, field: &str) -> &'a str {
        self.finding.get("scan").and_then(|scan| scan[field].as_str()).unwrap_or_default()
    }

    /// What the exception that covers it says, in one line.
    pub fn exception(&self) -> Option<String> {
        let mark = self.finding.exception()?;
        let field = |name: &str| mark[name].as_str().unwrap_or_default();
        let verdict = if field("type") == "FalsePositive" { "False positive" } else { "Accepted" };
        let by = mark["author"].as_str().map(|author| format!(" by {author}")).unwrap_or_default();
        Some(format!("{verdict}{by} until {:.10}: {}", field("expires"), field("reason")))
    }

    pub fn fingerprint(&self) -> Cow<'a, str> {
        self.stored.fingerprint()
    }

    /// Where the finding is. A `scb://` location tells a reader nothing, so it never stands in.
    pub fn place(&self, facts: &Facts) -> String {
        let place = facts.place();
        match self.finding.location() {
            Some(location) if place.is_empty() && !location.starts_with("scb://") => {
                without_login(location).into()
            }
            _ => place,
        }
    }
}
