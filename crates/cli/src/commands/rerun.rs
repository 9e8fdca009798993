//! `scanmill rerun`.

use anyhow::{Result, ensure};
use clap::Args;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use scanmill_api::{Scan, ScanSpec, labels};
use scanmill_plan::links;

use crate::cluster::{Connection, Name};
use crate::exit::Exit;
use crate::wait::Waiting;

/// What these say is true only of the Scan that has them.
const OWN_ANNOTATIONS: [&str; 5] =
    [labels::FILES, labels::CANCEL, labels::SCHEDULED_AFTER, links::REQUEST, labels::LAST_APPLIED];

#[derive(Debug, Args)]
pub struct Rerun {
    /// A Scan that has ended, or scheduledscan/NAME for its latest run
    scan: Name,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    connection: Connection,
}

impl Rerun {
    pub async fn run(self) -> Result<Exit> {
        let (baseline, cluster) = (self.waiting.reporting.baseline()?, self.connection.open().await?);
        let scan = repeat(cluster.latest(&self.scan).await?)?;
        if self.waiting.dry_run {
            return self.waiting.print(&scan);
        }
        self.waiting.start(&cluster, &scan, baseline).await
    }
}

/// It is in the same series. A schedule does not own it, or its history limit would trade the failed run for it.
pub(super) fn repeat(earlier: Scan) -> Result<Scan> {
    ensure!(
        earlier.state().is_finished(),
        "Scan {0} has not ended; `scanmill cancel {0}` ends it",
        earlier.name()
    );
    let mut annotations = earlier.annotations().clone();
    annotations.retain(|key, _| !OWN_ANNOTATIONS.contains(&key.as_str()));
    let owners = earlier.owner_references().iter();
    annotations
        .extend(earlier.schedule().map(|owner| (labels::RERUN_OF_SCHEDULE.into(), owner.name.clone())));
    let mut parents: Vec<_> = owners.filter(|owner| owner.kind == "Scan").cloned().collect();
    // To block an owner's deletion takes a right to its finalizers, which Kubernetes' `edit` lacks.
    for parent in &mut parents {
        parent.block_owner_deletion = None;
    }
    let stem = earlier.name().split("-rerun-").next().unwrap_or_default();
    let metadata = ObjectMeta {
        generate_name: Some(format!("{}-rerun-", format!("{stem:.50}").trim_end_matches(['-', '.']))),
        annotations: Some(annotations).filter(|all| !all.is_empty()),
        owner_references: Some(parents).filter(|all| !all.is_empty()),
        namespace: earlier.metadata.namespace,
        labels: earlier.metadata.labels,
        ..ObjectMeta::default()
    };
    let spec = ScanSpec { suspend: false, default_tolerations: None, ..earlier.spec };
    Ok(Scan { metadata, spec, status: None })
}
