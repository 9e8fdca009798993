//! Waits for a condition instead of a fixed time.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{sleep, timeout};

/// How long [`eventually`] waits. Only a failing test pays for it, so it allows for a very busy machine.
pub const PATIENCE: Duration = Duration::from_mins(3);

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Repeats `probe` until it succeeds. On time-out, the error names `what` and the probe's last complaint.
///
/// ```text
/// let pod = eventually("the pod has an address", async || {
///     let pod = pods.get("web").await?;
///     ensure!(has_address(&pod), "its status is {:?}", pod.status);
///     Ok(pod)
/// }).await?;
/// ```
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    eventually_within(PATIENCE, what, probe).await
}

/// [`eventually`] with a limit of its own.
pub async fn eventually_within<T>(
    limit: Duration,
    what: &str,
    mut probe: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let mut complaint = anyhow!("the first attempt never returned");
    let attempts = async {
        let mut pause = FIRST_PAUSE;
        loop {
            match probe().await {
                Ok(value) => return value,
                Err(error) => complaint = error,
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    };
    let outcome = timeout(limit, attempts).await;
    outcome.map_err(|_| anyhow!("waited {limit:?} in vain until {what}: {complaint:#}"))
}
