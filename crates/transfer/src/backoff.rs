//! Exponential back-off with jitter.

use std::time::Duration;

/// Delays that double from `first` up to `limit`.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub limit: Duration,
}

/// Whether a failure is worth another attempt.
#[derive(Clone, Copy, Debug)]
pub enum Retry {
    No,
    Yes,
    /// No sooner than the other side asks, within the back-off's limit.
    After(Duration),
}

impl Backoff {
    /// The wait after `failures` failures in a row, less up to a quarter so that what failed
    /// together does not retry together.
    pub fn delay(&self, failures: u32) -> Duration {
        let factor = 2u32.saturating_pow(failures.saturating_sub(1));
        self.first.saturating_mul(factor).min(self.limit).mul_f64(1.0 - fastrand::f64() / 4.0)
    }

    /// Repeats `attempt` until it succeeds or `judge` gives up, and then returns the last result. `judge` sees
    /// each error and the number of failures so far.
    pub async fn retry<T, E, F: Future<Output = Result<T, E>>>(
        self,
        attempt: impl Fn() -> F,
        mut judge: impl FnMut(&E, u32) -> Retry,
    ) -> Result<T, E> {
        let mut failures = 0u32;
        loop {
            failures = failures.saturating_add(1);
            let pause = match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => match judge(&error, failures) {
                    Retry::No => return Err(error),
                    Retry::Yes => self.delay(failures),
                    Retry::After(asked) => self.delay(failures).max(asked).min(self.limit),
                },
            };
            tokio::time::sleep(pause).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_limit() {
        let backoff = Backoff { first: Duration::from_millis(100), limit: Duration::from_secs(1) };
        for (failures, full) in [(1, 100), (2, 200), (4, 800), (5, 1000), (u32::MAX, 1000)] {
            let delay = backoff.delay(failures).as_millis();
            assert!((full * 3 / 4..=full).contains(&delay), "{delay} ms after {failures} failures");
        }
    }
}
