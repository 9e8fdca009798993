//! A findings file, and the JSON that the SARIF and HTML formats are made of.

use std::io::{self, Write};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::ser::Formatter;

use super::text::is_control;
use super::{Entry, Layout, Output};
use crate::Summary;

pub(super) struct Json;

impl Json {
    pub fn open(output: &mut Output) -> io::Result<Self> {
        output.write_all(b"[").map(|()| Self)
    }
}

impl Layout for Json {
    fn entry(&mut self, output: &mut Output, entry: &Entry) -> io::Result<()> {
        output.write_all(separator(entry.index))?;
        write(output, entry)
    }

    fn close(&mut self, output: &mut Output, _: &Summary) -> io::Result<()> {
        output.write_all(b"\n]\n")
    }
}

/// The finding itself, led by its `change` in a diff.
impl Serialize for Entry<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(change) = self.change else { return self.finding.serialize(serializer) };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("change", change.as_str())?;
        for (name, value) in self.finding.iter().filter(|(name, _)| *name != "change") {
            map.serialize_entry(name, value)?;
        }
        map.end()
    }
}

/// What goes before the item at `index` of an array.
pub(super) fn separator(index: u64) -> &'static [u8] {
    if index == 0 { b"\n" } else { b",\n" }
}

/// Writes JSON that is safe on a terminal and inside an HTML script element, and decodes to the same value.
pub(super) fn write(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(output, Inert))?)
}

/// JSON itself asks for escapes only below U+0020.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, output: &mut W, mut text: &str) -> io::Result<()> {
        if text.bytes().any(|byte| byte == b'<' || byte > b'~') {
            while let Some((at, found)) = text.char_indices().find(|&(_, it)| it == '<' || is_control(it)) {
                write!(output, "{}\\u{:04x}", &text[..at], u32::from(found))?;
                text = &text[at + found.len_utf8()..];
            }
        }
        output.write_all(text.as_bytes())
    }
}
