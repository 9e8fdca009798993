//! Runs slow work on a thread, for as long as the size of its input warrants.

use std::io;
use std::time::Duration;

use scanmill_runtime::threads::Thread;
use scanmill_steps::{Allowance, Meter};

use crate::error::{Error, Result};

/// Every step gets a second of processor time, and another for this many bytes. Parsers are over ten
/// times as fast.
const BYTES_PER_SECOND: u64 = 4 << 20;
/// A build that is not optimised needs this much longer for the same work.
const SLOWNESS: u64 = if cfg!(debug_assertions) { 10 } else { 1 };

/// What becomes of work that takes more than its time.
#[derive(Clone, Copy)]
pub enum Overrun {
    MovesToAJob,
    /// So it is given ten times as long.
    Fails,
}

impl Overrun {
    pub fn time_for(self, bytes: u64) -> Duration {
        let seconds = SLOWNESS * (1 + bytes / BYTES_PER_SECOND);
        Duration::from_secs(if matches!(self, Self::Fails) { 10 * seconds } else { seconds })
    }
}

/// `Err` says that the work panicked.
pub async fn metered<T: Send + 'static>(
    thread: &Thread,
    allowance: Allowance,
    work: impl FnOnce(&Meter) -> io::Result<T> + Send + 'static,
) -> Result<Result<T, String>> {
    let cancelled = allowance.cancelled.clone();
    match thread.run(move || work(&allowance.start())).await {
        _ if cancelled.is_cancelled() => Err(Error::Stale),
        Ok(done) => Ok(Ok(done?)),
        Err(panicked) => Ok(Err(panicked.to_string())),
    }
}
