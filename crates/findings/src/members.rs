//! The members of a JSON object, written one by one and found again by name.

use serde::Serialize;
use serde_json::Value;

use crate::cell::Cell;

#[derive(Default)]
pub(crate) struct Members {
    /// Each member with a comma before it.
    pub json: Vec<u8>,
    spans: Vec<Span>,
    pub error: Option<serde_json::Error>,
}

/// Offsets in the JSON.
#[derive(Clone, Copy)]
struct Span {
    comma: usize,
    value: usize,
    end: usize,
}

/// What stands around a name: `,"":`.
const PUNCTUATION: usize = 4;

impl Members {
    /// For values that cannot fail to serialize, such as strings and lists of them.
    pub fn with(mut self, name: &'static str, value: impl Serialize) -> Self {
        self.push(name, value);
        self
    }

    pub fn clear(&mut self) {
        self.json.clear();
        self.spans.clear();
    }

    /// Names are literals in this crate and need no escaping.
    #[inline]
    pub fn push(&mut self, name: &'static str, value: impl Serialize) {
        let comma = self.json.len();
        self.json.extend_from_slice(b",\"");
        self.json.extend_from_slice(name.as_bytes());
        self.json.extend_from_slice(b"\":");
        self.finish(comma, value);
    }

    /// For a name that comes from the report.
    pub fn push_any(&mut self, name: &str, value: &Value) {
        let comma = self.json.len();
        self.json.push(b',');
        self.write(name);
        self.json.push(b':');
        self.finish(comma, value);
    }

    pub fn extend(&mut self, other: &Self) {
        let by = self.json.len();
        let moved = |it: &Span| Span { comma: it.comma + by, value: it.value + by, end: it.end + by };
        self.spans.extend(other.spans.iter().map(moved));
        self.json.extend_from_slice(&other.json);
    }

    #[inline]
    pub fn get(&self, name: &str) -> Cell<'_> {
        let is_named = |span: &&Span| {
            span.value - span.comma == name.len() + PUNCTUATION
                && self.json[span.comma + 2..span.value - 2] == *name.as_bytes()
        };
        self.spans
            .iter()
            .find(is_named)
            .map_or(Cell::Absent, |span| Cell::Written(&self.json[span.value..span.end]))
    }

    #[inline]
    fn finish(&mut self, comma: usize, value: impl Serialize) {
        let start = self.json.len();
        self.write(value);
        self.spans.push(Span { comma, value: start, end: self.json.len() });
    }

    #[inline]
    fn write(&mut self, value: impl Serialize) {
        if let Err(error) = serde_json::to_writer(&mut self.json, &value) {
            self.error = Some(error);
        }
    }
}
