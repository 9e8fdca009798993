//! Bounds the threads that work on the volume.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{budget::THREADS_PER_LANE, lag::Lag};

/// A place is held for one step on the volume and never while a client is awaited, so slow clients hold none.
#[derive(Clone)]
pub(super) struct Lane(Arc<Semaphore>);

impl Lane {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(THREADS_PER_LANE)))
    }

    /// Runs `step`, which takes one blocking thread, in its turn.
    pub async fn run<T>(&self, lag: &Lag, step: impl Future<Output = T>) -> T {
        lag.excusing(async {
            let _place = self.0.acquire().await;
            step.await
        })
        .await
    }
}
