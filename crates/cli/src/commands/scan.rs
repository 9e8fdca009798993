//! `scanmill scan`.

use anyhow::Result;
use clap::Args;
use k8s_openapi::api::core::v1::EnvVar;
use kube::api::ObjectMeta;
use scanmill_api::{CascadeSpec, ClusterScanType, ResourceMode, ScanSpec, ScanType, StringMap};

use super::pair;
use crate::cluster::{Cluster, Connection};
use crate::exit::Exit;
use crate::terminal::say;
use crate::wait::Waiting;

#[derive(Debug, Args)]
pub struct Scan {
    /// The ScanType, such as nmap
    #[arg(value_name = "TYPE")]
    scanner: String,
    /// The scanner's arguments
    #[arg(last = true, value_name = "ARGS")]
    parameters: Vec<String>,
    /// The Scan's name [default: TYPE and a random ending]
    #[arg(long)]
    name: Option<String>,
    /// A label for the Scan
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = pair, value_delimiter = ',')]
    labels: Vec<(String, String)>,
    /// An annotation for the Scan
    #[arg(long = "annotation", value_name = "KEY=VALUE", value_parser = pair)]
    annotations: Vec<(String, String)>,
    /// A variable for the scanner
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
    /// Start follow-up Scans, from all CascadingRules or from those with these labels
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, value_delimiter = ',', num_args = 0..=1, require_equals = true)]
    cascade: Option<Vec<(String, String)>>,
    /// Use the ClusterScanType and the other Cluster* kinds, even if the namespace has such a ScanType
    #[arg(long)]
    cluster_wide: bool,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    connection: Connection,
}

impl Scan {
    pub async fn run(self) -> Result<Exit> {
        let map = |pairs| Some(StringMap::from_iter(pairs)).filter(|map: &StringMap| !map.is_empty());
        let variable = |(name, value)| EnvVar { name, value: Some(value), value_from: None };
        let metadata = ObjectMeta {
            generate_name: self.name.is_none().then(|| format!("{}-", self.scanner)),
            name: self.name,
            namespace: self.connection.namespace.clone(),
            labels: map(self.labels),
            annotations: map(self.annotations),
            ..ObjectMeta::default()
        };
        let cascades = |labels| Box::new(CascadeSpec { match_labels: map(labels), ..CascadeSpec::default() });
        let spec = ScanSpec {
            scan_type: self.scanner,
            parameters: self.parameters,
            resource_mode: if self.cluster_wide {
                ResourceMode::ClusterWide
            } else {
                ResourceMode::NamespaceLocal
            },
            cascades: self.cascade.map(cascades),
            env: (!self.env.is_empty()).then(|| self.env.into_iter().map(variable).collect()),
            ..ScanSpec::default()
        };
        let mut scan = scanmill_api::Scan { metadata, spec, status: None };
        if self.waiting.dry_run {
            return self.waiting.print(&scan);
        }
        let (baseline, cluster) = (self.waiting.reporting.baseline()?, self.connection.open().await?);
        if !self.cluster_wide {
            scan.spec.resource_mode = where_to_find(&cluster, &scan.spec.scan_type).await;
        }
        self.waiting.start(&cluster, &scan, baseline).await
    }
}

/// A namespace's own ScanType comes first. Its users often may not read the cluster's, and can still use them.
async fn where_to_find(cluster: &Cluster, name: &str) -> ResourceMode {
    if !matches!(cluster.api::<ScanType>().get_metadata_opt(name).await, Ok(None)) {
        return ResourceMode::NamespaceLocal;
    }
    let lack = format!("Namespace {} has no ScanType {name}", cluster.namespace());
    if matches!(cluster.everywhere::<ClusterScanType>().get_metadata_opt(name).await, Ok(None)) {
        say(format_args!(
            "{lack}, nor has the cluster. Apply one from deploy/scanners, or set the chart's scanners.enabled."
        ));
        return ResourceMode::NamespaceLocal;
    }
    say(format_args!("{lack}, so the Scan uses the cluster's ScanType, parser and hooks."));
    ResourceMode::ClusterWide
}
