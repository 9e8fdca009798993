//! Pauses that double up to a cap, with jitter so that many pods do not retry in step.

use std::time::Duration;

pub struct Backoff {
    next: Duration,
    cap: Duration,
}

impl Backoff {
    pub fn new(first: Duration, cap: Duration) -> Self {
        Self { next: first, cap }
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next.mul_f64(1.0 - fastrand::f64() / 4.0)).await;
        self.next = self.cap.min(self.next * 2);
    }
}
