//! The members of a JSON object, written one by one and found again by name.

use serde::Serialize;
use serde_json::Value;

use crate::encode;
use crate::record::Cell;

#[derive(Default)]
pub(crate) struct Members {
    /// Each member with a comma before it.
    pub json: String,
    spans: Vec<Span>,
    pub error: Option<serde_json::Error>,
}

/// Where a member's value is in the JSON. Its name and `":` stand just before it.
#[derive(Clone, Copy)]
struct Span {
    name_length: usize,
    start: usize,
    end: usize,
}

#[expect(clippy::inline_always, reason = "a literal name is then copied or compared without a call")]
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
    #[inline(always)]
    pub fn push(&mut self, name: &'static str, value: impl Serialize) {
        self.json.push_str(",\"");
        self.json.push_str(name);
        self.json.push_str("\":");
        self.finish(name.len(), value);
    }

    /// For a name that comes from the report.
    pub fn push_any(&mut self, name: &str, value: &Value) {
        self.json.push(',');
        let start = self.json.len();
        self.write(name);
        let name_length = self.json.len() - start - r#""""#.len();
        self.json.push(':');
        self.finish(name_length, value);
    }

    pub fn extend(&mut self, other: &Self) {
        let by = self.json.len();
        self.spans.extend(other.spans.iter().map(|it| Span {
            start: it.start + by,
            end: it.end + by,
            ..*it
        }));
        self.json.push_str(&other.json);
    }

    #[inline(always)]
    pub fn get(&self, name: &str) -> Cell<'_> {
        let is_named = |span: &&Span| {
            span.name_length == name.len()
                && self.json.as_bytes()[..span.start - 2].ends_with(name.as_bytes())
        };
        let span = self.spans.iter().find(is_named);
        span.map_or(Cell::Absent, |span| Cell::Written(&self.json[span.start..span.end]))
    }

    #[inline(never)]
    fn finish(&mut self, name_length: usize, value: impl Serialize) {
        let start = self.json.len();
        self.write(value);
        self.spans.push(Span { name_length, start, end: self.json.len() });
    }

    #[inline]
    fn write(&mut self, value: impl Serialize) {
        if let Err(error) = encode::append(&mut self.json, &value) {
            self.error = Some(error);
        }
    }
}
