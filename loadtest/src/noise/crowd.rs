//! Creates one noisy namespace's Scans, and plays their scanners at a chosen pace.
//!
//! Their Jobs are marked as managed by the harness, so they get no pods and cost the control plane little.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use scanmill_testkit::PATIENCE;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::api::{Api, JOBS};
use crate::arrivals::CREATES_AT_ONCE;
use crate::manifests::{Manifests, RUN_LABEL, object};
use crate::nmap::Target;
use crate::player::job_success;
use crate::storage::Storage;
use crate::watches::ALL_JOBS;
use crate::wire::{Job, Work};

/// Scans that are alike.
pub struct Crowd {
    pub namespace: &'static str,
    pub count: usize,
    /// What each Scan's spec has besides its type and parameters.
    pub spec: Value,
    pub format: &'static str,
    pub report: String,
}

/// The scanners of a crowd, which run until they are played.
pub struct Scanners {
    pub count: usize,
    api: Api,
    report: Bytes,
    /// Each Job's path, and the URL for its report.
    jobs: UnboundedReceiver<(String, String)>,
    _watch: JoinSet<()>,
}

impl Crowd {
    pub async fn gather(self, manifests: &Manifests) -> Result<Scanners> {
        let Self { namespace, count, mut spec, format, report } = self;
        let mut scan_type = manifests.scan_type(format);
        scan_type["jobTemplate"]["spec"]["managedBy"] = json!(RUN_LABEL);
        let kind = if spec["resourceMode"] == "clusterWide" { "ClusterScanType" } else { "ScanType" };
        manifests.create(namespace, kind, namespace, scan_type).await?;

        let (api, (sender, jobs), seen) =
            (manifests.api.clone(), unbounded_channel(), Mutex::new(HashSet::new()));
        let on_job = move |job: Job, _| {
            if job.metadata.namespace == namespace
                && let Some(Work::Scan { upload: Some(url), .. }) = job.spec.template.spec.work()
                && seen.lock().insert(job.metadata.uid.clone())
            {
                sender.send((job.metadata.path(JOBS, "jobs"), url)).ok();
            }
        };
        let (version, mut watch) = (api.list(ALL_JOBS, &on_job).await?, JoinSet::new());
        watch.spawn(async move { api.watch(ALL_JOBS, version, on_job).await });

        spec["scanType"] = json!(namespace);
        spec["parameters"] = json!(Target { host: "noise.test".into(), ports: 1 }.parameters());
        let create = async |number| {
            manifests.post(namespace, &object("Scan", &format!("noise-{number}"), &spec)).await
        };
        stream::iter(0..count).map(create).buffer_unordered(CREATES_AT_ONCE).try_collect::<()>().await?;
        Ok(Scanners { count, api: manifests.api.clone(), report: report.into(), jobs, _watch: watch })
    }
}

impl Scanners {
    /// Ends them one at a time, and at most one in each `pause`.
    pub async fn play(mut self, pause: Duration) -> Result<()> {
        let (storage, mut turns) = (Storage::new()?, interval(pause.max(Duration::from_millis(1))));
        turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for _ in 0..self.count {
            turns.tick().await;
            let (job, url) =
                timeout(PATIENCE, self.jobs.recv()).await.ok().flatten().context("it got no Job")?;
            storage.put(&url, self.report.clone()).await?;
            self.api.patch_status(&job, job_success()).await?;
        }
        Ok(())
    }
}
