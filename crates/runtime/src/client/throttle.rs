//! Bounds the requests in flight, and slows down when the API server says so.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use http::{Request, StatusCode, header::RETRY_AFTER};
use kube::client::Body;
use prometheus::HistogramVec;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep},
};
use tower::{BoxError, ServiceExt, service_fn};

use super::{Reply, Transport, is_watch};
use crate::{Backoff, metrics};

/// After this many 429s the caller gets the last one, and backs off in its own way.
const ATTEMPTS: u32 = 6;
const RETRY: Backoff = Backoff { first: Duration::from_millis(100), limit: Duration::from_secs(5) };
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

static WAIT: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time a request waited for the bound on requests in flight.";
    metrics::histograms("scanmill_api_request_wait_seconds", help, &["method"], metrics::SECONDS)
});

pub(super) fn layer(inner: Transport, in_flight: usize) -> Transport {
    let slots = Arc::new(Semaphore::new(in_flight.max(1)));
    Transport::new(service_fn(move |request| send(inner.clone(), slots.clone(), request)))
}

async fn send(inner: Transport, slots: Arc<Semaphore>, request: Request<Body>) -> Result<Reply, BoxError> {
    if is_watch(&request) {
        return inner.oneshot(request).await;
    }
    let queued = Instant::now();
    // A refused request keeps its slot while it waits, so each 429 lowers the rate of all.
    let _slot = slots.acquire().await?;
    WAIT.with_label_values(&[request.method().as_str()]).observe(queued.elapsed().as_secs_f64());

    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let mut attempts = 0;
    loop {
        let reply = inner.clone().oneshot(Request::from_parts(head.clone(), body.clone().into())).await?;
        attempts += 1;
        // Only a 429 promises that the request had no effect, so only it is safe to repeat here.
        if reply.status() != StatusCode::TOO_MANY_REQUESTS || attempts == ATTEMPTS {
            return Ok(reply);
        }
        sleep(retry_after(&reply).unwrap_or_default() + RETRY.delay(attempts)).await;
    }
}

fn retry_after(reply: &Reply) -> Option<Duration> {
    let seconds = reply.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER))
}
