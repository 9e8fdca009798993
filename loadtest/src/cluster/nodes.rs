//! Nodes that exist only in the API server. Their taint keeps other pods off them.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use scanmill_testkit::tools::{self, Tool};
use scanmill_testkit::{Cluster, Process, scratch_dir};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::api::{Api, CORE};
use crate::manifests::{Manifests, RUN_LABEL};
use crate::player::now;

const COUNT: usize = 20;
/// Well within the 50 s after which the controller manager gives a node up.
const HEARTBEAT: Duration = Duration::from_secs(20);

pub enum Nodes {
    Kwok { process: Box<Process>, _config: TempDir },
    Played { _heartbeats: JoinSet<()> },
}

impl Nodes {
    pub async fn start(cluster: &Cluster, manifests: &Manifests, with_kwok: bool) -> Result<Self> {
        let Manifests { api, run } = manifests;
        let names: Vec<_> = (0..COUNT).map(|number| format!("{run}-{number}")).collect();
        let room = json!({"cpu": "10k", "memory": "100Ti", "pods": "100k"});
        let create = async |name: &String| {
            let node = json!({
                "metadata": {"name": name, "labels": {RUN_LABEL: run}},
                "spec": {"taints": [{"key": RUN_LABEL, "effect": "NoSchedule"}]},
                "status": {"capacity": room, "allocatable": room, "conditions": ready()},
            });
            api.create(&format!("{CORE}/nodes"), &node).await
        };
        try_join_all(names.iter().map(create)).await?;
        if !with_kwok {
            return Ok(Self::Played {
                _heartbeats: names.into_iter().map(|name| beat(api.clone(), name)).collect(),
            });
        }

        let config = scratch_dir()?;
        let stages = config.path().join("kwok.yaml");
        fs::write(&stages, include_str!("kwok.yaml"))?;
        let mut command = cluster.command(tools::path(Tool::Kwok)?);
        command.arg("--config").arg(stages).arg("--kubeconfig").arg(cluster.kubeconfig());
        command.arg(format!("--manage-nodes-with-label-selector={RUN_LABEL}={run}"));
        // By default it logs every change that it makes.
        command.args(["--node-lease-duration-seconds=0", "-v=WARN"]);
        Ok(Self::Kwok { process: Box::new(Process::spawn("kwok", command)?), _config: config })
    }

    pub fn process(&self) -> Option<&Process> {
        match self {
            Self::Kwok { process, .. } => Some(process),
            Self::Played { .. } => None,
        }
    }
}

fn ready() -> Value {
    json!([{"type": "Ready", "status": "True", "lastHeartbeatTime": now()}])
}

async fn beat(api: Api, node: String) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        if let Err(error) =
            api.patch_status(&format!("{CORE}/nodes/{node}"), json!({"conditions": ready()})).await
        {
            eprintln!("A heartbeat failed: {error:#}");
        }
    }
}
