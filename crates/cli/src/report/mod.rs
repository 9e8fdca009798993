//! Shows findings as the user asked, and judges them for the exit code.

mod groups;
mod view;

use std::io::{self, BufWriter, Stdout, Write};

use anyhow::{Context, Result};
use jiff::Timestamp;
use scanmill_api::ScanSeries;
use scanmill_findings::diff::{Baseline, Change};
use scanmill_findings::export::{Exporter, Format, Options, ScanNode};
use scanmill_findings::{Error, Filter, Finding, Severity};

use self::groups::Groups;
pub use self::view::{Reporting, View};
use crate::exit::Exit;
use crate::family::Family;
use crate::marker::Marker;
use crate::output::{self, Output};
use crate::results::{Results, incomplete, stopped_in};
use crate::terminal::{self, counted, say};

const LISTED_DOUBTS: usize = 10;

impl Results {
    pub fn report(&self, view: &View, title: &str, baseline: Option<Baseline>) -> Result<Exit> {
        if self.are_missing() {
            return Ok(Exit::Incomplete);
        }
        let mut report = Report::open(view, title, self, Form::against(baseline.as_ref()))?;
        let mut baseline = baseline.unwrap_or_default();
        self.compare(&mut baseline, &mut report)?;
        report.finish()
    }

