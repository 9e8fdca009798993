//! How long a client has kept the store waiting, which decides who gives way when the store is full.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::budget::CHUNK_BYTES;

/// A stopwatch for one connection. Each request and each chunk's worth of bytes sets it back, so a trickle does
/// not. It stands still while the delay is the store's own.
pub(super) struct Lag(Mutex<Stopwatch>);

struct Stopwatch {
    banked: Duration,
    running_since: Option<Instant>,
    bytes: usize,
}

impl Stopwatch {
    fn set_back(&mut self) {
        let running_since = self.running_since.map(|_| Instant::now());
        *self = Self { banked: Duration::ZERO, running_since, bytes: 0 };
    }

    fn elapsed(&self) -> Duration {
        self.banked + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Lag {
    pub fn new() -> Self {
        Self(Mutex::new(Stopwatch { banked: Duration::ZERO, running_since: Some(Instant::now()), bytes: 0 }))
    }

    pub fn elapsed(&self) -> Duration {
        self.0.lock().elapsed()
    }

    pub fn saw_request(&self) {
        self.0.lock().set_back();
    }

    pub fn saw_bytes(&self, bytes: usize) {
        let mut watch = self.0.lock();
        watch.bytes += bytes;
        if watch.bytes >= CHUNK_BYTES {
            watch.set_back();
        }
    }

    /// Awaits the store's own `work` without counting it against the client.
    pub async fn excusing<T>(&self, work: impl Future<Output = T>) -> T {
        {
            let mut watch = self.0.lock();
            (watch.banked, watch.running_since) = (watch.elapsed(), None);
        }
        let output = work.await;
        self.0.lock().running_since = Some(Instant::now());
        output
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_trickle_lags_and_a_slow_volume_does_not() {
        let (lag, second) = (Lag::new(), Duration::from_secs(1));
        for _ in 0..3 {
            sleep(second).await;
            lag.saw_bytes(1);
            lag.excusing(sleep(10 * second)).await;
        }
        assert_eq!(lag.elapsed(), 3 * second);
        lag.saw_bytes(CHUNK_BYTES);
        assert_eq!(lag.elapsed(), Duration::ZERO);
    }
}
