//! A table for the terminal: what was found, where, and how to fix it.
//!
//! The first rows are held back to size the columns. If the findings end among them, they are also sorted.

mod column;
mod footer;
mod grid;
mod row;

use std::io::{self, Write};
use std::mem;

use self::column::Column;
use self::footer::Footer;
use self::grid::Grid;
use self::row::Row;
use super::{Entry, Layout, Options, Output, caveats};
use crate::Summary;

const MAX_HELD_ROWS: usize = 10_000;
const MAX_HELD_BYTES: usize = 16 << 20;

pub(super) struct Table {
    options: Options,
    held: Vec<Row>,
    held_bytes: usize,
    /// Set once the heading is out.
    grid: Option<Grid>,
    footer: Footer,
}

impl Table {
    pub fn new(options: &Options) -> Self {
        Self {
            options: options.clone(),
            held: Vec::new(),
            held_bytes: 0,
            grid: None,
            footer: Footer::default(),
        }
    }

    /// Writes the heading and the rows held so far. `is_all` says that none will follow.
    fn release(&mut self, output: &mut Output, is_all: bool) -> io::Result<()> {
        let mut rows = mem::take(&mut self.held);
        if is_all {
            rows.sort_by_key(Row::rank);
        }
        let widths = Column::ALL.into_iter().filter(|&it| self.shows(it, &rows, is_all)).map(|column| {
            let room_for_later_rows = if is_all { 0 } else { column.readable_width() };
            let widest = rows.iter().map(|row| row.width(column)).max().unwrap_or_default();
            (column, widest.max(column.heading().len()).max(room_for_later_rows))
        });
        let grid = Grid::new(widths.collect(), &self.options);
        let grid = self.grid.insert(grid);
        grid.write_heading(output)?;
        rows.iter().try_for_each(|row| grid.write_row(output, row))
    }

    /// A column is left out only if it is known to say nothing.
    fn shows(&self, column: Column, rows: &[Row], is_all: bool) -> bool {
        let differs_from = |text| !is_all || rows.iter().any(|row| row.cell(column) != text);
        match column {
            Column::Change => self.options.is_diff(),
            Column::Id | Column::Age | Column::Target => self.options.dated_at.is_some(),
            Column::Scan if self.options.dated_at.is_some() => false,
            Column::Namespace => self.options.namespaces && differs_from(""),
            Column::Scan if !self.options.namespaces => differs_from(rows[0].cell(column)),
            _ => differs_from(""),
        }
    }
}

impl Layout for Table {
    fn entry(&mut self, output: &mut Output, entry: &Entry) -> io::Result<()> {
        self.footer.count(entry);
        let row = Row::of(entry, self.options.dated_at);
        if let Some(grid) = &self.grid {
            return grid.write_row(output, &row);
        }
        self.held_bytes += row.bytes();
        self.held.push(row);
        let is_full = self.held.len() > MAX_HELD_ROWS || self.held_bytes > MAX_HELD_BYTES;
        if is_full { self.release(output, false) } else { Ok(()) }
    }

    fn close(&mut self, output: &mut Output, written: &Summary) -> io::Result<()> {
        if !self.held.is_empty() {
            self.release(output, true)?;
        }
        if self.grid.is_some() {
            writeln!(output)?;
        }
        self.footer.write(output, &caveats::all(&self.options, written))
    }
}
