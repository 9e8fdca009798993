//! Bounds on slow work, one for each kind, so that none can crowd out another.
//!
//! A reconcile that enters a lane gives up its worker. When storage is down or a webhook hangs, that
//! lane fills and the others go on.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Reading and writing small reports and findings, which are held in memory.
    Files,
    /// Those that are spooled to disk and take long to parse.
    LargeFiles,
    Deletions,
    CallOuts,
}

impl Lane {
    pub fn for_size(bytes: u64) -> Self {
        if bytes > 1 << 20 { Self::LargeFiles } else { Self::Files }
    }
}

pub struct Lanes([Arc<Semaphore>; 4]);

impl Lanes {
    pub fn new(threads: usize) -> Self {
        // One thread is always left for small reports.
        Self([64, threads.max(2) - 1, 32, 128].map(|width| Arc::new(Semaphore::new(width))))
    }

    /// `None` if the lane is full.
    pub fn enter(&self, lane: Lane) -> Option<OwnedSemaphorePermit> {
        self.0[lane as usize].clone().try_acquire_owned().ok()
    }
}
