//! Keeps count of what one piece of work costs, and stops it when that is too much or it is no longer wanted.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use tokio_util::sync::CancellationToken;

/// The largest findings file that is read or written anywhere.
pub const MAX_FINDINGS_BYTES: u64 = 4 << 30;
/// Reading the thread's clock is a system call, so small steps share one.
const STEPS_PER_LOOK: u32 = 64;

/// What one piece of work may take.
#[derive(Clone, Debug)]
pub struct Allowance {
    /// Of processor time, so that a busy machine changes no outcome.
    pub time: Duration,
    /// Of findings written.
    pub bytes: u64,
    pub cancelled: CancellationToken,
}

impl Allowance {
    /// For work in a pod or a process of its own.
    pub fn unlimited() -> Self {
        Self { time: Duration::MAX, bytes: MAX_FINDINGS_BYTES, cancelled: CancellationToken::new() }
    }

    /// Call it on the thread that does the work.
    pub fn start(&self) -> Meter {
        Meter {
            allowance: self.clone(),
            began: processor_time(),
            steps: Cell::new(0),
            is_spent: Cell::new(false),
        }
    }
}

pub struct Meter {
    allowance: Allowance,
    began: Duration,
    steps: Cell<u32>,
    is_spent: Cell<bool>,
}

impl Meter {
    /// Call it between small steps. An error ends the work.
    pub fn step(&self) -> io::Result<()> {
        self.steps.update(|steps| steps.wrapping_add(1));
        if self.steps.get().is_multiple_of(STEPS_PER_LOOK) { self.look() } else { Ok(()) }
    }

    /// The same, between steps that may be large.
    pub fn look(&self) -> io::Result<()> {
        if self.allowance.cancelled.is_cancelled() {
            return Err(io::Error::other("the work was cancelled"));
        }
        self.is_spent.set(processor_time().saturating_sub(self.began) > self.allowance.time);
        if self.is_spent.get() { Err(io::Error::other("the work has used up its time")) } else { Ok(()) }
    }

    pub fn bytes(&self) -> u64 {
        self.allowance.bytes
    }

    /// Whether it stopped the work for its time.
    pub fn is_spent(&self) -> bool {
        self.is_spent.get()
    }

    /// Makes each read or write a large step.
    pub(crate) fn watching<T>(&self, file: T) -> Watched<'_, T> {
        Watched { meter: self, file }
    }
}

pub(crate) struct Watched<'a, T> {
    meter: &'a Meter,
    file: T,
}

impl<T: Read> Read for Watched<'_, T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.meter.look().and_then(|()| self.file.read(buffer))
    }
}

impl<T: Seek> Seek for Watched<'_, T> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl<T: Write> Write for Watched<'_, T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.meter.look().and_then(|()| self.file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from)
}
