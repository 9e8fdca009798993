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
        let asked = timeout(PATIENCE, self.cancel(&cluster, scan.name())).await;
        let asked = asked.ok().context("no operator has ended it yet; it will once one runs")??;
        ensure!(asked > 0, "Scan {} has ended already", scan.name());
        Ok(())
    }

    /// Goes on until all have ended, since one may start a follow-up at its last moment. Gives how many it asked.
    async fn cancel(&self, cluster: &Cluster, name: &str) -> Result<usize> {
        let mut asked = HashSet::new();
        loop {
            let own = vec![cluster.get::<Scan>(name).await?];
            let mut scans = if self.no_cascade { own } else { cluster.with_cascades(own).await? };
            scans.retain(|scan| !scan.state().is_finished());
            if scans.is_empty() {
                return Ok(asked.len());
            }
            for scan in scans.iter().filter(|scan| asked.insert(scan.uid_str().to_owned())) {
                let patch =
                    json!({"metadata": {"uid": scan.metadata.uid, "annotations": {labels::CANCEL: "true"}}});
                let patched = cluster
                    .api::<Scan>()
                    .patch_metadata(scan.name(), &PatchParams::default(), &Patch::Merge(patch))
                    .await;
                patched.map_err(brief).with_context(|| format!("cannot cancel Scan {}", scan.name()))?;
                output::print_lines([format!("scan/{} cancelled", scan.name())])?;
            }
            sleep(POLL).await;
        }
    }
}
