//! A result's location. GitHub needs one, as a path from the repository's root with a region.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::limits::{MAX_NAME_CHARS, MAX_TEXT_CHARS, shortened};
use crate::Facts;
use crate::address::image_repository;
use crate::export::Entry;
use crate::location::semgrep_place;

/// The folder that is made up for findings that are in no file.
const TARGETS: &str = "scanned";
/// GitHub reads a line's number as 32 bits.
const MAX_LINE: u64 = i32::MAX as u64;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub(super) fn of(entry: &Entry, facts: &Facts) -> Value {
    let place = entry.place(facts);
    let (path, lines) = source(facts, &place).unwrap_or_else(|| (stand_in(facts), None));
    let (start, end) = lines.filter(|(start, _)| (1..=MAX_LINE).contains(start)).unwrap_or((1, 1));
    let mut location = json!({"physicalLocation": {
        "artifactLocation": {"uri": utf8_percent_encode(&path, ESCAPED).to_string()},
        // GitHub lists the columns as required, and findings have none.
        "region": {"startLine": start, "startColumn": 1, "endLine": end.clamp(start, MAX_LINE), "endColumn": 1},
    }});
    if !place.is_empty() {
        location["logicalLocations"] = json!([{"fullyQualifiedName": shortened(&place, MAX_TEXT_CHARS)}]);
    }
    location
}

/// The finding's file, with its first and last line.
fn source(facts: &Facts, place: &str) -> Option<(String, Option<(u64, u64)>)> {
    let (file, lines) = match &facts.file {
        Some(file) => (&**file, facts.line.map(|line| (line, facts.end_line.unwrap_or(line)))),
        // A parser image may write its location as semgrep's does.
        None => Some(semgrep_place(place)).filter(|(_, lines)| lines.is_some())?,
    };
    let file = file.strip_prefix("file://").unwrap_or(file);
    let path = relative(file);
    (!path.is_empty() && !file.contains("://")).then_some((path, lines))
}

/// A path named after what was scanned. A new path is a new alert, so it has no image tag and no query.
fn stand_in(facts: &Facts) -> String {
    let image = facts.image.as_deref().map(image_repository);
    let target = facts.host.as_deref().or(facts.resource.as_deref()).or(image).unwrap_or_default();
    let name = relative(&shortened(target, MAX_NAME_CHARS));
    format!("{TARGETS}/{}", if name.is_empty() { "target" } else { &name })
}

/// `path` with no root, and with no step that stays in place or leads out.
fn relative(path: &str) -> String {
    let mut steps = Vec::new();
    for step in path.split(['/', '\\']) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}
