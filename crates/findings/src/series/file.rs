//! Reads and writes the lines of a record.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use jiff::Timestamp;
use jiff::fmt::serde::timestamp::second;
use serde::{Deserialize, Serialize};

use crate::diff::Change;
use crate::error::Result;
use crate::{Error, Finding, Severity};

const FORMAT: u32 = 1;
const BUFFER_BYTES: usize = 256 << 10;
/// A run that is repeated after this many others is older than they are, and changes nothing either.
const REMEMBERED_RUNS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    format: u32,
    /// How many have been joined. Each has its place in that count as its number.
    runs: u64,
    /// The UID and the time of the last few, the latest first.
    recent: Vec<(String, Timestamp)>,
    /// The time of the last run that scanned everything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) last_whole: Option<Timestamp>,
}

impl Default for Header {
    fn default() -> Self {
        Self { format: FORMAT, runs: 0, recent: Vec::new(), last_whole: None }
    }
}

impl Header {
    pub fn last_number(&self) -> u64 {
        self.runs
    }

    pub fn last_time(&self) -> Option<Timestamp> {
        self.recent.first().map(|(_, time)| *time)
    }

    pub fn number_of(&self, uid: &str) -> Option<u64> {
        self.runs.checked_sub(self.recent.iter().position(|(known, _)| known == uid)? as u64)
    }

    /// The time of the run before this one, and this one's own.
    pub fn span_of(&self, uid: &str) -> Option<(Timestamp, Timestamp)> {
        let pair = self.recent.windows(2).find(|pair| pair[0].0 == uid)?;
        Some((pair[1].1, pair[0].1))
    }

    pub(super) fn push(&mut self, uid: &str, time: Timestamp) {
        self.runs += 1;
        self.recent.insert(0, (uid.into(), time));
        self.recent.truncate(REMEMBERED_RUNS);
    }
}

/// A finding's dates, and what is most often asked of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head<'a> {
    #[serde(with = "second::required")]
    pub first: Timestamp,
    #[serde(with = "second::required")]
    pub last: Timestamp,
    #[serde(default, with = "second::optional", skip_serializing_if = "Option::is_none")]
    pub fixed: Option<Timestamp>,
    /// The numbers of the run in which it appeared or was fixed, and of the last that had it.
    pub(super) runs: (u64, u64),
    /// Its place in [`Severity::ALL`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rank: Option<usize>,
    #[serde(default, borrow, skip_serializing_if = "str::is_empty")]
    pub rule: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gap: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suppressed: bool,
}

impl<'a> Head<'a> {
    pub(super) fn of(finding: &'a Finding, [first, last]: [Timestamp; 2], runs: (u64, u64)) -> Self {
        Self {
            first,
            last,
            fixed: None,
            runs,
            rank: finding.severity().map(|severity| severity as usize),
            rule: finding.facts().rule.unwrap_or_default(),
            gap: finding.is_gap(),
            suppressed: finding.is_suppressed(),
        }
    }

    pub fn severity(&self) -> Option<Severity> {
        Severity::ALL.get(self.rank?).copied()
    }

    /// What the run of this number made of it. `None` if an earlier run fixed it.
    pub fn change_in(&self, run: u64) -> Option<Change> {
        match (self.fixed.is_some(), self.runs.0 == run, self.runs.1 == run) {
            (true, is_now, _) => is_now.then_some(Change::Fixed),
            (false, true, _) if self.first == self.last => Some(Change::New),
            (false, _, true) => Some(Change::Unchanged),
            (false, _, false) => Some(Change::Unchecked),
        }
    }
}

pub struct Line<'a> {
    pub head: Head<'a>,
    pub(super) json: &'a [u8],
}

impl Line<'_> {
    pub fn finding(&self) -> Result<Finding> {
        serde_json::from_slice(self.json).map_err(damaged)
    }
}

pub struct RecordReader<R> {
    input: BufReader<R>,
    line: Vec<u8>,
    header: Header,
}

impl<R: Read> RecordReader<R> {
    pub fn new(input: R) -> Result<Self> {
        let (mut input, mut line) = (BufReader::with_capacity(BUFFER_BYTES, input), Vec::new());
        input.read_until(b'\n', &mut line)?;
        let header: Header = serde_json::from_slice(&line).map_err(damaged)?;
        if header.format != FORMAT {
            return Err(Error::invalid("the record was written by a later release of scanmill"));
        }
        Ok(Self { input, line, header })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn next_line(&mut self) -> Result<Option<Line<'_>>> {
        self.line.clear();
        if self.input.read_until(b'\n', &mut self.line)? == 0 {
            return Ok(None);
        }
        let line = self.line.strip_suffix(b"\n").ok_or_else(|| damaged("it is cut short"))?;
        let tab = memchr::memchr(b'\t', line).ok_or_else(|| damaged("a line has no finding"))?;
        let head = serde_json::from_slice(&line[..tab]).map_err(damaged)?;
        Ok(Some(Line { head, json: &line[tab + 1..] }))
    }
}

/// Copies a record without the findings that `keep` refuses. It is given each head and the number of the last run.
pub fn sift(record: impl Read, output: impl Write, keep: impl Fn(&Head, u64) -> bool) -> Result {
    let (mut record, mut output) =
        (RecordReader::new(record)?, BufWriter::with_capacity(BUFFER_BYTES, output));
    output.write_all(&record.line)?;
    let last_run = record.header.last_number();
    while let Some(line) = record.next_line()? {
        if keep(&line.head, last_run) {
            output.write_all(&record.line)?;
        }
    }
    Ok(output.flush()?)
}

/// How large a record may get. A join takes about 200 bytes of memory for each open finding.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: u64,
    pub open_findings: u64,
}

impl Limits {
    pub const NONE: Self = Self { bytes: u64::MAX, open_findings: u64::MAX };
}

pub(super) struct RecordWriter<W> {
    output: W,
    line: Vec<u8>,
    written: u64,
    open: u64,
    limits: Limits,
}

impl<W: Write> RecordWriter<W> {
    pub fn new(output: W, header: &Header, limits: Limits) -> Result<Self> {
        let line = serde_json::to_vec(header).map_err(io::Error::from)?;
        let mut writer = Self { output, line, written: 0, open: 0, limits };
        writer.end_line().map(|()| writer)
    }

    pub fn write(&mut self, head: &Head, finding: &[u8]) -> Result {
        self.open += u64::from(head.fixed.is_none());
        if self.open > self.limits.open_findings {
            return Err(Error::invalid(format_args!(
                "a series has at most {} open findings",
                self.limits.open_findings
            )));
        }
        serde_json::to_writer(&mut self.line, head).map_err(io::Error::from)?;
        self.line.push(b'\t');
        self.line.extend_from_slice(finding);
        self.end_line()
    }

    /// What only tells of the past leaves half of the room to what is open.
    pub fn has_room_for_history(&self) -> bool {
        self.written < self.limits.bytes / 2
    }

    pub fn finish(mut self) -> Result {
        Ok(self.output.flush()?)
    }

    fn end_line(&mut self) -> Result {
        self.line.push(b'\n');
        self.written += self.line.len() as u64;
        if self.written > self.limits.bytes {
            return Err(Error::OutputTooLarge { limit: self.limits.bytes });
        }
        self.output.write_all(&self.line)?;
        self.line.clear();
        Ok(())
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format_args!("the record is damaged: {cause}"))
}
