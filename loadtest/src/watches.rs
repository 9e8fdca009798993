//! One watch each on Scans, Jobs and pods. They feed the ledger and the player.

use anyhow::Result;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;

use crate::api::{Api, CORE, Collection, JOBS, SCANS};
use crate::ledger::Ledger;
use crate::manifests::Manifests;
use crate::player::Player;
use crate::scenario::{Load, Subject};
use crate::wire::{Job, Object, Pod};

const ALL_SCANS: Collection = Collection { group: SCANS, resource: "scans", query: "" };
pub const ALL_JOBS: Collection = Collection { group: JOBS, resource: "jobs", query: "" };
/// What a kubelet has to do with.
const LIVE_PODS: Collection = Collection {
    group: CORE,
    resource: "pods",
    query: "fieldSelector=spec.nodeName!%3D,status.phase!%3DSucceeded",
};

/// The watches end when this is dropped.
pub struct Watches {
    api: Api,
    run: String,
    tasks: JoinSet<()>,
}

impl Watches {
    pub async fn start(
        manifests: &Manifests,
        ledger: &Ledger,
        player: Player,
        load: &Load,
        subject: Subject,
    ) -> Result<Self> {
        let mut watches =
            Self { api: manifests.api.clone(), run: manifests.run.clone(), tasks: JoinSet::new() };
        if subject != Subject::Bare {
            let ledger = ledger.clone();
            watches.add(ALL_SCANS, move |scan, is_gone| ledger.saw_scan(scan, is_gone)).await?;
        }
        let (ledger, instant) = (ledger.clone(), load.instant_jobs.then(|| player.clone()));
        let on_job = move |job: Job, _| {
            if let Some(work) = job.spec.template.spec.work()
                && ledger.saw_job(&job, &work)
                && let Some(player) = &instant
            {
                player.play_job(job, work);
            }
        };
        watches.add(ALL_JOBS, on_job).await?;
        let on_pod = move |pod: Pod, has_left: bool| {
            if !has_left {
                player.play_pod(pod);
            }
        };
        watches.add(LIVE_PODS, on_pod).await?;
        Ok(watches)
    }

    async fn add<Spec: 'static, Status: 'static>(
        &mut self,
        of: Collection,
        observe: impl Fn(Object<Spec, Status>, bool) + Send + Sync + 'static,
    ) -> Result<()>
    where
        Object<Spec, Status>: DeserializeOwned,
    {
        let (api, run) = (self.api.clone(), self.run.clone());
        let observe = move |object: Object<Spec, Status>, has_left| {
            if object.metadata.namespace.starts_with(&run) {
                observe(object, has_left);
            }
        };
        let version = api.list(of, &observe).await?;
        self.tasks.spawn(async move { api.watch(of, version, observe).await });
        Ok(())
    }
}
