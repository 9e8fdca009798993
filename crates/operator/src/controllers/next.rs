//! When a key is looked at again.

use std::time::Duration;

use jiff::Timestamp;
use scanmill_runtime::workers::Next;

use crate::error::{Error, Result};

/// A time that has passed means at once.
pub fn next_at(time: Option<Timestamp>, now: Timestamp) -> Next {
    time.map_or(Next::Done, |time| Next::After(now.duration_until(time).try_into().unwrap_or_default()))
}

/// Being parked or behind is no failure.
pub fn settled(result: Result<Next>) -> Result<Next> {
    match result {
        Err(Error::Parked) => Ok(Next::Done),
        // The change that we missed wakes the key. This is for when it does not.
        Err(Error::Stale) => Ok(Next::After(Duration::from_secs(1))),
        result => result,
    }
}
