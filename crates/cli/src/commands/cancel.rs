//! `scanmill cancel`.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use kube::api::{Patch, PatchParams};
use scanmill_api::{Scan, labels};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::cluster::{Cluster, Connection, Name, brief};
use crate::output;

const PATIENCE: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_millis(200);

#[derive(Debug, Args)]
pub struct Cancel {
    /// A Scan, or scheduledscan/NAME for its latest run
    scan: Name,
    /// Let the Scans that it started go on
    #[arg(long)]
    no_cascade: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Cancel {
    pub async fn run(self) -> Result<()> {
        let cluster = self.connection.open().await?;
        let scan = cluster.latest(&self.scan).await?;
        let tell = |name: &str| output::print_lines([format!("scan/{name} cancelled")]);
        cancel(&cluster, scan.name(), !self.no_cascade, tell).await
    }
}

pub(super) async fn cancel(
    cluster: &Cluster,
    name: &str,
    with_cascade: bool,
    tell: impl Fn(&str) -> Result<()>,
) -> Result<()> {
    let ended = timeout(PATIENCE, ask_until_ended(cluster, name, with_cascade, tell)).await;
    ended.ok().context("no operator has ended it yet; it will once one runs")?
}

/// Goes on until all have ended, since one may start a follow-up at its last moment.
async fn ask_until_ended(
    cluster: &Cluster,
    name: &str,
    with_cascade: bool,
    tell: impl Fn(&str) -> Result<()>,
) -> Result<()> {
    let mut asked = HashSet::new();
    loop {
        let own = vec![cluster.get::<Scan>(name).await?];
        let mut scans = if with_cascade { cluster.with_cascades(own).await? } else { own };
        scans.retain(|scan| !scan.state().is_finished());
        if scans.is_empty() {
            ensure!(!asked.is_empty(), "Scan {name} has ended already");
            return Ok(());
        }
        for scan in &scans {
            if asked.insert(scan.uid_str().to_owned()) {
                ask(cluster, scan).await?;
                tell(scan.name())?;
            }
        }
        sleep(POLL).await;
    }
}

async fn ask(cluster: &Cluster, scan: &Scan) -> Result<()> {
    let patch = json!({"metadata": {"uid": scan.metadata.uid, "annotations": {labels::CANCEL: "true"}}});
    let patched = cluster
        .api::<Scan>()
        .patch_metadata(scan.name(), &PatchParams::default(), &Patch::Merge(patch))
        .await;
    patched.map(drop).map_err(brief).with_context(|| format!("cannot cancel Scan {}", scan.name()))
}
