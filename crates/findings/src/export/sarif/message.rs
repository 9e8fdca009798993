//! The text of results, rules and notifications.

use serde_json::{Value, json};

use super::limits::{MAX_TEXT_CHARS, shortened};
use crate::Facts;
use crate::export::Entry;

/// What was found, where, and how to fix it.
pub(super) fn of_result(entry: &Entry, facts: &Facts) -> String {
    // An advisory is described once, in its rule.
    let is_advisory = facts.rule.is_some() && facts.installed.is_some();
    let description = entry.finding.description().filter(|_| !is_advisory).unwrap_or_default();
    let rest = description.strip_prefix(&*facts.title).unwrap_or(description);
    lines(&[
        ("", text_or(&facts.title, "Unnamed finding")),
        ("", rest),
        ("Package: ", &facts.dependency().unwrap_or_default()),
        ("Where: ", &entry.place(facts)),
        ("Fix: ", &facts.fix().unwrap_or_default()),
    ])
}

pub(super) fn of_gap(entry: &Entry) -> String {
    let facts = entry.finding.facts();
    let title = text_or(&facts.title, crate::gap::CATEGORY);
    lines(&[("", title), ("Where: ", &entry.place(&facts)), ("Scan: ", entry.scan("name"))])
}

/// A line for each label that has a text.
pub(super) fn lines(parts: &[(&str, &str)]) -> String {
    let present = parts.iter().map(|(label, text)| (label, text.trim())).filter(|(_, text)| !text.is_empty());
    let lines = present.map(|(label, text)| format!("{label}{}", shortened(text, MAX_TEXT_CHARS)));
    lines.collect::<Vec<_>>().join("\n")
}

/// GitHub refuses an empty text wherever it requires one.
pub(super) fn text_or<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if text.trim().is_empty() { otherwise } else { text }
}

/// A message (3.11). Many readers undo doubled braces only in one that has arguments.
pub(super) fn plain(text: &str) -> Value {
    json!({"text": escaped(text), "arguments": []})
}

/// A rule's description (3.12). Escapes count towards the limit, and none may be cut in half.
pub(super) fn description(text: &str) -> Value {
    let mut room = MAX_TEXT_CHARS;
    loop {
        let text = escaped(&shortened(text, room));
        match text.chars().count().saturating_sub(MAX_TEXT_CHARS) {
            0 => return json!({"text": text}),
            // Escaping at most doubles a character.
            excess => room -= excess.div_ceil(2),
        }
    }
}

/// Even plain text has placeholders (3.11.5) and links (3.11.6).
pub(super) fn escaped(text: &str) -> String {
    let text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") { text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]") } else { text }
}
