//! Fits the columns to the terminal, and writes rows into them.
//!
//! Where one line would leave the columns too narrow to read, each row takes two: what was found, and
//! under it where that is and how to fix it.

use std::io::{self, Write};
use std::mem;

use unicode_width::UnicodeWidthStr;

use super::column::Column;
use super::row::{BOLD, Row};
use crate::export::{Options, Output};

const SPACING: usize = 2;
/// From this width on, a row's second line can afford to leave the severity's column clear.
const WIDE_TERMINAL: usize = 100;
/// In a pipe, one long cell should not push every row's other columns off to the right.
const MAX_PADDED_WIDTH: usize = 100;

pub(super) struct Grid {
    lines: Vec<Line>,
    clips: bool,
    colour: bool,
}

struct Line {
    indent: usize,
    widths: Vec<(Column, usize)>,
}

impl Grid {
    /// Takes the columns to show, each with the width that would cut nothing.
    pub fn new(widths: Vec<(Column, usize)>, options: &Options) -> Self {
        let line = Line { indent: 0, widths };
        let lines = match options.width {
            None => vec![line.capped(|_| MAX_PADDED_WIDTH)],
            Some(limit) if line.capped(Column::readable_width).width() <= limit => vec![line.fitted(limit)],
            Some(limit) => line.split(limit).map(|line| line.fitted(limit)).into(),
        };
        Self { lines, clips: options.width.is_some(), colour: options.colour }
    }

    pub fn write_heading(&self, output: &mut Output) -> io::Result<()> {
        self.write(output, |column| (column.heading(), Some(BOLD)))
    }

    pub fn write_row(&self, output: &mut Output, row: &Row) -> io::Result<()> {
        self.write(output, |column| (row.cell(column), row.style(column)))
    }

    /// `cell` gives a column's text and its style.
    fn write<'a>(
        &self,
        output: &mut Output,
        cell: impl Fn(Column) -> (&'a str, Option<&'a str>),
    ) -> io::Result<()> {
        let has_text = |line: &&Line| line.widths.iter().any(|&(column, _)| !cell(column).0.is_empty());
        for line in self.lines.iter().filter(has_text) {
            let mut padding = line.indent;
            for &(column, width) in &line.widths {
                let (text, style) = cell(column);
                let text = if self.clips { column.clip(text, width) } else { text.into() };
                if !text.is_empty() {
                    write!(output, "{:1$}", "", mem::take(&mut padding))?;
                    match style.filter(|_| self.colour) {
                        Some(style) => write!(output, "\x1b[{style}m{text}\x1b[0m")?,
                        None => write!(output, "{text}")?,
                    }
                }
                padding += width.saturating_sub(text.width()) + SPACING;
            }
            writeln!(output)?;
        }
        Ok(())
    }
}

impl Line {
    fn width(&self) -> usize {
        let spaced: usize = self.widths.iter().map(|(_, width)| width + SPACING).sum();
        self.indent + spaced.saturating_sub(SPACING)
    }

    fn capped(&self, most: impl Fn(Column) -> usize) -> Self {
        let widths = self.widths.iter().map(|&(column, width)| (column, width.min(most(column))));
        Self { indent: self.indent, widths: widths.collect() }
    }

    fn split(self, limit: usize) -> [Self; 2] {
        let labels = self.widths.iter().filter(|&&(column, _)| column <= Column::Severity);
        let indent =
            if limit < WIDE_TERMINAL { SPACING } else { labels.map(|(_, width)| width + SPACING).sum() };
        let (what, details) = self.widths.into_iter().partition(|&(column, _)| column <= Column::Finding);
        [Self { indent: 0, widths: what }, Self { indent, widths: details }]
    }

    /// The column that has the most room for what it needs gives way first. An advisory's id and the
    /// severity are of no use when cut, so they give way last.
    fn fitted(&self, limit: usize) -> Self {
        let mut line = self.capped(|_| limit);
        while line.width() > limit {
            let can_shrink = line.widths.iter_mut().filter(|(_, width)| *width > 1);
            let roomiest = can_shrink.max_by_key(|(column, width)| {
                let needed = column.readable_width();
                (*column > Column::Rule || *width > needed, 100 * *width / needed)
            });
            let Some((_, width)) = roomiest else { break };
            *width -= 1;
        }
        line
    }
}
