//! Exponential back-off with jitter.

use std::time::Duration;

/// Delays that double from `first` up to `limit`.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub limit: Duration,
}

impl Backoff {
    /// The wait after `failures` failures in a row, less up to a quarter so that what failed
    /// together does not retry together.
    pub fn delay(&self, failures: u32) -> Duration {
        let factor = 2u32.saturating_pow(failures.saturating_sub(1));
        self.first.saturating_mul(factor).min(self.limit).mul_f64(1.0 - fastrand::f64() / 4.0)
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
