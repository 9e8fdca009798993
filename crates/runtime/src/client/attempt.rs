//! Puts a deadline on one request, and measures it.

use std::{sync::LazyLock, time::Duration};

use http::Request;
use http_body_util::{BodyExt, Full};
use kube::client::Body;
use prometheus::{HistogramVec, IntCounterVec};
use tokio::time::{Instant, timeout};
use tower::{BoxError, ServiceExt, service_fn};

use super::{LocalError, Reply, Transport, is_watch};
use crate::metrics;

static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Requests to the API server, by status code or local failure.";
    metrics::counters("scanmill_api_requests_total", help, &["method", "resource", "code"])
});
static DURATION: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time from sending a request to the end of its reply, watches excepted.";
    metrics::histograms("scanmill_api_request_duration_seconds", help, &["method"], metrics::SECONDS)
});

pub(super) fn layer(inner: Transport, deadline: Duration) -> Transport {
    Transport::new(service_fn(move |request| attempt(inner.clone(), request, deadline)))
}

async fn attempt(inner: Transport, request: Request<Body>, deadline: Duration) -> Result<Reply, BoxError> {
    let (method, uri, watch) = (request.method().clone(), request.uri().clone(), is_watch(&request));
    let started = Instant::now();
    let exchange = async {
        let reply = inner.oneshot(request).await?;
        if watch { Ok(reply) } else { read_in_full(reply).await }
    };
    let result =
        timeout(deadline, exchange).await.unwrap_or_else(|_| Err(LocalError::TimedOut(deadline).into()));

    let outcome = result.as_ref().map(Reply::status).map_err(|error| error.downcast_ref());
    let code = match &outcome {
        Ok(status) => status.as_str(),
        Err(Some(LocalError::Fenced)) => "fenced",
        Err(Some(LocalError::TimedOut(_))) => "timeout",
        Err(None) => "error",
    };
    let method = if watch { "WATCH" } else { method.as_str() };
    REQUESTS.with_label_values(&[method, &resource(uri.path()), code]).inc();
    if !watch {
        DURATION.with_label_values(&[method]).observe(started.elapsed().as_secs_f64());
    }
    result
}

async fn read_in_full(reply: Reply) -> Result<Reply, BoxError> {
    let (head, body) = reply.into_parts();
    let bytes = body.collect().await?.to_bytes();
    Ok(Reply::from_parts(head, Full::new(bytes).map_err(BoxError::from).boxed_unsync()))
}

/// The resource and subresource in a path, without namespace or name.
fn resource(path: &str) -> String {
    let segments: Vec<_> = path.split('/').skip(1).collect();
    let (["api", _, rest @ ..] | ["apis", _, _, rest @ ..]) = segments.as_slice() else {
        return "other".to_owned();
    };
    let rest = match rest {
        ["namespaces", _, within @ ..] if !within.is_empty() => within,
        _ => rest,
    };
    match rest {
        [] => "other".to_owned(),
        [resource] | [resource, _] => (*resource).to_owned(),
        [resource, _, subresource, ..] => format!("{resource}/{subresource}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_resource_label_never_holds_a_name() {
        for (path, label) in [
            ("/api/v1/pods", "pods"),
            ("/api/v1/namespaces/team", "namespaces"),
            ("/apis/batch/v1/namespaces/team/jobs/nightly", "jobs"),
            ("/apis/batch/v1/namespaces/team/jobs/nightly/status", "jobs/status"),
            ("/apis/batch/v1", "other"),
            ("/version", "other"),
        ] {
            assert_eq!(super::resource(path), label);
        }
    }
}
