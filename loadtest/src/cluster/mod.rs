//! What one run stands on: a control plane, nodes, storage and the operator.

mod nodes;
mod operators;
mod relay;

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use scanmill_testkit::tools::{self, Tool};
use scanmill_testkit::{
    Cluster, ControlPlane, ControlPlaneOptions, Minio, Process, Store, binary, workspace_path,
};

pub use self::nodes::Nodes;
pub use self::operators::{Operators, Replica};
use crate::api::{Api, SCANS};
use crate::manifests::RUN_LABEL;
use crate::options::{self, Options};
use crate::scenario::{Load, Subject};

pub enum Plane {
    Private(Box<ControlPlane>),
    /// The user's, which outlives the run.
    Named(Cluster),
}

impl Plane {
    pub async fn start(options: &Options, load: &Load, subject: Subject) -> Result<Self> {
        let crds = match subject {
            Subject::Scanmill => Some(workspace_path("deploy/crds.yaml")),
            Subject::Peer => options.peer_crds.clone(),
            Subject::Bare => None,
        };
        if let Some(file) = &options.kubeconfig {
            ensure!(!load.instant_jobs, "instant Jobs need a control plane that has no Job controller");
            ensure!(!load.webhook, "the webhook is on loopback, so it needs a private control plane");
            ensure!(load.noise.is_none(), "noise changes a CRD, so it needs a private control plane");
            let cluster = Cluster::from_kubeconfig(file)?;
            let api = Api::new(&cluster).await?;
            api.get("/version").await?;
            if let Some(crds) = crds
                && api.get(SCANS).await.is_err()
            {
                cluster.create_crds(&crds).await?;
            }
            return Ok(Self::Named(cluster));
        }
        let defaults = ControlPlaneOptions::default();
        let plane = ControlPlane::start(ControlPlaneOptions {
            controller_manager: !load.instant_jobs,
            scheduler: !load.instant_jobs,
            qps: defaults.qps.filter(|_| !options.default_qps),
            etcd: (!options.no_kwok).then(|| tools::path(Tool::RecentEtcd)).transpose()?,
            crds,
            // So that the Events about new nodes are written before anything is counted.
            controller_manager_flags: vec!["--node-monitor-period=1s".into()],
            ..defaults
        });
        Ok(Self::Private(Box::new(plane.await?)))
    }

    pub fn cluster(&self) -> &Cluster {
        match self {
            Self::Private(plane) => plane,
            Self::Named(cluster) => cluster,
        }
    }

    pub fn processes(&self) -> Vec<&Process> {
        match self {
            Self::Private(plane) => plane.processes().collect(),
            Self::Named(_) => Vec::new(),
        }
    }

    /// Applies or deletes the scenario's own manifests.
    pub async fn kubectl_manifests(&self, verb: &[&str], namespace: &str, load: &Load) -> Result<()> {
        for file in &load.manifests {
            let file = file.to_string_lossy();
            self.cluster()
                .kubectl(&[verb, &["--namespace", namespace, "--filename", &file]].concat())
                .await?;
        }
        Ok(())
    }

    /// Removes what the run made in a named cluster. Finalizers need the operator and the nodes for that.
    pub async fn clean_up(&self, run: &str, namespace: &str, load: &Load) -> Result<()> {
        let Self::Named(cluster) = self else { return Ok(()) };
        let selector = format!("--selector={RUN_LABEL}={run}");
        eprintln!("Deleting the namespaces and nodes of {selector}");
        let mut outcome = self.kubectl_manifests(&["delete", "--ignore-not-found"], namespace, load).await;
        for resource in ["namespaces", "nodes"] {
            outcome = outcome
                .and(cluster.kubectl(&["delete", resource, &selector, "--timeout=30m"]).await.map(drop));
        }
        outcome
    }
}

pub enum ObjectStore {
    Minio(Minio),
    Volume(Store),
}

impl ObjectStore {
    pub async fn start(options: &Options) -> Result<Self> {
        Ok(match options.storage() {
            options::Storage::Minio => Self::Minio(Minio::start().await?),
            options::Storage::Store => {
                Self::Volume(Store::start_from(&scanmill(options)?, Ipv4Addr::LOCALHOST.into()).await?)
            }
        })
    }

    pub fn process(&self) -> &Process {
        match self {
            Self::Minio(minio) => minio,
            Self::Volume(store) => store,
        }
    }

    fn env(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::Minio(minio) => minio.env(),
            Self::Volume(store) => store.env(),
        }
    }
}

pub fn scanmill(options: &Options) -> Result<PathBuf> {
    options.scanmill.clone().map_or_else(|| binary("scanmill"), Ok)
}
