//! What the page learns of Scans and runners, and what it can do to a Scan.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Context, Result};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use scanmill_api::{Scan, ScanState};
use scanmill_plan::job::Badge;
use serde_json::{Value, json};

use super::mirror::Mirror;
use crate::cluster::Cluster;
use crate::commands::{self, explain};
use crate::family::Family;
use crate::progress;

const LOG_LINES: usize = 500;

/// A Scan's namespace and name.
type Key = (String, String);

pub fn all(mirror: &Mirror) -> Value {
    let (scans, runners, refusal) = {
        let state = mirror.state();
        (state.scans.list(), state.runners.list(), state.runners.refusal.clone())
    };
    let families = Family::all(scans.iter().map(|scan| &**scan));
    json!({
        "scans": families.iter().map(node).collect::<Value>(),
        "runners": runners.iter().filter_map(|job| runner(job)).collect::<Value>(),
        "noRunners": refusal,
    })
}

fn node(family: &Family) -> Value {
    let scan = family.scan;
    json!({
        "namespace": scan.namespace_name(),
        "name": scan.name(),
        "scan_type": scan.spec.scan_type,
        "state": scan.state(),
        "isIncomplete": scan.state() == ScanState::Done && scan.incompleteness().is_some(),
        "detail": progress::detail(scan),
        "created": scan.creation_timestamp().map(|time| time.0.as_millisecond()),
        "runner": scan.open_attempt().map(|attempt| &attempt.job_name),
        "children": family.children.iter().map(node).collect::<Value>(),
    })
}

/// `None` once it has ended.
fn runner(job: &Job) -> Option<Value> {
    let (badge, status) = (Badge::read(job.annotations())?, job.status.clone().unwrap_or_default());
    let has_ended = status.succeeded.or(status.failed).is_some_and(|count| count > 0);
    let is_ready = status.ready.is_some_and(|count| count > 0);
    (!has_ended).then(
        || json!({"namespace": job.namespace(), "name": job.name_any(), "scan_type": badge.scan_type, "isReady": is_ready}),
    )
}

/// What `explain` says, and the end of what `logs` shows.
pub async fn one(mirror: &Mirror, key: &Key) -> Result<Value> {
    let ((cluster, scan), mut log) = (find(mirror, key)?, VecDeque::new());
    let keep = |line: &str| {
        log.push_back(line.to_owned());
        log.drain(..log.len().saturating_sub(LOG_LINES));
    };
    let (account, shown) = tokio::join!(
        Box::pin(explain::gather(&cluster, &scan)),
        Box::pin(cluster.show_output(&scan, None, keep))
    );
    Ok(json!({"account": account, "log": log, "noLog": shown.err().map(|error| format!("{error:#}"))}))
}

/// Gives the new Scan's name.
pub async fn rerun(mirror: &Mirror, key: &Key) -> Result<String> {
    let (cluster, scan) = find(mirror, key)?;
    Ok(cluster.create(&commands::rerun::repeat(Scan::clone(&scan))?).await?.name().into())
}

pub async fn cancel(mirror: &Mirror, key: &Key) -> Result<()> {
    let (cluster, scan) = find(mirror, key)?;
    commands::cancel::cancel(&cluster, scan.name(), true, |_| Ok(())).await
}

/// Only the names of a Scan that the API server has listed get into a request's path.
fn find(mirror: &Mirror, key: &Key) -> Result<(Cluster, Arc<Scan>)> {
    let scan = mirror.state().scans.get(key).context("there is no such Scan")?;
    Ok((mirror.cluster().in_namespace(scan.namespace_name()), scan))
}
