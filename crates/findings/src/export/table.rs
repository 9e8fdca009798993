//! A table for the terminal.
//!
//! The first rows are held back to size the columns. If the findings end among them, they are also sorted.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::mem;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Entry, Layout, Options, Output, printable};
use crate::diff::Change;
use crate::{Severity, Summary};

const MAX_HELD_ROWS: usize = 10_000;
const MAX_HELD_BYTES: usize = 16 << 20;
/// One long name should not push every row's other columns off to the right.
const MAX_PADDED_WIDTH: usize = 100;
const GAP: usize = 2;

const HEADINGS: [&str; 6] = ["CHANGE", "SEVERITY", "NAME", "CATEGORY", "LOCATION", "SCAN"];
const CHANGE: usize = 0;
const SEVERITY: usize = 1;
const NAME: usize = 2;
const SCAN: usize = 5;

pub(super) struct Table {
    width: Option<usize>,
    colour: bool,
    is_diff: bool,
    held: Vec<Row>,
    held_bytes: usize,
    /// Set once the heading is out. A column that is left out has width 0.
    widths: Option<[usize; 6]>,
    /// The footer counts severities, or in a diff the changes.
    summary: Summary,
    changes: [u64; Change::ALL.len()],
}

#[derive(Default)]
struct Row {
    cells: [String; 6],
    change: Option<Change>,
    severity: Option<Severity>,
}

impl Table {
    pub fn new(options: &Options) -> Self {
        Self {
            width: options.width,
            colour: options.colour,
            is_diff: options.diff,
            held: Vec::new(),
            held_bytes: 0,
            widths: None,
            summary: Summary::default(),
            changes: Default::default(),
        }
    }

    /// Writes the heading and the rows held so far. `is_all` says that none will follow.
    fn release(&mut self, output: &mut Output, is_all: bool) -> io::Result<()> {
        let mut rows = mem::take(&mut self.held);
        if is_all {
            // An unknown severity comes first, since it may be the worst.
            rows.sort_by_key(|row| (row.change, row.severity.map(Reverse)));
        }
        let widths = *self.widths.insert(self.fit(&rows, is_all));
        let heading = Row { cells: HEADINGS.map(str::to_owned), ..Row::default() };
        self.write_row(output, &heading, widths, ["1"; 6])?;
        rows.iter().try_for_each(|row| self.write_row(output, row, widths, row.styles()))
    }

    fn fit(&self, rows: &[Row], is_all: bool) -> [usize; 6] {
        let mut widths = HEADINGS.map(str::len);
        for row in rows {
            for (width, cell) in widths.iter_mut().zip(&row.cells) {
                *width = cell.width().max(*width);
            }
        }
        widths[CHANGE] = if self.is_diff { Change::Unchanged.as_str().len() } else { 0 };
        widths[SEVERITY] = Severity::Informational.as_str().len();
        if is_all && rows.iter().all(|row| row.cells[SCAN] == rows[0].cells[SCAN]) {
            widths[SCAN] = 0;
        }
        let Some(limit) = self.width else { return widths.map(|width| width.min(MAX_PADDED_WIDTH)) };

        // The widest text column gives way first, and the name counts as half as wide as it is.
        widths[NAME..].iter_mut().for_each(|width| *width = limit.min(*width));
        while widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>() > limit + GAP
        {
            let can_shrink = (NAME..widths.len()).filter(|&column| widths[column] > 1);
            let widest = can_shrink.max_by_key(|&column| widths[column] * if column == NAME { 1 } else { 2 });
            let Some(widest) = widest else { break };
            widths[widest] -= 1;
        }
        widths
    }

    fn write_row(
        &self,
        output: &mut Output,
        row: &Row,
        widths: [usize; 6],
        styles: [&str; 6],
    ) -> io::Result<()> {
        let mut padding = 0;
        for ((cell, width), style) in
            row.cells.iter().zip(widths).zip(styles).filter(|((_, width), _)| *width > 0)
        {
            let (text, ellipsis) = if self.width.is_some() { clip(cell, width) } else { (cell.as_str(), "") };
            if !cell.is_empty() {
                write!(output, "{:1$}", "", mem::take(&mut padding))?;
                if self.colour && !style.is_empty() {
                    write!(output, "\x1b[{style}m{text}{ellipsis}\x1b[0m")?;
                } else {
                    write!(output, "{text}{ellipsis}")?;
                }
            }
            padding += width.saturating_sub(text.width() + ellipsis.width()) + GAP;
        }
        writeln!(output)
    }

    fn footer(&self) -> String {
        let count = self.summary.count;
        let unrated = listing(&[(self.summary.unrated(), "of unknown severity")]);
        let severities = [self.summary.severities.to_string(), unrated].join(", ");
        let severities = severities.trim_matches([',', ' ']);
        let changes = listing(&Change::ALL.map(|change| (self.changes[change as usize], change.as_str())));
        match count {
            _ if !changes.is_empty() => changes,
            0 => "No findings.".to_owned(),
            1 => format!("1 finding: {severities}"),
            _ => format!("{count} findings: {severities}"),
        }
    }
}

impl Layout for Table {
    fn entry(&mut self, output: &mut Output, entry: Entry) -> io::Result<()> {
        let Entry { finding, change, .. } = entry;
        match change {
            Some(change) => self.changes[change as usize] += 1,
            None => self.summary.add(finding),
        }
        let cells = [
            change.map(Change::as_str).unwrap_or_default(),
            entry.severity(),
            finding.name(),
            finding.category(),
            finding.location().unwrap_or_default(),
            entry.scan("name"),
        ];
        let row =
            Row { cells: cells.map(|cell| printable(cell).collect()), change, severity: finding.severity() };
        if let Some(widths) = self.widths {
            return self.write_row(output, &row, widths, row.styles());
        }
        self.held_bytes += row.cells.iter().map(String::len).sum::<usize>();
        self.held.push(row);
        let is_full = self.held.len() > MAX_HELD_ROWS || self.held_bytes > MAX_HELD_BYTES;
        if is_full { self.release(output, false) } else { Ok(()) }
    }

    fn close(&mut self, output: &mut Output) -> io::Result<()> {
        if !self.held.is_empty() {
            self.release(output, true)?;
        }
        writeln!(output, "{}{}", if self.widths.is_some() { "\n" } else { "" }, self.footer())
    }
}

impl Row {
    /// Each cell's ANSI style.
    fn styles(&self) -> [&'static str; 6] {
        let change = match self.change {
            Some(Change::New) => "1",
            Some(Change::Fixed) => "32",
            _ => "2",
        };
        let severity = match self.severity {
            Some(Severity::High | Severity::Critical) | None => "1;31",
            Some(Severity::Medium) => "33",
            Some(Severity::Low) => "36",
            Some(Severity::Informational) => "2",
        };
        [change, severity, "", "", "", "2"]
    }
}

/// The start of `text` and an ellipsis, if it is wider than `width` columns.
fn clip(text: &str, width: usize) -> (&str, &'static str) {
    if text.width() <= width {
        return (text, "");
    }
    let mut used = 0;
    let first_too_many = text.char_indices().find(|&(_, character)| {
        // The emoji selector has no width itself, but widens what it follows.
        used += if character == '\u{fe0f}' { 1 } else { character.width().unwrap_or_default() };
        used >= width
    });
    (&text[..first_too_many.map_or(0, |(end, _)| end)], "…")
}

fn listing(counts: &[(u64, &str)]) -> String {
    let present = counts.iter().filter(|(count, _)| *count > 0);
    present.map(|(count, what)| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
}
