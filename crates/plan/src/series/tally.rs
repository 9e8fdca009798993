//! Counts the lines of a record.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use scanmill_api::{OpenCount, SeriesCounts};
use scanmill_findings::diff::Change;
use scanmill_findings::series::{Header, Line};
use scanmill_findings::{Error, Severity};

use crate::exception::Exceptions;

pub struct Tally {
    exceptions: Exceptions,
    last_run: u64,
    counts: SeriesCounts,
}

impl Tally {
    pub fn new(header: &Header, exceptions: Exceptions) -> Self {
        Self { exceptions, last_run: header.last_number(), counts: SeriesCounts::default() }
    }

    /// The finding itself is read only if there are exceptions.
    pub fn add(&mut self, line: &Line) -> Result<(), Error> {
        let (head, counts) = (&line.head, &mut self.counts);
        counts.just_fixed += i64::from(head.change_in(self.last_run) == Some(Change::Fixed));
        if head.fixed.is_some() || head.gap || head.suppressed {
            return Ok(());
        }
        let covering = if self.exceptions.is_empty() {
            Vec::new()
        } else {
            self.exceptions.covering(&mut line.finding()?)
        };
        for exception in &covering {
            *counts.by_exception.entry(exception.terms.name.clone()).or_default() += 1;
        }
        if covering.is_empty() {
            let severity = head.severity().map_or(Severity::UNKNOWN, Severity::word).to_owned();
            let open =
                counts.severities.entry(severity).or_insert(OpenCount { count: 0, since: Time(head.first) });
            (open.count, open.since.0) = (open.count + 1, open.since.0.min(head.first));
            counts.open += 1;
        } else {
            counts.excepted += 1;
        }
        Ok(())
    }

    pub fn finish(self) -> SeriesCounts {
        self.counts
    }
}
