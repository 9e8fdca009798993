//! Bounds the findings by the size of their report.
//!
//! A finding repeats what its report says once, such as the name of an image. So a small report with one
//! long name could otherwise fill any disk.

use std::cell::Cell;
use std::io::{self, Read};

use crate::Error;
use crate::error::Result;

/// The tersest real reports grow about sixteenfold.
const FACTOR: u64 = 50;
const ALLOWED_ANYWAY: u64 = 1 << 20;

/// The most that the findings of a report of this size can take.
pub fn max_findings_bytes(report_bytes: u64) -> u64 {
    report_bytes.saturating_mul(FACTOR).saturating_add(ALLOWED_ANYWAY)
}

#[derive(Default)]
pub(crate) struct Growth {
    read: Cell<u64>,
    written: Cell<u64>,
}

impl Growth {
    pub fn counting(&self, report: impl Read) -> impl Read {
        Counting { report, read: &self.read }
    }

    pub fn allow(&self, finding_bytes: usize) -> Result {
        // With the comma and the line break before it, and room to close the list.
        self.written.update(|written| written + finding_bytes as u64 + 5);
        if self.written.get() <= max_findings_bytes(self.read.get()) {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "its findings take over {FACTOR} times its own size, as when each repeats a very long name"
        )))
    }
}

struct Counting<'a, R> {
    report: R,
    read: &'a Cell<u64>,
}

impl<R: Read> Read for Counting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.report.read(buffer).inspect(|bytes| self.read.update(|read| read + *bytes as u64))
    }
}
