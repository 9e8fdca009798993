//! The findings file: a JSON array, written and read one finding at a time.

use std::io::{self, BufWriter, Read, Write};

use crate::error::Result;
use crate::input::Json;
use crate::summary::Tally;
use crate::{Error, Finding, Summary};

const BUFFER_BYTES: usize = 64 << 10;
const CLOSING: &[u8] = b"\n]\n";

/// Writes a findings file, one finding to a line, and counts what it wrote.
///
/// Only [`finish`](Self::finish) closes the array, so an abandoned file is never a valid one.
pub struct FindingsWriter<W: Write> {
    output: BufWriter<W>,
    written: u64,
    max_bytes: u64,
    summary: Summary,
}

impl<W: Write> FindingsWriter<W> {
    /// A file that would pass `max_bytes` fails with [`Error::OutputTooLarge`].
    pub fn new(output: W, max_bytes: u64) -> Self {
        let output = BufWriter::with_capacity(BUFFER_BYTES, output);
        Self { output, written: 0, max_bytes, summary: Summary::default() }
    }

    pub fn write(&mut self, finding: &Finding) -> Result {
        let json = serde_json::to_vec(finding).map_err(io::Error::from)?;
        self.write_json(&json, finding.category(), finding.into())
    }

    pub(crate) fn write_json(&mut self, json: &[u8], category: &str, tally: Tally) -> Result {
        self.put(if self.summary.count == 0 { b"[\n" } else { b",\n" })?;
        self.put(json)?;
        self.summary.record(category, tally);
        Ok(())
    }

    /// Closes the array and flushes the output.
    pub fn finish(mut self) -> Result<Summary> {
        self.put(if self.summary.count == 0 { b"[]\n" } else { CLOSING })?;
        self.output.flush()?;
        Ok(self.summary)
    }

    fn put(&mut self, bytes: &[u8]) -> Result {
        self.written += bytes.len() as u64;
        if self.written > self.max_bytes {
            return Err(Error::OutputTooLarge { limit: self.max_bytes });
        }
        Ok(self.output.write_all(bytes)?)
    }
}

/// Reads a findings file, whoever wrote it. The first error ends the iteration.
pub struct FindingsReader<R> {
    json: Json<R>,
    is_first: bool,
    has_ended: bool,
}

impl<R: Read> FindingsReader<R> {
    pub fn new(input: R) -> Self {
        Self { json: Json::new(input), is_first: true, has_ended: false }
    }

    /// Counts the findings that are left.
    pub fn summarize(self) -> Result<Summary> {
        let mut summary = Summary::default();
        for finding in self {
            summary.add(&finding?);
        }
        Ok(summary)
    }

    fn read(&mut self) -> Result<Option<Finding>> {
        if self.json.next_item(std::mem::take(&mut self.is_first))? {
            self.json.record().map(Some)
        } else {
            self.json.end().map(|()| None)
        }
    }
}

impl<R: Read> Iterator for FindingsReader<R> {
    type Item = Result<Finding>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let next = self.read().map_err(|error| self.json.locate(error)).transpose();
        self.has_ended = !matches!(next, Some(Ok(_)));
        next
    }
}
