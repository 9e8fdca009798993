//! What a notification says, before any channel gives it a form.

use std::cmp::Reverse;

use scanmill_api::{Scan, ScanState};
use scanmill_findings::export::printable;
use scanmill_findings::{Severity, Summary};

use super::gist::Gist;

const MAX_FINDING_CHARS: usize = 400;
const LISTED_CATEGORIES: usize = 15;
const MAX_LINE_CHARS: usize = 160;
const MAX_REASON_CHARS: usize = 1000;

/// The title and each line are bounded, and free of line breaks and other controls. They may hold markup.
pub(super) struct Message {
    pub title: String,
    pub sections: Vec<Section>,
    pub uid: String,
}

pub(super) struct Section {
    pub heading: &'static str,
    pub lines: Vec<String>,
}

pub(super) fn has_failed(scan: &Scan) -> bool {
    scan.status.as_ref().is_some_and(|status| status.state == Some(ScanState::Errored))
}

impl Message {
    /// `gist` is of the findings that the channel takes, if the Scan has a findings file.
    pub fn new(scan: &Scan, gist: Option<&Gist>, adjective: &str) -> Self {
        let summary = gist.map(|gist| &gist.summary);
        let name = line(scan.metadata.name.as_deref().unwrap_or_default(), MAX_LINE_CHARS);
        let outcome = match summary.map(|summary| summary.count) {
            _ if has_failed(scan) => "failed".to_owned(),
            None => "ended without a findings file".to_owned(),
            Some(_) if scan.incompleteness().is_some() => "is incomplete".to_owned(),
            Some(1) => format!("has 1 {adjective}finding"),
            Some(count) => format!("has {count} {adjective}findings"),
        };

        let mut sections = Vec::new();
        if has_failed(scan) {
            let reason = scan.status.as_ref().and_then(|status| status.error_description.as_deref());
            let reason = reason.filter(|reason| !reason.is_empty()).unwrap_or("The Scan gives no reason.");
            sections.push(Section { heading: "Error", lines: vec![line(reason, MAX_REASON_CHARS)] });
        }
        if scan.incompleteness().is_some() {
            // The cause quotes the scanner, and so stays in the Scan's status.
            let note = "Some of its targets were not scanned. Its condition Incomplete says why.";
            sections.push(Section { heading: "Incomplete", lines: vec![note.into()] });
        }
        let worst: Vec<_> =
            gist.iter().flat_map(|gist| gist.worst()).map(|it| line(it, MAX_FINDING_CHARS)).collect();
        sections.extend((!worst.is_empty()).then_some(Section { heading: "The worst", lines: worst }));
        let excepted = gist.map(|gist| gist.excepted).filter(|count| *count > 0);
        sections.push(details(scan, excepted));
        if let Some(summary) = summary.filter(|summary| summary.count > 0) {
            sections.extend([severities(summary), categories(summary)]);
        }
        let uid = scan.metadata.uid.clone().unwrap_or_default();
        Self { title: format!("Scan {name} {outcome}"), sections, uid }
    }
}

/// Parameters are left out: scanners take passwords and tokens there.
fn details(scan: &Scan, excepted: Option<u64>) -> Section {
    let facts = [
        ("Type", Some(scan.spec.scan_type.clone())),
        ("Namespace", scan.metadata.namespace.clone()),
        ("Created", scan.metadata.creation_timestamp.as_ref().map(|time| time.0.to_string())),
        ("Excepted, and not counted", excepted.map(|count| count.to_string())),
    ];
    let fact =
        |(label, value): (&str, Option<String>)| Some(format!("{label}: {}", line(&value?, MAX_LINE_CHARS)));
    Section { heading: "Scan", lines: facts.into_iter().filter_map(fact).collect() }
}

fn severities(summary: &Summary) -> Section {
    let other = summary.unrated();
    let line = |(severity, count): (Severity, u64)| {
        let (initial, rest) = severity.as_str().split_at(1);
        format!("{initial}{}: {count}", rest.to_lowercase())
    };
    let mut lines: Vec<_> = summary.severities.worst_first().map(line).collect();
    lines.extend((other > 0).then(|| format!("Unknown: {other}")));
    Section { heading: "Findings by severity", lines }
}

fn categories(summary: &Summary) -> Section {
    let mut counts: Vec<_> = summary.categories.iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(**count));
    let (listed, rest) = counts.split_at(counts.len().min(LISTED_CATEGORIES));
    let mut lines: Vec<_> =
        listed.iter().map(|(name, count)| format!("{}: {count}", line(name, MAX_LINE_CHARS))).collect();
    let rest: u64 = rest.iter().map(|(_, count)| **count).sum();
    lines.extend((rest > 0).then(|| format!("Further categories: {rest}")));
    Section { heading: "Findings by category", lines }
}

fn line(text: &str, max_chars: usize) -> String {
    let mut characters = printable(text);
    let mut line: String = characters.by_ref().take(max_chars).collect();
    line.extend(characters.next().map(|_| '…'));
    line
}