    /// Shows every finding as new or unchanged. A Scan's file that is damaged costs only its own findings.
    pub fn compare(&self, baseline: &mut Baseline, report: &mut Report) -> Result<()> {
        for file in &self.files {
            let name = &file.name;
            match report.add(file.namespace.as_deref(), baseline.compare(file.open()?)) {
                Err(error) if file.namespace.is_some() && error.is::<Error>() => {
                    report.doubt(format!("Cannot read the findings of {name}: {error}"));
                    baseline.note_missing();
                }
                shown => shown.with_context(|| stopped_in(name))?,
            }
        }
        // A hook may have removed the findings that tell of a gap.
        if !report.has_doubts() {
            for scan in &self.scans {
                if let Some(cause) = scan.incompleteness() {
                    report.doubt(incomplete(scan.namespace_name(), scan.name(), cause));
                    baseline.note_missing();
                }
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Form {
    /// The changes that were looked for. With any, each finding is marked with its own.
    pub changes: &'static [Change],
    /// The findings have their sightings.
    pub is_dated: bool,
    /// The flags that left findings out, besides the view's.
    pub filters: Vec<String>,
}

impl Form {
    /// A baseline's own findings are not listed, so none is called fixed.
    pub fn against(baseline: Option<&Baseline>) -> Self {
        Self { changes: baseline.map_or(&[], |_| &[Change::New, Change::Unchanged]), ..Self::default() }
    }

    pub fn of_diff() -> Self {
        Self { changes: &Change::ALL, ..Self::default() }
    }
}

/// Findings on their way to standard output.
pub struct Report {
    writer: Writer,
    filter: Filter,
    marker: Marker,
    changes: &'static [Change],
    fail_on: Option<Severity>,
    failing: u64,
    /// Why findings may be missing: the first few reasons, and how many there are.
    doubts: Vec<String>,
    doubt_count: usize,
}

enum Writer {
    Export(Exporter<'static>),
    Yaml { stdout: BufWriter<Stdout>, is_empty: bool },
    Groups(Groups),
}

impl Report {
    pub fn open(
        view: &View,
        title: &str,
        results: &Results,
        Form { changes, is_dated, filters }: Form,
    ) -> Result<Self> {
        let scans = &results.scans;
        let options = Options {
            changes,
            filters: view.filter_flags().chain(filters).chain(results.filters.clone()).collect(),
            width: terminal::width(),
            colour: terminal::wants_colour(),
            namespaces: results.spans_namespaces,
            dated_at: is_dated.then(Timestamp::now),
            missing: results.lost.len(),
            title: title.into(),
            subtitle: Timestamp::now().strftime("Written %F %R UTC").to_string(),
            scans: Family::all(scans)
                .iter()
                .map(Family::node)
                .chain(results.series.iter().filter_map(failed_run))
                .collect(),
        };
        let from_files = view.exceptions.iter().flat_map(|files| &files.0);
        let mut report = Self {
            writer: match (view.by, view.output.unwrap_or(Output::Export(Format::Table))) {
                (Some(by), output) => Writer::Groups(Groups::new(by, output)?),
                (None, Output::Export(format)) => {
                    Writer::Export(Exporter::new(format, &options, io::stdout())?)
                }
                (None, Output::Yaml) => Writer::Yaml { stdout: BufWriter::new(io::stdout()), is_empty: true },
            },
            filter: view.filter(),
            marker: Marker::new(results.exceptions.iter().chain(from_files).cloned().collect()),
            changes,
            fail_on: view.fail_on,
            failing: 0,
            doubts: Vec::new(),
            doubt_count: 0,
        };
        results.doubts().for_each(|doubt| report.doubt(doubt));
        Ok(report)
    }

    pub fn has_doubts(&self) -> bool {
        self.doubt_count > 0
    }

    /// Notes a reason why findings may be missing, which makes the exit code 4.
    pub fn doubt(&mut self, reason: String) {
        self.doubt_count += 1;
        if self.doubts.len() < LISTED_DOUBTS {
            self.doubts.push(reason);
        }
    }

    /// Without a namespace, each finding is taken at its word for its own.
    pub fn add(
        &mut self,
        namespace: Option<&str>,
        changes: impl Iterator<Item = Result<(Change, Finding), Error>>,
    ) -> Result<()> {
        for change in changes {
            let (change, finding) = change?;
            self.show(namespace, change, finding)?;
        }
        Ok(())
    }

    pub fn show(&mut self, namespace: Option<&str>, change: Change, mut finding: Finding) -> io::Result<()> {
        self.marker.mark(namespace, change, &mut finding);
        if finding.is_gap() {
            self.doubt(finding.facts().title.into());
        }
        if !self.filter.shows(&finding) {
            return Ok(());
        }
        let is_open = !finding.is_suppressed() && !finding.is_gap() && finding.exception().is_none();
        let counts = change == Change::New && is_open;
        let is_severe = |severity| Filter::default().at_least(severity).matches(&finding);
        self.failing += u64::from(counts && self.fail_on.is_some_and(is_severe));
        match &mut self.writer {
            Writer::Export(exporter) => exporter.write_change(change, &finding),
            // They are counted only where nothing else is listed.
            Writer::Groups(_) if change == Change::Fixed && self.changes != [Change::Fixed] => Ok(()),
            Writer::Groups(groups) => {
                groups.add(namespace, &finding);
                Ok(())
            }
            Writer::Yaml { stdout, is_empty } => {
                *is_empty = false;
                finding.extend((!self.changes.is_empty()).then(|| ("change".into(), change.as_str().into())));
                stdout.write_all(output::yaml(&[finding])?.as_bytes())
            }
        }
    }

    pub fn finish(mut self) -> Result<Exit> {
        let unlisted = self.doubt_count - self.doubts.len();
        self.doubts.extend((unlisted > 0).then(|| format!("And {unlisted} more.")));
        match self.writer {
            Writer::Export(mut exporter) => {
                self.doubts.iter().for_each(|reason| exporter.doubt(reason));
                exporter.finish()?;
            }
            Writer::Groups(groups) => groups.print()?,
            Writer::Yaml { mut stdout, is_empty } => {
                stdout.write_all(if is_empty { b"[]\n" } else { b"" })?;
                stdout.flush()?;
            }
        }
        let mut exit = Exit::Success;
        if let Some(severity) = self.fail_on.filter(|_| self.failing > 0) {
            let noun = if self.changes.is_empty() { "finding" } else { "new finding" };
            say(format_args!("Failed on {} of severity {severity} or higher.", counted(self.failing, noun)));
            exit = Exit::Findings;
        }
        if self.doubt_count > 0 {
            self.doubts.iter().for_each(say);
            say("The results are incomplete, so findings may be missing.");
            exit = Exit::Incomplete;
        }
        Ok(exit)
    }
}

fn failed_run(series: &ScanSeries) -> Option<ScanNode> {
    let run = series.spec.last_run.as_ref().filter(|run| run.failure.is_some())?;
    let (name, scan_type) = (run.scan.clone(), series.spec.scan_type.clone());
    Some(ScanNode {
        namespace: series.namespace_name().into(),
        name,
        scan_type,
        state: "Errored".into(),
        children: Vec::new(),
    })
}
