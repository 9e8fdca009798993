//! Makes Jobs, finds runners, and asks the API server about objects that the cache lacks.

use k8s_openapi::api::batch::v1::Job;
use kube::api::{ApiResource, ObjectMeta, Patch, PatchParams};
use kube::{Api, ResourceExt};
use scanmill_api::{
    ClusterParseDefinition, ClusterScanCompletionHook, ClusterScanType, ParseDefinition, ResourceMode,
    ScanCompletionHook, ScanType, labels,
};
use scanmill_plan::catalog::Kind;
use scanmill_plan::catalog::Program;
use scanmill_plan::job::{self, Launch, Role};
use scanmill_plan::lifecycle::{Boarding, Launched, LostJob, Missing};
use scanmill_plan::owner::owns;
use scanmill_plan::runner::Place;
use serde_json::json;

use super::Reconcile;
use crate::api::{self, Created, unless_gone};
use crate::error::{Error, Result};
use crate::metrics;

impl Reconcile<'_> {
    pub(super) async fn launch(&self, launch: &Launch) -> Result<Launched> {
        let (scans, scan, role) = (self.scans, self.scan(), launch.role());
        if let Some(account) = launch.account()
            && let Err(refusal) = scans.accounts.ensure(self.client(), &self.key.namespace, account).await?
        {
            return Ok(Launched::Blocked(refusal));
        }
        if let Launch::Runner { .. } = launch {
            let launched = self.create(&launch.build(scan, &[], &scans.job_settings)).await?;
            if launched == Launched::Running {
                metrics::runner_started(&scan.spec.scan_type);
            }
            return Ok(launched);
        }
        let is_builtin = matches!(launch, Launch::Hook { program: Program::Builtin(_), .. });
        let urls = match scans.shared.files.grant(&self.place()?, &role, launch.accesses(), is_builtin).await
        {
            Err(Error::Key(error)) => return Ok(Launched::Refused(error.to_string())),
            urls => urls?,
        };
        let workloads = &scans.shared.caches.workloads;
        workloads.await_job(self.key, role.job_name(scan));
        let launched = self.create(&launch.build(scan, &urls, &scans.job_settings)).await?;
        if launched != Launched::Running {
            workloads.stop_awaiting(self.key);
        }
        Ok(launched)
    }

    async fn create(&self, job: &Job) -> Result<Launched> {
        Ok(match api::create(self.client(), job).await? {
            Created::Exists => Launched::Running,
            Created::Forbidden(refusal) => Launched::Blocked(refusal),
            Created::Invalid(refusal) => Launched::Refused(refusal),
        })
    }

    pub(super) async fn board(&self, Boarding { ticket, scan_type }: &Boarding) -> Result<Place> {
        let badge = job::badge(self.scan(), scan_type, &self.scans.job_settings);
        self.scans.runners.board(self.scan(), ticket.clone(), &badge).await
    }

    pub(super) async fn reclaim(&self, LostJob { name, labels }: &LostJob) -> Result<bool> {
        let jobs = Api::<Job>::namespaced(self.client().clone(), &self.key.namespace);
        let is_ours = |job: &ObjectMeta| owns(&self.scan().metadata, job) && job.deletion_timestamp.is_none();
        let Some(job) = jobs.get_metadata_opt(name).await?.filter(|job| is_ours(&job.metadata)) else {
            return Ok(false);
        };
        let patch = Patch::Merge(json!({"metadata": {"uid": job.metadata.uid, "labels": labels}}));
        Ok(unless_gone(jobs.patch_metadata(name, &PatchParams::default(), &patch).await)?.is_some())
    }

    pub(super) async fn exists(&self, missing: &Missing) -> Result<bool> {
        let (client, scan) = (self.client().clone(), self.scan());
        match missing {
            Missing::Job(name) => {
                let is_known = || self.scans.shared.caches.workloads.knows(self.key, scan.uid_str(), name);
                if is_known() {
                    return Ok(true);
                }
                let job = Api::<Job>::namespaced(client, &self.key.namespace).get_metadata_opt(name).await?;
                let is_watched = |job: &ObjectMeta| job.labels.as_ref().and_then(Role::from_labels).is_some();
                Ok(job.is_some_and(|job| owns(&scan.metadata, &job.metadata) && is_watched(&job.metadata))
                    || is_known())
            }
            Missing::Runner(name) if is_object_name(name) => {
                let job = Api::<Job>::namespaced(client, &self.key.namespace).get_metadata_opt(name).await?;
                Ok(job.is_some_and(|job| {
                    job.labels().get(labels::JOB_TYPE).is_some_and(|it| it == job::RUNNER)
                }))
            }
            Missing::Runner(_) => Ok(false),
            // Such a name would not fit in a URL's path, and no object has one.
            Missing::Definition(_, name) if !is_object_name(name) => Ok(false),
            Missing::Definition(kind, name) => {
                let resource = resource(*kind, scan.spec.resource_mode);
                let namespace = match scan.spec.resource_mode {
                    ResourceMode::NamespaceLocal => &*self.key.namespace,
                    ResourceMode::ClusterWide => "",
                };
                let definitions = crate::api::untyped(&client, &resource, namespace);
                Ok(definitions.get_metadata_opt(name).await?.is_some())
            }
        }
    }
}

fn is_object_name(name: &str) -> bool {
    name.len() <= 253
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}

fn resource(kind: Kind, mode: ResourceMode) -> ApiResource {
    use ResourceMode::{ClusterWide, NamespaceLocal};
    match (kind, mode) {
        (Kind::ScanType, NamespaceLocal) => ApiResource::erase::<ScanType>(&()),
        (Kind::ScanType, ClusterWide) => ApiResource::erase::<ClusterScanType>(&()),
        (Kind::ParseDefinition, NamespaceLocal) => ApiResource::erase::<ParseDefinition>(&()),
        (Kind::ParseDefinition, ClusterWide) => ApiResource::erase::<ClusterParseDefinition>(&()),
        (Kind::ScanCompletionHook, NamespaceLocal) => ApiResource::erase::<ScanCompletionHook>(&()),
        (Kind::ScanCompletionHook, ClusterWide) => ApiResource::erase::<ClusterScanCompletionHook>(&()),
    }
}
