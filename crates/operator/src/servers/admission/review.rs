//! The AdmissionReview protocol: one route for each webhook.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use axum::{Json, Router};
use k8s_openapi::ByteString;
use prometheus::HistogramVec;
use scanmill_rules::fault::FieldFault;
use scanmill_runtime::metrics;
use scanmill_runtime::readiness::Readiness;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Reviewer;
use super::verdict::{Refusal, Request};
use super::webhooks::Webhook;

/// The API server takes objects of 3 MiB, and an update brings two.
const MAX_REVIEW_BYTES: usize = 8 << 20;
/// Half of what the API server waits, so that the user reads our reason rather than its time-out.
const PATIENCE: Duration = Duration::from_secs(5);
const LISTED_FAULTS: usize = 10;

static DURATION: LazyLock<HistogramVec> = LazyLock::new(|| {
    let buckets = [0.000_1, 0.000_25, 0.000_5, 0.001, 0.002, 0.005, 0.025, 0.1, 1.0];
    let (name, help) = ("scanmill_admission_duration_seconds", "Time to decide an admission review.");
    metrics::histograms(name, help, &["webhook", "verdict"], &buckets)
});

#[derive(Deserialize)]
struct Review {
    request: Request,
}

pub fn routes(webhooks: Vec<Webhook>, reviewer: &Arc<Reviewer>, readiness: &Readiness) -> Router {
    let add = |router: Router, webhook: Webhook| {
        let path = format!("/{}", webhook.id());
        let shared = Arc::new((webhook, reviewer.clone(), readiness.clone()));
        let handle = move |Json(Review { request })| async move {
            let (webhook, reviewer, readiness) = &*shared;
            Json(answer(webhook, reviewer, readiness, &request).await)
        };
        router.route(&path, post(handle))
    };
    webhooks.into_iter().fold(Router::new(), add).layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
}

async fn answer(webhook: &Webhook, reviewer: &Reviewer, readiness: &Readiness, request: &Request) -> Value {
    let started = Instant::now();
    let decide = async {
        readiness.ready().await;
        (webhook.review)(reviewer, request).await
    };
    let verdict = tokio::time::timeout(PATIENCE, decide).await.unwrap_or_else(|_| {
        let awaited = readiness.reasons().into_iter().next();
        Err(Refusal::Undecided(
            awaited.map_or("it took too long".into(), |it| format!("it is not ready: {it}")),
        ))
    });
    let refuse = |code, reason, message: String| json!({"allowed": false, "status": {"code": code, "reason": reason, "message": message}});
    let (label, mut response) = match verdict {
        Ok(patch) if patch.is_empty() => ("allowed", json!({"allowed": true})),
        Ok(patch) => {
            let patch = ByteString(Value::from(patch).to_string().into());
            ("patched", json!({"allowed": true, "patchType": "JSONPatch", "patch": patch}))
        }
        Err(Refusal::Faults(faults)) => ("refused", refuse(403, "Forbidden", summary(&faults))),
        Err(Refusal::Undecided(cause)) => {
            let message = format!("scanmill cannot check this now, so try again: {cause}");
            ("undecided", refuse(503, "ServiceUnavailable", message))
        }
    };
    response["uid"] = json!(request.about.uid);
    DURATION.with_label_values(&[webhook.id().as_str(), label]).observe(started.elapsed().as_secs_f64());
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

fn summary(faults: &[FieldFault]) -> String {
    let mut parts: Vec<_> = faults.iter().take(LISTED_FAULTS).map(ToString::to_string).collect();
    if faults.len() > LISTED_FAULTS {
        parts.push(format!("and {} more", faults.len() - LISTED_FAULTS));
    }
    parts.join("; ")
}
