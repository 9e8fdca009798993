//! The in-process work on a series' record, and the marking of findings for a hook that tells of them.
//!
//! As in [`stage`](crate::stage), an `io::Error` passes, and the inner error says what is wrong with a file.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use jiff::Timestamp;
use scanmill_api::SeriesCounts;
use scanmill_findings::series::{Earlier, Limits, RecordReader, Run};
use scanmill_findings::{Error, FindingsReader, FindingsWriter, Sighting};
use scanmill_plan::exception::{Exception, Exceptions};
use scanmill_plan::series::Tally;
use scanmill_transfer::Spool;

use crate::Meter;
use crate::stage::cause;

/// What a join knows of them fits the memory that one thread is counted to take.
const MAX_OPEN_FINDINGS: u64 = 300_000;

/// The record with the run in it, or `None` if it had the run already.
pub fn join(
    record: Option<&mut Spool>,
    findings: &mut Spool,
    run: &Run,
    meter: &Meter,
) -> io::Result<Result<Option<Spool>, String>> {
    let mut joined = Spool::new();
    findings.rewind()?;
    let (record, findings) = (record.map(|it| meter.watching(it)), meter.watching(findings));
    let is_changed = scanmill_findings::series::join(
        record,
        findings,
        run,
        &mut joined,
        Limits { bytes: meter.bytes(), open_findings: MAX_OPEN_FINDINGS },
    );
    judged(is_changed.map(|is_changed| is_changed.then_some(joined)), meter)
}

/// What the record holds, and when its last run looked.
pub fn count(
    record: &mut Spool,
    exceptions: Exceptions,
    meter: &Meter,
) -> io::Result<Result<(SeriesCounts, Timestamp), String>> {
    record.rewind()?;
    let count = || {
        let mut record = RecordReader::new(record)?;
        let mut tally = Tally::new(record.header(), exceptions);
        while let Some(line) = record.next_line()? {
            tally.add(&line)?;
            meter.step()?;
        }
        Ok((tally.finish(), record.header().last_time().unwrap_or_default()))
    };
    judged(count(), meter)
}

/// The findings that the record has open, by fingerprint, among those that are `wanted`.
pub fn open_among(
    record: Spool,
    wanted: &BTreeSet<String>,
    meter: &Meter,
) -> io::Result<Result<BTreeSet<String>, String>> {
    let read = || {
        let (mut record, mut open) = (RecordReader::new(meter.watching(record))?, BTreeSet::new());
        while let Some(line) = record.next_line()? {
            if line.head.fixed.is_none() {
                open.extend(wanted.get(&*line.finding()?.fingerprint()).cloned());
            }
        }
        Ok(open)
    };
    judged(read(), meter)
}

/// What a hook is to know of one run, besides its findings.
#[derive(Default)]
pub struct Marking {
    pub uid: String,
    /// For a run of a series: the sighting of a finding that is new.
    pub sighting: Option<Sighting>,
    pub record: Option<Spool>,
    /// Findings from then on are new too, since nobody has been told of them.
    pub tells_since: Option<Timestamp>,
    /// Lapsed ones too.
    pub exceptions: Vec<Arc<Exception>>,
}

impl Marking {
    pub fn is_empty(&self) -> bool {
        self.sighting.is_none() && self.exceptions.is_empty()
    }

    /// The findings with their marks, rewound. One is new in the run that first has it, and in the first run
    /// after its exception has lapsed.
    pub fn apply(self, findings: impl Read, meter: &Meter) -> io::Result<Result<Spool, String>> {
        let mark = || {
            let earlier = self.record.map(|record| Earlier::read(meter.watching(record)));
            let mut earlier = earlier.transpose()?.unwrap_or_default();
            let (number, span) = (earlier.header.number_of(&self.uid), earlier.header.span_of(&self.uid));
            let lapsed = span.map(|(before, own)| Exceptions::expiring(&self.exceptions, before, own));
            let (mut lapsed, mut in_force) =
                (lapsed.unwrap_or_default(), Exceptions::in_force(&self.exceptions, Timestamp::now()));
            let (mut marked, mut sighting) = (Spool::new(), self.sighting);
            let mut writer = FindingsWriter::new(&mut marked, meter.bytes());
            for finding in FindingsReader::new(findings) {
                let mut finding = finding?;
                if let Some(sighting) = &mut sighting {
                    let first = earlier.first_of(&finding);
                    let is_first = first.is_none_or(|first| {
                        Some(first.run) == number || self.tells_since.is_some_and(|since| since <= first.time)
                    });
                    sighting.first = first.map_or(sighting.last, |first| first.time);
                    sighting.new = Some(is_first || !lapsed.covering(&mut finding).is_empty());
                }
                in_force.mark(&mut finding);
                finding.set_sighting(sighting.as_ref());
                writer.write(&finding)?;
                meter.step()?;
            }
            writer.finish()?;
            marked.rewind()?;
            Ok(marked)
        };
        judged(mark(), meter)
    }
}

fn judged<T>(outcome: Result<T, Error>, meter: &Meter) -> io::Result<Result<T, String>> {
    outcome.map_or_else(|error| cause(error, meter).map(Err), |done| Ok(Ok(done)))
}
