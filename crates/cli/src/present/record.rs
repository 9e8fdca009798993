//! A record on this machine, and what it is about.

use anyhow::Result;
use scanmill_findings::diff::Change;
use scanmill_findings::series::RecordReader;
use scanmill_findings::{Finding, Sighting};

use crate::results::{Choose, Fetched};

pub struct Record {
    pub file: Fetched,
    pub targets: Vec<String>,
    /// What its last run did not scan.
    pub incomplete: Option<String>,
}

impl Record {
    /// Gives each chosen finding with its sighting.
    pub fn read(&self, choose: &Choose, mut take: impl FnMut(Change, Finding) -> Result<()>) -> Result<()> {
        let mut record = RecordReader::new(self.file.open()?)?;
        let last_run = record.header().last_number();
        let (namespace, targets) = (self.file.namespace.clone().unwrap_or_default(), self.targets.clone());
        let mut sighting = Sighting { namespace, targets, ..Sighting::default() };
        while let Some(line) = record.next_line()? {
            let Some(change) = choose(&line.head, last_run) else { continue };
            let (mut finding, head) = (line.finding()?, &line.head);
            (sighting.first, sighting.last, sighting.fixed) = (head.first, head.last, head.fixed);
            finding.set_sighting(Some(&sighting));
            take(change, finding)?;
        }
        Ok(())
    }
}
