//! The flags of every command that shows findings.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use scanmill_findings::diff::Baseline;
use scanmill_findings::{FieldCondition, Filter, Severity};
use scanmill_plan::exception::{Exception, Terms};

use super::groups::By;
use crate::manifest::{self, Fault};
use crate::output::Output;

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
    /// Count the findings in groups, and do not list them
    #[arg(long, value_name = "FIELD", ignore_case = true)]
    pub(super) by: Option<By>,
    /// A file or folder of FindingExceptions to apply, besides the cluster's; repeat it for several
    #[arg(long, value_name = "FILE", value_parser = exception_files)]
    pub(super) exceptions: Vec<ExceptionFiles>,
    /// Exit with code 3 if a new finding that is shown, and neither excepted nor suppressed, is at least this severe
    #[arg(long, value_name = "SEVERITY", value_parser = severities(), ignore_case = true)]
    pub(super) fail_on: Option<Severity>,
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
    PossibleValuesParser::new(Severity::ALL.map(Severity::word))
        .try_map(|name| Severity::named(&name).ok_or("there is no such severity"))
}

impl Reporting {
    /// Whether any flag makes sense only for findings, and not for a Scan.
    pub fn needs_findings(&self) -> bool {
        let View { output, severity, categories, search, fields, by, exceptions, fail_on } = &self.view;
        output.is_some_and(|output| ![Output::JSON, Output::Yaml].contains(&output))
            || severity.or(*fail_on).is_some()
            || !categories.is_empty()
            || search.is_some()
            || !fields.is_empty()
            || by.is_some()
            || !exceptions.is_empty()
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

impl View {
    pub(super) fn filter_flags(&self) -> impl Iterator<Item = String> {
        let severity = self.severity.iter().map(|it| format!("--severity {}", it.word()));
        severity
            .chain(self.categories.iter().map(|it| format!("--category {it}")))
            .chain(self.search.iter().map(|it| format!("--search {it}")))
            .chain(self.fields.iter().map(|it| format!("--field {}", it.text)))
    }

    pub fn filter(&self) -> Filter {
        let filter = Filter::default().at_least(self.severity).in_categories(&self.categories);
        self.fields
            .iter()
            .cloned()
            .fold(filter, Filter::with_field)
            .containing(self.search.as_deref().unwrap_or_default())
    }
}

/// The exceptions among some manifests. They are read with the flags, so that a wrong path wastes no scan.
#[derive(Clone, Debug)]
pub(super) struct ExceptionFiles(pub Vec<Arc<Exception>>);

fn exception_files(path: &str) -> Result<ExceptionFiles, Fault> {
    let mut exceptions = Vec::new();
    for document in manifest::read(&[path.into()], true) {
        let document = document?;
        let resource = document.resource().map_err(|mut faults| faults.remove(0))?;
        let compiled = resource.as_ref().and_then(Terms::of).map(Exception::compile).transpose();
        exceptions
            .extend(compiled.map_err(|fault| document.fault(&fault.field, fault.message))?.map(Arc::new));
    }
    Ok(ExceptionFiles(exceptions))
}
