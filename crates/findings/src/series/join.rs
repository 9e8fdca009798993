//! Joins a run with a record, one finding at a time.

use std::io::{self, BufWriter, Read, Seek, Write};

use jiff::Timestamp;

use super::earlier::{Earlier, First, is_open};
use super::file::{Head, RecordReader, RecordWriter};
use crate::FindingsReader;
use crate::diff::Baseline;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Run {
    /// Its Scan's.
    pub uid: String,
    pub time: Timestamp,
    /// Whether its Scan succeeded and says that it scanned everything.
    pub is_whole: bool,
    /// Findings that were fixed, or last seen, before this time are dropped.
    pub forgets_before: Timestamp,
}

/// Writes the record as it is after the run. It writes nothing, and gives false, if the record has that run.
pub fn join(
    mut record: Option<impl Read + Seek>,
    findings: impl Read,
    run: &Run,
    output: impl Write,
    max_bytes: u64,
) -> Result<bool> {
    let output = BufWriter::with_capacity(64 << 10, output);
    let mut earlier = record.as_mut().map(Earlier::read).transpose()?.unwrap_or_default();
    if earlier.header.number_of(&run.uid).is_some() {
        return Ok(false);
    }
    let record = record.map(|mut record| record.rewind().map(|()| record)).transpose()?;
    let mut record = record.map(RecordReader::new).transpose()?;
    if let Some(record) = record.as_mut().filter(|it| it.header().last_time() > Some(run.time)) {
        let writer = RecordWriter::new(output, record.header(), max_bytes)?;
        return backdate(record, findings, run.time, writer).map(|()| true);
    }

    earlier.header.push(&run.uid, run.time);
    let (number, mut is_whole) = (earlier.header.last_number(), run.is_whole);
    let mut writer = RecordWriter::new(output, &earlier.header, max_bytes)?;
    for finding in FindingsReader::new(findings) {
        let finding = finding?;
        let first = earlier.first_of(&finding).unwrap_or(First { time: run.time, run: number });
        let head = Head::of(&finding, [first.time, run.time], (first.run, number));
        is_whole &= !head.gap;
        writer.write(&head, &serde_json::to_vec(&finding).map_err(io::Error::from)?)?;
    }
    while let Some(mut line) = record.as_mut().map(RecordReader::next_line).transpose()?.flatten() {
        let head = &mut line.head;
        let is_kept = match head.fixed {
            Some(fixed) => fixed >= run.forgets_before && writer.has_room_for_history(),
            None if !is_open(head) || !earlier.is_next_unpaired(head) => false,
            None if is_whole => {
                (head.fixed, head.runs.0) = (Some(run.time), number);
                writer.has_room_for_history()
            }
            None => head.last >= run.forgets_before,
        };
        if is_kept {
            writer.write(&line.head, line.json)?;
        }
    }
    writer.finish().map(|()| true)
}

/// A run that is older than the record's last says nothing of the present, but may show that a finding is older.
fn backdate(
    record: &mut RecordReader<impl Read>,
    findings: impl Read,
    time: Timestamp,
    mut writer: RecordWriter<impl Write>,
) -> Result {
    let mut then = Baseline::default();
    then.read(findings)?;
    while let Some(mut line) = record.next_line()? {
        if is_open(&line.head) && time < line.head.first && then.partner(&line.finding()?).is_some() {
            line.head.first = time;
        }
        writer.write(&line.head, line.json)?;
    }
    writer.finish()
}
