//! Shows findings as the user asked, and judges them for the exit code.

use std::fs::File;
use std::io::{self, BufWriter, Stdout, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use scanmill_api::Scan;
use scanmill_findings::diff::{Baseline, Change};
use scanmill_findings::export::{Exporter, Format, Options};
use scanmill_findings::{Error, FieldCondition, Filter, Finding, Severity};

use crate::exit::Exit;
use crate::family::Family;
use crate::output::{self, Output};
use crate::results::{Results, open, stopped_in};
use crate::terminal::{self, counted, say};

const LISTED_DOUBTS: usize = 10;

/// Which findings to show, and how.
#[derive(Debug, Args)]
#[command(next_help_heading = "Findings", about = None, long_about = None)]
pub struct View {
    /// The form of the output [default: table]
    #[arg(short, long, value_name = "FORMAT", value_parser = Output::of_findings(), ignore_case = true)]
    pub output: Option<Output>,
    /// Only findings of this severity or higher
    #[arg(long, value_parser = severities(), ignore_case = true)]
    severity: Option<Severity>,
    /// Only findings of this category; repeat it for several
    #[arg(long = "category", value_name = "NAME")]
    categories: Vec<String>,
    /// Only findings that hold each of these words
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Only findings whose field is (=), is not (!=) or holds (~) this, as in package=tar; repeat it for several
    #[arg(long = "field", value_name = "FIELD=VALUE")]
    fields: Vec<FieldCondition>,
    /// Exit with code 3 if a new finding that is shown and not suppressed has this severity or a higher one
    #[arg(long, value_name = "SEVERITY", value_parser = severities(), ignore_case = true)]
    fail_on: Option<Severity>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Findings", about = None, long_about = None)]
pub struct Reporting {
    #[command(flatten)]
    pub view: View,
    /// An earlier findings file: --fail-on then counts only findings that are not in it
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

fn severities() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(["informational", "low", "medium", "high", "critical"])
        .try_map(|name| Severity::named(&name).ok_or("there is no such severity"))
}

impl Reporting {
    /// Whether any flag makes sense only for findings, and not for a Scan.
    pub fn needs_findings(&self) -> bool {
        let View { output, severity, categories, search, fields, fail_on } = &self.view;
        output.is_some_and(|output| ![Output::JSON, Output::Yaml].contains(&output))
            || severity.or(*fail_on).is_some()
            || !categories.is_empty()
            || search.is_some()
            || !fields.is_empty()
            || self.baseline.is_some()
    }

    /// Whether `path` is the baseline, under whatever name.
    pub fn is_baseline(&self, path: &Path) -> bool {
        let file = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
        self.baseline.as_deref().and_then(file).is_some_and(|baseline| Some(baseline) == file(path))
    }

    /// Comes before any scan, which a wrong path would waste.
    pub fn baseline(&self) -> Result<Option<Baseline>> {
        let Some(path) = &self.baseline else { return Ok(None) };
        let mut baseline = Baseline::default();
        let read = File::open(path).map_err(Into::into).and_then(|file| baseline.read(file));
        read.with_context(|| format!("cannot read the baseline {}", path.display()))?;
        Ok(Some(baseline))
    }
}

impl Results {
    pub fn report(&self, view: &View, title: &str, baseline: Option<Baseline>) -> Result<Exit> {
        if self.are_missing() {
            return Ok(Exit::Incomplete);
        }
        let mut report = Report::open(view, title, self, baseline.is_some())?;
        let mut baseline = baseline.unwrap_or_default();
        self.compare(&mut baseline, &mut report)?;
        report.finish()
    }

    /// Shows every finding as new or unchanged. A Scan's file that is damaged costs only its own findings.
    pub fn compare(&self, baseline: &mut Baseline, report: &mut Report) -> Result<()> {
        for (name, path) in &self.files {
            let is_a_scan_s =
                !self.scans.is_empty() && self.scratch.first().is_some_and(|it| path.starts_with(it));
            match report.add(baseline.compare(open(name, path)?)) {
                Err(error) if is_a_scan_s && error.is::<Error>() => {
                    report.doubt(format!("Cannot read the findings of {name}: {error}"));
                    baseline.note_missing();
                }
                shown => shown.with_context(|| stopped_in(name))?,
            }
        }
        // A hook may have removed the findings that tell of a gap.
        if !report.has_doubts()
            && let Some(gap) = self.scans.iter().find_map(Scan::incompleteness)
        {
            report.doubt(gap.into());
            baseline.note_missing();
        }
        Ok(())
    }
}

/// Findings on their way to standard output.
pub struct Report {
    writer: Writer,
    filter: Filter,
    is_diff: bool,
    fail_on: Option<Severity>,
    failing: u64,
    /// Why findings may be missing: the first few reasons, and how many there are.
    doubts: Vec<String>,
    doubt_count: usize,
}

enum Writer {
    Export(Exporter<'static>),
    Yaml { stdout: BufWriter<Stdout>, is_empty: bool },
}

impl Report {
    /// In a diff, each finding is marked with its change.
    pub fn open(view: &View, title: &str, results: &Results, is_diff: bool) -> Result<Self> {
        let scans = &results.scans;
        let options = Options {
            diff: is_diff,
            width: terminal::width(),
            colour: terminal::wants_colour(),
            namespaces: results.spans_namespaces,
            missing: results.lost.len(),
            title: title.into(),
            subtitle: jiff::Timestamp::now().strftime("Written %F %R UTC").to_string(),
            scans: Family::all(scans).iter().map(Family::node).collect(),
        };
        let filter = Filter::default().at_least(view.severity).in_categories(&view.categories);
        let filter = view.fields.iter().cloned().fold(filter, Filter::with_field);
        let mut report = Self {
            writer: match view.output.unwrap_or(Output::Export(Format::Table)) {
                Output::Export(format) => Writer::Export(Exporter::new(format, &options, io::stdout())?),
                Output::Yaml => Writer::Yaml { stdout: BufWriter::new(io::stdout()), is_empty: true },
            },
            filter: filter.containing(view.search.as_deref().unwrap_or_default()),
            is_diff,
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

    pub fn add(&mut self, changes: impl Iterator<Item = Result<(Change, Finding), Error>>) -> Result<()> {
        for change in changes {
            let (change, finding) = change?;
            self.show(change, finding)?;
        }
        Ok(())
    }

    fn show(&mut self, change: Change, mut finding: Finding) -> io::Result<()> {
        if finding.is_gap() {
            self.doubt(finding.facts().title.into());
        }
        if !self.filter.shows(&finding) {
            return Ok(());
        }
        let counts = change == Change::New && !finding.is_suppressed() && !finding.is_gap();
        let is_severe = |severity| Filter::default().at_least(severity).matches(&finding);
        self.failing += u64::from(counts && self.fail_on.is_some_and(is_severe));
        match &mut self.writer {
            Writer::Export(exporter) => exporter.write_change(change, &finding),
            Writer::Yaml { stdout, is_empty } => {
                *is_empty = false;
                finding.extend(self.is_diff.then(|| ("change".into(), change.as_str().into())));
                stdout.write_all(output::yaml(&[finding])?.as_bytes())
            }
        }
    }

    pub fn finish(self) -> Result<Exit> {
        match self.writer {
            Writer::Export(exporter) => drop(exporter.finish()?),
            Writer::Yaml { mut stdout, is_empty } => {
                stdout.write_all(if is_empty { b"[]\n" } else { b"" })?;
                stdout.flush()?;
            }
        }
        let mut exit = Exit::Success;
        if let Some(severity) = self.fail_on.filter(|_| self.failing > 0) {
            let noun = if self.is_diff { "new finding" } else { "finding" };
            say(format_args!("Failed on {} of severity {severity} or higher.", counted(self.failing, noun)));
            exit = Exit::Findings;
        }
        if self.doubt_count > 0 {
            self.doubts.iter().for_each(say);
            if self.doubt_count > LISTED_DOUBTS {
                say(format_args!("And {} more.", self.doubt_count - LISTED_DOUBTS));
            }
            say("The results are incomplete, so findings may be missing.");
            exit = Exit::Incomplete;
        }
        Ok(exit)
    }
}
