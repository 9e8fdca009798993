//! Time-outs and bounded retries, shared by every way of calling out.

use std::time::Duration;

use scanmill_transfer::{Backoff, Retry};

/// How long and how often one receiver is tried.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    pub attempts: u32,
    /// The limit on one attempt. A large body adds a second for every 256 KiB.
    pub timeout: Duration,
    /// Its limit caps every pause, also one that the receiver asks for.
    pub backoff: Backoff,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            attempts: 5,
            timeout: Duration::from_secs(30),
            backoff: Backoff { first: Duration::from_secs(1), limit: Duration::from_mins(1) },
        }
    }
}

/// Why one attempt failed. A cause holds no secret and no address.
#[derive(Debug)]
pub(super) enum Setback {
    Passing { cause: String, retry_after: Option<Duration> },
    Lasting(String),
}

impl Setback {
    pub(super) fn passing(cause: impl Into<String>) -> Self {
        Self::Passing { cause: cause.into(), retry_after: None }
    }

    /// The same setback, with more said about its cause.
    pub(super) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        let (Self::Passing { cause, .. } | Self::Lasting(cause)) = &mut self;
        *cause = reword(cause);
        self
    }
}

const SLOWEST_BYTES_PER_SECOND: u64 = 256 * 1024;

impl Patience {
    pub(super) fn sending(self, bytes: u64) -> Self {
        Self { timeout: self.timeout + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND), ..self }
    }

    /// Repeats `attempt` until it succeeds, fails for good, or has used up its attempts.
    pub(super) async fn persist<T, F>(self, attempt: impl Fn() -> F) -> Result<T, String>
    where
        F: Future<Output = Result<T, Setback>>,
    {
        let timed = || async {
            let outcome = tokio::time::timeout(self.timeout, attempt()).await;
            outcome.unwrap_or_else(|_| Err(Setback::passing(format!("no answer within {:?}", self.timeout))))
        };
        let judge = |setback: &Setback, failures| match setback {
            Setback::Passing { cause, retry_after } if failures < self.attempts => {
                tracing::debug!(%cause, failures, "the call-out will be retried");
                retry_after.map_or(Retry::Yes, Retry::After)
            }
            _ => Retry::No,
        };
        self.backoff.retry(timed, judge).await.map_err(|setback| match setback {
            Setback::Passing { cause, .. } => format!("{cause} (attempt {0} of {0})", self.attempts),
            Setback::Lasting(cause) => cause,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::future::{pending, ready};

    use tokio::time::Instant;

    use super::*;

    /// The seconds between the attempts of a call that always meets `setback`, and its error.
    async fn pauses(setback: impl Fn() -> Setback) -> (Vec<f64>, String) {
        let times = RefCell::new(Vec::new());
        let attempt = || {
            times.borrow_mut().push(Instant::now());
            ready(Err::<(), _>(setback()))
        };
        let error = Patience::default().persist(attempt).await.unwrap_err();
        (times.take().windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect(), error)
    }

    #[tokio::test(start_paused = true)]
    async fn pauses_double_until_the_attempts_are_used_up() {
        let (pauses, error) = pauses(|| Setback::passing("busy")).await;
        assert_eq!(error, "busy (attempt 5 of 5)");
        assert_eq!(pauses.len(), 4);
        for (pause, full) in pauses.into_iter().zip([1.0, 2.0, 4.0, 8.0]) {
            assert!((full * 0.75..full + 0.01).contains(&pause), "{pause} against {full}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_receiver_sets_the_pause_up_to_the_cap() {
        for (asked, given) in [(20, 20.0), (u64::MAX, 60.0)] {
            let retry_after = Some(Duration::from_secs(asked));
            let (pauses, _) = pauses(|| Setback::Passing { cause: String::new(), retry_after }).await;
            assert_eq!(pauses, [given; 4]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_lasting_refusal_is_not_retried() {
        assert_eq!(pauses(|| Setback::Lasting("no".into())).await, (vec![], "no".into()));
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_receiver_times_out_later_for_a_large_body() {
        let error = Patience::default().sending(10 << 20).persist::<(), _>(pending).await.unwrap_err();
        assert_eq!(error, "no answer within 70s (attempt 5 of 5)");
    }
}
