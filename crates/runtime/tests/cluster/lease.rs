use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use kube::{
    Api,
    api::{DeleteParams, ListParams},
};
use scanmill_runtime::{
    ObjectKey,
    client::{self, Limits, LocalError},
    lease::{Elector, Leadership, Timing},
    shutdown::CancellationToken,
};
use scanmill_testkit::{
    Cluster, ControlPlane, Process, eventually,
    tools::{self, Tool},
};
use tokio::task::JoinHandle;

use crate::{connect, create_note, until};

/// So long that within a test only the watch can tell a follower of a release.
const GLACIAL: Timing = Timing {
    lease_duration: Duration::from_hours(3),
    renew_deadline: Duration::from_hours(2),
    retry_period: Duration::from_hours(1),
};
const RENEWING: Timing = Timing { retry_period: Duration::from_millis(200), ..GLACIAL };

struct Replica {
    leadership: Leadership,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Replica {
    async fn start(cluster: &Cluster, namespace: &str, timing: Timing) -> Result<Self> {
        let client = client::direct(&cluster.config().await?)?;
        let elector = Elector::new(client, &ObjectKey::new(namespace, "leader"), "replica", timing)?;
        let (leadership, stop) = (elector.leadership(), CancellationToken::new());
        Ok(Self { leadership, task: tokio::spawn(elector.run(stop.clone())), stop })
    }

    async fn leads(&self) -> Result<()> {
        until("it leads", self.leadership.gained()).await
    }

    async fn stop(self) -> Result<()> {
        self.stop.cancel();
        Ok(self.task.await?)
    }
}

async fn held_by_us(leases: &Api<Lease>, ours: bool) -> Result<()> {
    eventually("the Lease has the expected holder", async || {
        let holder =
            leases.get("leader").await?.spec.and_then(|spec| spec.holder_identity).context("no holder")?;
        ensure!(!holder.is_empty() && holder.starts_with("replica_") == ours, "{holder:?} holds it");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_release_hands_over_the_right_to_write_without_polling() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let (config, namespace) = (plane.config().await?, plane.namespace().await?);
    let first = Replica::start(plane, &namespace, GLACIAL).await?;
    first.leads().await?;
    let second = Replica::start(plane, &namespace, GLACIAL).await?;
    let old = client::fenced(&config, Limits::default(), first.leadership.clone())?;
    let new = client::fenced(&config, Limits::default(), second.leadership.clone())?;
    let is_fenced = async |client| {
        let error = create_note(client, &namespace, "refused").await.err();
        error.is_some_and(|error| error.downcast_ref().and_then(LocalError::of) == Some(&LocalError::Fenced))
    };

    create_note(&old, &namespace, "by-first").await?;
    assert!(is_fenced(&new).await);
    first.stop().await?;
    second.leads().await?;
    create_note(&new, &namespace, "by-second").await?;
    assert!(is_fenced(&old).await);

    let notes = Api::<ConfigMap>::namespaced(old.clone(), &namespace).list(&ListParams::default()).await?;
    assert_eq!(notes.items.len(), 2);
    Ok(())
}

#[tokio::test]
async fn the_leader_restores_a_deleted_lease() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace().await?;
    Replica::start(plane, &namespace, RENEWING).await?.leads().await?;
    let leases = Api::namespaced(connect(plane).await?, &namespace);
    leases.delete("leader", &DeleteParams::default()).await?;
    held_by_us(&leases, true).await
}

/// kube-scheduler stands in for any program built on client-go's elector.
#[tokio::test]
async fn the_lease_passes_to_client_go_and_back() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace().await?;
    let leases = Api::namespaced(connect(plane).await?, &namespace);
    let before = Replica::start(plane, &namespace, RENEWING).await?;
    before.leads().await?;

    let mut command = plane.command(tools::path(Tool::KubeScheduler)?);
    command.arg("--kubeconfig").arg(plane.kubeconfig());
    command.args([
        "--secure-port=0",
        "--leader-elect-resource-name=leader",
        "--leader-elect-retry-period=200ms",
        "-v=4",
    ]);
    command.args(["--leader-elect-resource-namespace", &namespace]);
    let rival = Process::spawn("kube-scheduler", command)?;
    let has_deferred = async || rival.log().find("has not yet expired").context("its log does not say so");
    rival.wait_until("client-go respects our Lease", has_deferred).await?;

    before.stop().await?;
    held_by_us(&leases, false).await?;
    let after = Replica::start(plane, &namespace, RENEWING).await?;
    assert!(tokio::time::timeout(Duration::from_secs(1), after.leadership.gained()).await.is_err());
    rival.kill()?;
    after.leads().await
}
