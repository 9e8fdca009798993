//! Findings in the forms that people and other tools read.
//!
//! Every format streams, and in each one the text of a finding stays text: never markup, a formula or
//! a terminal command.

mod caveats;
mod csv;
mod entry;
mod html;
mod json;
mod row;
mod sarif;
mod table;
mod text;

use std::borrow::Cow;
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::str::FromStr;

use jiff::Timestamp;
use serde::Serialize;
pub use text::{age, printable};

use self::entry::Entry;
pub use self::row::{Detail, write_row};
use crate::diff::Change;
use crate::{Finding, Summary};

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    Sarif,
    Html,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Table, Self::Json, Self::Csv, Self::Sarif, Self::Html];

    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Sarif => "sarif",
            Self::Html => "html",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let format = Self::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(name));
        format.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// Each format uses the options that concern it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For a diff, whose findings come through [`Exporter::write_change`]: the changes that it looked for.
    pub changes: &'static [Change],
    /// The flags that left findings out. The HTML report names them.
    pub filters: Vec<String>,
    /// The terminal's columns. Without it, the table cuts nothing short.
    pub width: Option<usize>,
    /// Whether the table uses ANSI colours.
    pub colour: bool,
    /// The findings come from any namespace, so the table names it.
    pub namespaces: bool,
    /// The findings have sightings, so the table gives each one's ID, target and age at this time.
    pub dated_at: Option<Timestamp>,
    /// The HTML report's heading, and the line under it.
    pub title: String,
    pub subtitle: String,
    /// The roots of the cascade. The HTML report draws it. It, the table and SARIF say if a Scan is not `Done`.
    pub scans: Vec<ScanNode>,
    /// How many Scans have a findings file that could not be had. The same formats say so.
    pub missing: usize,
}

impl Options {
    fn is_diff(&self) -> bool {
        !self.changes.is_empty()
    }
}

/// A Scan and those it started. The report counts its findings by their `scan`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ScanNode {
    pub name: String,
    pub namespace: String,
    pub scan_type: String,
    pub state: String,
    pub children: Vec<ScanNode>,
}

/// Writes findings in one format. The output is whole only after [`finish`](Self::finish).
pub struct Exporter<'a> {
    format: Format,
    output: Output<'a>,
    layout: Box<dyn Layout + Send>,
    summary: Summary,
    is_diff: bool,
}

type Output<'a> = BufWriter<Box<dyn Write + Send + 'a>>;

/// What differs between the formats, once their opening is written.
trait Layout {
    fn entry(&mut self, output: &mut Output, entry: &Entry) -> io::Result<()>;

    fn doubt(&mut self, _reason: &str) {}

    fn close(&mut self, _output: &mut Output, _written: &Summary) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> Exporter<'a> {
    pub fn new(format: Format, options: &Options, output: impl Write + Send + 'a) -> io::Result<Self> {
        let mut output: Output = BufWriter::with_capacity(BUFFER_BYTES, Box::new(output));
        let layout: Box<dyn Layout + Send> = match format {
            Format::Table => Box::new(table::Table::new(options)),
            Format::Json => Box::new(json::Json::open(&mut output)?),
            Format::Csv => Box::new(csv::Csv::open(&mut output, options)?),
            Format::Sarif => Box::new(sarif::Sarif::open(&mut output, options)?),
            Format::Html => Box::new(html::Html::open(&mut output, options)?),
        };
        Ok(Self { format, output, layout, summary: Summary::default(), is_diff: options.is_diff() })
    }

    /// In a diff, the finding is written as a new one.
    pub fn write(&mut self, finding: &Finding) -> io::Result<()> {
        self.write_change(Change::New, finding)
    }

    /// The change shows only with [`Options::changes`].
    pub fn write_change(&mut self, change: Change, finding: &Finding) -> io::Result<()> {
        let shown = self.fit_to_show(finding);
        let change = self.is_diff.then_some(change);
        let entry = Entry { finding: &shown, stored: finding, change, index: self.summary.count };
        self.summary.add(&shown);
        self.layout.entry(&mut self.output, &entry)
    }

    /// Notes why findings may be missing. The HTML report shows it, since its reader sees no terminal.
    pub fn doubt(&mut self, reason: &str) {
        self.layout.doubt(reason);
    }

    /// Every finding passes through here before a format sees it.
    fn fit_to_show<'f>(&self, finding: &'f Finding) -> Cow<'f, Finding> {
        // JSON is the findings file, and serves as a baseline, so it stays whole.
        if self.format == Format::Json { Cow::Borrowed(finding) } else { finding.without_secrets() }
    }

    /// Ends the document, flushes it, and gives the counts of all that was written.
    pub fn finish(mut self) -> io::Result<Summary> {
        self.layout.close(&mut self.output, &self.summary)?;
        self.output.flush()?;
        Ok(self.summary)
    }
}
