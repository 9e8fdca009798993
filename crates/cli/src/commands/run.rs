//! `scanmill run`.

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use scanmill_api::StringMap;
use scanmill_findings::{Finding, FindingsReader, FindingsWriter, not_scanned};
use scanmill_local::Ended;
use scanmill_steps::stage;

use crate::downloads::{Fetched, scratch};
use crate::exit::Exit;
use crate::local;
use crate::manifest;
use crate::progress::standing;
use crate::report::Reporting;
use crate::results::Results;
use crate::terminal::{counted, say};

#[derive(Debug, Args)]
pub struct Run {
    /// Manifests: YAML or JSON files, folders of them, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Also read the folders within folders
    #[arg(short = 'R', long)]
    recursive: bool,
    /// How many Scans run at once
    #[arg(long, value_name = "N", default_value = "4")]
    parallel: NonZeroUsize,
    /// Show all that the scanners print
    #[arg(long)]
    follow: bool,
    /// Where to keep all findings, whatever the filters
    #[arg(long, value_name = "FILE", default_value = "findings.json")]
    findings_file: PathBuf,
    #[command(flatten)]
    reporting: Reporting,
}

impl Run {
    pub async fn run(self) -> Result<Exit> {
        let mut documents = manifest::read(&self.files, self.recursive);
        // A folder of manifests may also hold what the last run wrote.
        if let Ok(output) = std::fs::canonicalize(&self.findings_file) {
            let is_output = |file| std::fs::canonicalize(file).is_ok_and(|file| file == output);
            documents.retain(|it| !it.as_ref().is_err_and(|fault| is_output(fault.file.clone())));
        }
        let cluster = local::stand_in(&documents).map_err(|faults| {
            anyhow!(faults.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
        })?;
        drop(documents);
        ensure!(!cluster.scans.is_empty(), "the manifests have no Scan and no ScheduledScan");
        let title = cluster.scans.iter().map(scanmill_api::Scan::name).collect::<Vec<_>>().join(", ");
        let baseline = self.reporting.baseline()?;
        let cannot_write = || format!("cannot write {}", self.findings_file.display());
        // Were it replaced, the findings that fail this run would pass the next.
        let keeps_baseline = self.reporting.is_baseline(&self.findings_file);
        if !keeps_baseline {
            self.try_findings_file().with_context(cannot_write)?;
        }

        let (scratch, exceptions) = (scratch()?, cluster.exceptions.clone());
        let Some(ended) = local::run(cluster, scratch.path(), self.parallel.get(), self.follow).await? else {
            return Ok(Exit::Interrupted);
        };
        let mut results = Results { scratch: vec![scratch], exceptions, ..Results::default() };
        let mut gaps = Vec::new();
        for Ended { scan, findings } in ended {
            match findings {
                Some(path) => {
                    let (name, namespace) =
                        (format!("Scan {}", scan.name()), scan.metadata.namespace.clone());
                    results.files.push(Fetched { name, path, namespace });
                }
                None => gaps.push(not_scanned(&stage::context(&scan, StringMap::new()), &standing(&scan))?),
            }
            results.scans.push(scan);
        }
        let path = self.findings_file.display();
        if keeps_baseline {
            say(format_args!(
                "{path} is the baseline, so it is left as it was. --findings-file names another file."
            ));
        } else if !results.files.is_empty() {
            let count = self.keep(&results, &gaps).with_context(cannot_write)?;
            say(format_args!("Wrote {} to {path}.", counted(count, "finding")));
        }
        results.report(&self.reporting.view, &title, baseline)
    }

    /// A path that cannot be written should not cost a whole scan.
    fn try_findings_file(&self) -> std::io::Result<()> {
        let path = &self.findings_file;
        if path.exists() {
            File::options().append(true).open(path).map(drop)
        } else {
            File::create_new(path).and_then(|_| std::fs::remove_file(path))
        }
    }

    /// `gaps` stand for the Scans that gave no findings, so that the file cannot pass for a whole result.
    fn keep(&self, results: &Results, gaps: &[Finding]) -> Result<u64> {
        let mut kept = FindingsWriter::new(File::create(&self.findings_file)?, u64::MAX);
        results
            .each_file(|file| Ok(FindingsReader::new(file).try_for_each(|finding| kept.write(&finding?))?))?;
        gaps.iter().try_for_each(|gap| kept.write(gap))?;
        Ok(kept.finish()?.count)
    }
}
