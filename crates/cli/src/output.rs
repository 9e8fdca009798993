//! Standard output: the forms that `-o` names, and the writing of objects and lines.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use scanmill_findings::export::Format;
use serde::Serialize;

use crate::terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Export(Format),
    Yaml,
}

impl Output {
    pub const JSON: Self = Self::Export(Format::Json);

    /// What findings can be written as.
    pub fn of_findings() -> impl TypedValueParser<Value = Self> {
        Self::among(&Format::ALL)
    }

    /// What any object can be written as.
    pub fn of_objects() -> impl TypedValueParser<Value = Self> {
        Self::among(&[Format::Json])
    }

    fn among(formats: &[Format]) -> impl TypedValueParser<Value = Self> + use<> {
        let names = formats.iter().map(|format| format.name()).chain(["yaml"]);
        PossibleValuesParser::new(names).map(|name| name.parse().map_or(Self::Yaml, Self::Export))
    }
}

/// As JSON if that is asked for, and else as YAML.
pub fn print(object: &impl Serialize, output: Output) -> Result<()> {
    let text =
        if output == Output::JSON { serde_json::to_string_pretty(object)? + "\n" } else { yaml(object)? };
    Ok(io::stdout().write_all(escaped(&text).as_bytes())?)
}

pub fn yaml(object: &impl Serialize) -> io::Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(object, options).map(|text| escaped(&text)).map_err(io::Error::other)
}

/// Both serializers let the marks that reverse text through. In quotes, `\uXXXX` reads back as the same.
fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character < '\u{7f}' || terminal::line(character).starts_with(character) {
            escaped.push(character);
        } else {
            escaped.extend(format!("\\u{:04x}", u32::from(character)).chars());
        }
    }
    escaped
}

pub fn print_lines(lines: impl IntoIterator<Item = impl Display>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| stdout.write_all(terminal::line(line).as_bytes()))?;
    Ok(stdout.flush()?)
}

/// Pads each cell but the last of its row to the width of its column.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let pad = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(pad).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_character_reaches_the_terminal_through_yaml() {
        let texts = ["a\u{1b}[2Jb", "a\u{9b}b\u{202e}", "two\nlines\r", "ü"];
        let text = yaml(&texts).unwrap();
        assert!(
            text.lines().count() == 4 && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']),
            "{text}"
        );
        assert_eq!(serde_saphyr::from_str::<Vec<String>>(&text).unwrap(), texts);
    }
}
