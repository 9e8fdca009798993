//! A finding as the cells of a row.

use std::cmp::Reverse;

use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::column::{Column, ID_LENGTH};
use crate::diff::Change;
use crate::export::entry::{Entry, Standing};
use crate::export::{age, printable};
use crate::{Severity, Sighting};

pub(super) const BOLD: &str = "1";
const DIM: &str = "2";
const BOLD_RED: &str = "1;31";
const BOLD_MAGENTA: &str = "1;35";
const BOLD_YELLOW: &str = "1;33";
const GREEN: &str = "32";
const YELLOW: &str = "33";
const CYAN: &str = "36";

pub(super) struct Row {
    cells: [String; Column::ALL.len()],
    standing: Standing,
    change: Option<Change>,
    severity: Option<Severity>,
}

impl Row {
    pub fn of(entry: &Entry, now: Option<Timestamp>) -> Self {
        let dated = now.and_then(|now| Some((entry.finding.sighting()?, now)));
        let sighting = dated.as_ref().map(|(sighting, _)| sighting);
        let (facts, standing) = (entry.finding.facts(), entry.standing());
        let cell = |text: &str| printable(text).collect::<String>();
        let cells = Column::ALL.map(|column| match column {
            Column::Change => cell(entry.change.map(Change::as_str).unwrap_or_default()),
            Column::Severity if standing == Standing::Gap => cell("INCOMPLETE"),
            Column::Severity => cell(entry.severity()),
            Column::Rule => cell(facts.rule.as_deref().unwrap_or_default()),
            Column::Finding if standing == Standing::Suppressed => {
                cell(&format!("(suppressed) {}", facts.title))
            }
            Column::Finding if standing == Standing::Excepted => cell(&format!("(excepted) {}", facts.title)),
            Column::Finding => cell(&facts.title),
            Column::Id if standing == Standing::Gap || dated.is_none() => String::new(),
            Column::Id => cell(&format!("{:.ID_LENGTH$}", entry.fingerprint())),
            Column::Age => {
                dated.as_ref().map(|(it, now)| age(it.fixed.unwrap_or(it.first), *now)).unwrap_or_default()
            }
            Column::Target => cell(&sighting.map(Sighting::target).unwrap_or_default()),
            Column::Package => cell(&facts.dependency().unwrap_or_default()),
            Column::Where => cell(&entry.place(&facts)),
            Column::Fix => cell(&entry.exception().map(Into::into).or(facts.fix()).unwrap_or_default()),
            Column::Namespace => cell(sighting.map_or(entry.scan("namespace"), |it| &it.namespace)),
            Column::Scan => cell(entry.scan("name")),
        });
        Self { cells, standing, change: entry.change, severity: entry.finding.severity() }
    }

    pub fn cell(&self, column: Column) -> &str {
        &self.cells[column as usize]
    }

    pub fn width(&self, column: Column) -> usize {
        self.cell(column).width()
    }

    pub fn bytes(&self) -> usize {
        self.cells.iter().map(String::len).sum()
    }

    /// An unknown severity comes before the others, since it may be the worst.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.standing, self.change, self.severity.map(Reverse))
    }

    /// The cell's ANSI style.
    pub fn style(&self, column: Column) -> Option<&'static str> {
        match (column, self.standing) {
            (_, Standing::Excepted | Standing::Suppressed)
            | (Column::Id | Column::Namespace | Column::Scan, _) => Some(DIM),
            (Column::Severity, Standing::Gap) => Some(BOLD_YELLOW),
            (Column::Severity, Standing::Open) => Some(match self.severity {
                Some(Severity::Critical) => BOLD_MAGENTA,
                Some(Severity::High) | None => BOLD_RED,
                Some(Severity::Medium) => YELLOW,
                Some(Severity::Low) => CYAN,
                Some(Severity::Informational) => DIM,
            }),
            (Column::Change, _) => self.change.map(|change| match change {
                Change::New => BOLD,
                Change::Fixed => GREEN,
                Change::Unchecked => YELLOW,
                Change::Unchanged => DIM,
            }),
            _ => None,
        }
    }
}
