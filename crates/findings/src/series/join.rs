//! Joins a run with a record, one finding at a time.

use std::io::{self, BufWriter, Read, Seek, Write};

use jiff::Timestamp;

use super::earlier::{Earlier, First};
use super::file::{Head, Limits, RecordReader, RecordWriter};
use crate::FindingsReader;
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
///
/// A run that is older than the record's last replaces no finding. It may show one to be older, or add or fix what
/// no later run has looked at.
pub fn join(
    mut record: Option<impl Read + Seek>,
    findings: impl Read,
    run: &Run,
    output: impl Write,
    limits: Limits,
) -> Result<bool> {
    let mut earlier = record.as_mut().map(Earlier::read).transpose()?.unwrap_or_default();
    let mut header = earlier.header.clone();
    if header.number_of(&run.uid).is_some() {
        return Ok(false);
    }
    let (is_late, is_overruled) = (header.last_time() > Some(run.time), header.last_whole > Some(run.time));
    if !is_late {
        header.push(&run.uid, run.time);
    }
    header.last_whole = header.last_whole.max(run.is_whole.then_some(run.time));
    let (number, mut is_whole) = (if is_late { 0 } else { header.last_number() }, run.is_whole);

    let mut writer = RecordWriter::new(BufWriter::with_capacity(64 << 10, output), &header, limits)?;
    for finding in FindingsReader::new(findings) {
        let finding = finding?;
        let (known, is_gap) = (earlier.first_of(&finding), finding.is_gap());
        is_whole &= !is_gap;
        if !is_late || (known.is_none() && !is_gap && !is_overruled) {
            let first = known.unwrap_or(First { time: run.time, run: number });
            let head = Head::of(&finding, [first.time, run.time], (first.run, number));
            writer.write(&head, &serde_json::to_vec(&finding).map_err(io::Error::from)?)?;
        }
    }

    let record = record.map(|mut record| record.rewind().map(|()| record)).transpose()?;
    let mut record = record.map(RecordReader::new).transpose()?;
    while let Some(mut line) = record.as_mut().map(RecordReader::next_line).transpose()?.flatten() {
        let head = &mut line.head;
        let is_kept = match head.fixed {
            Some(fixed) => fixed >= run.forgets_before && writer.has_room_for_history(),
            None if head.gap => is_late,
            None if !earlier.is_next_unpaired(head) => {
                (head.first, head.last) = (head.first.min(run.time), head.last.max(run.time));
                is_late
            }
            None if is_whole && head.last <= run.time => {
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
