//! `scanmill trigger`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use kube::ResourceExt;
use kube::api::{DeleteParams, PostParams};
use scanmill_api::{ConcurrencyPolicy, Scan, ScheduledScan};
use scanmill_plan::schedule::new_scan;

use crate::cluster::{Cluster, Connection, Name, brief};
use crate::exit::Exit;
use crate::terminal::say;
use crate::wait::Waiting;

#[derive(Debug, Args)]
pub struct Trigger {
    /// The ScheduledScan
    schedule: Name,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    connection: Connection,
}

impl Trigger {
    pub async fn run(self) -> Result<Exit> {
        let baseline = self.waiting.reporting.baseline()?;
        let cluster = self.connection.open().await?;
        let schedule: ScheduledScan = cluster.get(self.schedule.bare()).await?;
        let runs = cluster.runs(&schedule).await?;
        let mut scan = run_for_now(&cluster, &schedule).await?;
        if runs.iter().any(|run| run.name() == scan.name()) {
            tokio::time::sleep(Duration::from_secs(1)).await;
            scan = run_for_now(&cluster, &schedule).await?;
        }
        if self.waiting.dry_run {
            return self.waiting.print(&scan);
        }
        match schedule.spec.concurrency_policy.unwrap_or_default() {
            ConcurrencyPolicy::Allow => {}
            ConcurrencyPolicy::Forbid => {
                if let Some(running) = cluster.with_cascades(runs).await?.into_iter().find(is_running) {
                    bail!("Scan {} has not finished, and concurrencyPolicy is Forbid", running.name());
                }
            }
            ConcurrencyPolicy::Replace => {
                for run in runs.into_iter().filter(is_running) {
                    let deleted = cluster.api::<Scan>().delete(run.name(), &DeleteParams::background()).await;
                    deleted.map_err(brief).with_context(|| format!("cannot replace Scan {}", run.name()))?;
                    say(format_args!("scan/{} deleted, since concurrencyPolicy is Replace", run.name()));
                }
            }
        }
        self.waiting.start(&cluster, &scan, baseline).await
    }
}

fn is_running(scan: &Scan) -> bool {
    !scan.state().is_finished() && scan.metadata.deletion_timestamp.is_none()
}

/// A run's name holds its time, and the schedule goes on from there. So that time is the API server's,
/// from a dry run: a clock that is ahead here would make the schedule skip runs.
async fn run_for_now(cluster: &Cluster, schedule: &ScheduledScan) -> Result<Scan> {
    let params = PostParams { dry_run: true, ..PostParams::default() };
    let run = |due| {
        let mut scan = new_scan(schedule, due);
        // To block an owner's deletion takes a right to its finalizers, which Kubernetes' `edit` lacks.
        scan.owner_references_mut().iter_mut().for_each(|owner| owner.block_owner_deletion = None);
        scan
    };
    let tried = cluster.api().create(&params, &run(0)).await;
    let now = tried.map_err(brief).context("cannot create the Scan")?.creation_timestamp();
    Ok(run(now.context("the API server gave no time")?.0.as_second()))
}
