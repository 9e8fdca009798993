//! Runs a reconciler on the queue's keys while this replica leads.

use std::{
    fmt::Display,
    panic::AssertUnwindSafe,
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures::FutureExt;
use parking_lot::Mutex;
use prometheus::{HistogramVec, IntCounterVec};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    lease::Leadership,
    metrics,
    predicate::Predicate,
    queue::{Claim, Key, Outcome, Queue},
};

const PRUNE_PERIOD: Duration = Duration::from_secs(30);

static DURATION: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time one reconcile took.";
    metrics::histograms("scanmill_reconcile_duration_seconds", help, &["reconciler"], metrics::SECONDS)
});
static ERRORS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Reconciles that failed or panicked.";
    metrics::counters("scanmill_reconcile_errors_total", help, &["reconciler"])
});

/// What a successful reconcile asks for. It replaces what the key's previous one asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Nothing, until the key is added again.
    Done,
    After(Duration),
}

/// One reconcile's hold on a concurrency slot.
#[derive(Clone)]
pub struct Turn(Arc<Mutex<TurnState>>);

struct TurnState {
    slot: Option<OwnedSemaphorePermit>,
    reconciler: &'static str,
}

impl Turn {
    /// Gives the slot to another key while keeping this one. Call it before slow work, which then
    /// needs a bound of its own.
    pub fn step_aside(&self) {
        self.0.lock().slot = None;
    }

    /// Names the reconciler in this run's metrics and log lines.
    pub fn label(&self, reconciler: &'static str) {
        self.0.lock().reconciler = reconciler;
    }
}

pub struct Workers<K> {
    pub queue: Queue<K>,
    pub leadership: Leadership,
    /// Reconciles at once, apart from those that stepped aside.
    pub concurrency: usize,
    /// How long running reconciles may go on after shutdown begins.
    pub drain_limit: Duration,
    /// Whether a key's object is still there. A follower gathers keys so that it can take over at
    /// once, and drops the others, or it would grow with every object there ever was.
    pub exists: Predicate<K>,
}

impl<K: Key> Workers<K> {
    /// Returns after `shutdown`, once no reconcile is running. Start it when the caches are ready.
    ///
    /// Losing the leadership cancels running reconciles. Their keys stay queued.
    pub async fn run<R, F, E>(self, shutdown: CancellationToken, reconcile: R)
    where
        R: Fn(K, Turn) -> F + Send + Sync + 'static,
        F: Future<Output = Result<Next, E>> + Send + 'static,
        E: Display + 'static,
    {
        let reconcile = Arc::new(reconcile);
        let slots = Arc::new(Semaphore::new(self.concurrency.max(1)));
        let mut running = JoinSet::new();
        let terms = async {
            loop {
                while timeout(PRUNE_PERIOD, self.leadership.gained()).await.is_err() {
                    self.queue.retain(|key| self.exists.matches(key));
                }
                let dispatch = async {
                    // The slot comes first, so that the key is chosen as late as possible.
                    while let Ok(slot) = slots.clone().acquire_owned().await {
                        let claim = self.queue.next().await;
                        while running.try_join_next().is_some() {}
                        running.spawn(work(claim, slot, self.leadership.clone(), reconcile.clone()));
                    }
                };
                tokio::select! {
                    biased;
                    () = self.leadership.lost() => {}
                    () = dispatch => {}
                }
                running.shutdown().await;
            }
        };
        tokio::select! {
            biased;
            () = shutdown.cancelled() => {}
            () = terms => {}
        }

        let drained = async { while running.join_next().await.is_some() {} };
        if timeout(self.drain_limit, drained).await.is_err() {
            tracing::warn!(reconciles = running.len(), "cancelling reconciles that did not end in time");
            running.shutdown().await;
        }
    }
}

async fn work<K, R, F, E>(
    claim: Claim<K>,
    slot: OwnedSemaphorePermit,
    leadership: Leadership,
    reconcile: Arc<R>,
) where
    K: Key,
    R: Fn(K, Turn) -> F,
    F: Future<Output = Result<Next, E>>,
    E: Display,
{
    let turn = Turn(Arc::new(Mutex::new(TurnState { slot: Some(slot), reconciler: "other" })));
    let (key, started) = (claim.key(), Instant::now());
    // Boxed, or each wrapper around it would make the task larger by the reconciler's size.
    let run = async { Box::pin(reconcile(key.clone(), turn.clone())).await };
    let Some(result) = leadership.guard(AssertUnwindSafe(run).catch_unwind()).await else { return };

    turn.step_aside();
    let reconciler = turn.0.lock().reconciler;
    let outcome = match result {
        Ok(Ok(Next::Done)) => Outcome::Done,
        Ok(Ok(Next::After(delay))) => Outcome::After(delay),
        Ok(Err(error)) => {
            tracing::warn!(reconciler, %key, "reconcile failed and will be retried: {error:#}");
            Outcome::Failed
        }
        Err(_) => {
            tracing::error!(reconciler, %key, "reconcile panicked and will be retried");
            Outcome::Failed
        }
    };
    DURATION.with_label_values(&[reconciler]).observe(started.elapsed().as_secs_f64());
    // Adding zero makes the series exist before the first error, as `rate` needs.
    ERRORS.with_label_values(&[reconciler]).inc_by((outcome == Outcome::Failed).into());
    claim.finish(outcome);
}

#[cfg(test)]
mod tests;
