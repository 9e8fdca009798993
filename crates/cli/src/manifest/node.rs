//! YAML as JSON values, with the line of every field.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{Spanned, UserMessageFormatter};

use super::allowance::Allowance;

/// Where a value and its parts were written. A list's items go by their index.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub first: u64,
    parts: BTreeMap<String, Lines>,
}

impl Lines {
    pub fn take(&mut self, part: &str) -> Self {
        self.parts.remove(part).unwrap_or_default()
    }

    /// The line of the longest beginning of `field` that exists.
    pub fn of(&self, field: &str) -> Option<u64> {
        let field = field.trim_start_matches(['.', '[', ']']);
        // A label's key may hold dots itself.
        let mut ends = field.match_indices(['.', '[', ']']).map(|(end, _)| end).chain([field.len()]);
        let (part, rest) = ends.find_map(|end| Some((self.parts.get(&field[..end])?, &field[end..])))?;
        part.of(rest).or(Some(part.first))
    }

    fn shift(&mut self, by: u64) {
        self.first += by;
        self.parts.values_mut().for_each(|part| part.shift(by));
    }
}

/// The line and the cause.
type SyntaxError = (Option<u64>, String);

pub fn documents(text: &str, lines_before: u64) -> Result<Vec<(Value, Lines)>, SyntaxError> {
    let (allowance, mut documents) = (Allowance::for_text(text), Vec::new());
    for (text, lines_within) in split(text) {
        let lines_before = lines_before + lines_within;
        // kubectl reads YAML 1.1, where `0644` is octal and `no` is false. The latter is the default here.
        let options =
            allowance.limit(serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false });
        let nodes =
            serde_saphyr::from_multiple_with_options::<Spanned<Node>>(text, options).map_err(|error| {
                let line = error.location().map(|place| place.line() + lines_before);
                let message = error.render_with_formatter(&UserMessageFormatter);
                (line, message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned())
            })?;
        documents.extend(nodes.into_iter().map(|node| {
            let (value, mut lines) = node.value.at(node.referenced.line());
            lines.shift(lines_before);
            (value, lines)
        }));
    }
    Ok(documents)
}

/// Each document, and the number of lines before it. Given all at once, the library would clear every
/// anchor so far at each document, which takes quadratic time.
fn split(text: &str) -> Vec<(&str, u64)> {
    let (mut documents, mut start, mut end, mut lines_before) = (Vec::new(), 0, 0, 0);
    let mut follows_directive = false;
    for (line, number) in text.split_inclusive('\n').zip(0..) {
        let is_marker =
            |marker| line.strip_prefix(marker).is_some_and(|rest| rest.starts_with([' ', '\t', '\r', '\n']));
        // A directive such as `%YAML` belongs to the document after it.
        let cut = if is_marker("---") && !std::mem::take(&mut follows_directive) {
            Some((end, number))
        } else {
            is_marker("...").then_some((end + line.len(), number + 1))
        };
        if let Some(cut) = cut {
            documents.push((&text[start..cut.0], lines_before));
            (start, lines_before) = cut;
        }
        follows_directive |= line.starts_with('%');
        end += line.len();
    }
    documents.push((&text[start..], lines_before));
    documents
}

struct Node(Value, BTreeMap<String, Lines>);

impl Node {
    fn at(self, first: u64) -> (Value, Lines) {
        (self.0, Lines { first, parts: self.1 })
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($visit:ident($scalar:ty)),*) => {$(
        fn $visit<E>(self, scalar: $scalar) -> Result<Node, E> {
            Ok(Node(scalar.into(), BTreeMap::new()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node(Value::Null, BTreeMap::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let (mut items, mut parts) = (Vec::new(), BTreeMap::new());
        while let Some(item) = list.next_element::<Spanned<Node>>()? {
            let (value, lines) = item.value.at(item.referenced.line());
            parts.insert(items.len().to_string(), lines);
            items.push(value);
        }
        Ok(Node(items.into(), parts))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (mut fields, mut parts) = (Map::new(), BTreeMap::new());
        while let Some((key, node)) = map.next_entry::<Spanned<String>, Node>()? {
            let (value, lines) = node.at(key.referenced.line());
            parts.insert(key.value.clone(), lines);
            fields.insert(key.value, value);
        }
        Ok(Node(fields.into(), parts))
    }
}
