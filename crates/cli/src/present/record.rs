//! A subject's record on this machine. For Scans that are in no series, it is made here.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use scanmill_api::{Scan, ScanState};
use scanmill_findings::diff::Change;
use scanmill_findings::series::{Limits, RecordReader, Run, join};
use scanmill_findings::{Error, Finding, Sighting};
use scanmill_plan::series::looked_at;
use tokio::task::block_in_place;

use super::subject::Subject;
use crate::downloads::{self, Choose, Downloads, Fetched};

pub struct Record {
    pub subject: Subject,
    /// `None` if there are no findings, or none could be had.
    pub file: Option<Fetched>,
    /// Why some could not be had.
    pub lost: Vec<String>,
}

impl Record {
    pub async fn fetch(subject: &Subject, downloads: &Downloads<'_>, choose: &Choose) -> Self {
        let mut record = Self { subject: subject.clone(), file: None, lost: Vec::new() };
        match subject {
            Subject::Series(series) if series.spec.record.is_none() => {}
            Subject::Series(series) => record.keep(downloads.record(series, choose).await),
            Subject::Runs(runs) => {
                let scans = runs.with_findings();
                for (scan, file) in
                    scans.iter().zip(downloads::each(&scans, |it| downloads.findings(it)).await)
                {
                    let joined = file.and_then(|file| {
                        let path = block_in_place(|| record.joined_with(scan, &file));
                        Ok(Fetched { path: path.map_err(|error| unreadable(&file, &error))?, ..file })
                    });
                    record.keep(joined);
                }
            }
        }
        record
    }

    fn keep(&mut self, file: Result<Fetched, String>) {
        match file {
            Ok(file) => self.file = Some(file),
            Err(why) => self.lost.push(why),
        }
    }

    /// Joins a run, as the operator does for a series.
    fn joined_with(&self, scan: &Scan, findings: &Fetched) -> Result<PathBuf> {
        let run = Run {
            uid: scan.uid_str().into(),
            time: looked_at(scan),
            is_whole: scan.state() == ScanState::Done && scan.incompleteness().is_none(),
            forgets_before: Timestamp::MIN,
        };
        let (earlier, path) = (self.file.as_ref(), findings.path.with_extension("joined"));
        let record = earlier.map(Fetched::open).transpose()?;
        join(record, findings.open()?, &run, File::create(&path)?, Limits::NONE)?;
        earlier.into_iter().chain([findings]).try_for_each(|used| fs::remove_file(&used.path))?;
        Ok(path)
    }

    /// Gives each chosen finding with its sighting. If the record is damaged, the result is a sentence that says so.
    pub fn read(
        &self,
        choose: &Choose,
        mut take: impl FnMut(Change, Finding) -> Result<()>,
    ) -> Result<Option<String>> {
        let Some(file) = &self.file else { return Ok(None) };
        let (namespace, targets) = (self.subject.namespace().into(), self.subject.targets());
        let mut sighting = Sighting { namespace, targets, ..Sighting::default() };
        let mut read = || {
            let mut record = RecordReader::new(file.open()?)?;
            let last_run = record.header().last_number();
            while let Some(line) = record.next_line()? {
                let Some(change) = choose(&line.head, last_run) else { continue };
                let (mut finding, head) = (line.finding()?, &line.head);
                (sighting.first, sighting.last, sighting.fixed) = (head.first, head.last, head.fixed);
                finding.set_sighting(Some(&sighting));
                take(change, finding)?;
            }
            anyhow::Ok(None)
        };
        read().or_else(
            |error| if error.is::<Error>() { Ok(Some(unreadable(file, &error))) } else { Err(error) },
        )
    }
}

fn unreadable(file: &Fetched, error: &anyhow::Error) -> String {
    format!("Cannot read the findings of {}: {error}", file.name)
}
