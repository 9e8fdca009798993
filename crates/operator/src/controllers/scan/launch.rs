//! Makes Jobs, and asks the API server about objects that the cache lacks.

use k8s_openapi::api::batch::v1::Job;
use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use scanmill_api::{
    ClusterParseDefinition, ClusterScanCompletionHook, ClusterScanType, ParseDefinition, ResourceMode,
    ScanCompletionHook, ScanType,
};
use scanmill_plan::catalog::Kind;
use scanmill_plan::job::{Grants, Launch};
use scanmill_plan::lifecycle::{Launched, Missing};
use scanmill_plan::owner::owns;

use super::Reconcile;
use crate::api::{self, Created};
use crate::error::{Error, Result};
use crate::token::new_token;

impl Reconcile<'_> {
    pub(super) async fn launch(&self, launch: &Launch) -> Result<Launched> {
        let (scans, scan, role) = (self.scans, self.scan(), launch.role());
        if let Some(account) = launch.account()
            && let Err(refusal) = scans.accounts.ensure(self.client(), &self.key.namespace, account).await?
        {
            return Ok(Launched::Blocked(refusal));
        }
        let mut grants = Grants { urls: Vec::new(), renewal_token: new_token()? };
        for &access in launch.accesses() {
            match scans.files.grant(scan, &role, access).await {
                Err(Error::Key(error)) => return Ok(Launched::Refused(error.to_string())),
                url => grants.urls.push(url?),
            }
        }
        let workloads = &scans.shared.caches.workloads;
        workloads.await_job(self.key, role.job_name(scan));
        let refused =
            match api::create(self.client(), &launch.build(scan, &grants, &scans.job_settings)).await? {
                Created::Exists => return Ok(Launched::Running),
                Created::Forbidden(refusal) => Launched::Blocked(refusal),
                Created::Invalid(refusal) => Launched::Refused(refusal),
            };
        workloads.stop_awaiting(self.key);
        Ok(refused)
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
                Ok(job.is_some_and(|job| owns(&scan.metadata, &job.metadata)) || is_known())
            }
            // Such a name would not fit in a URL's path, and no object has one.
            Missing::Definition(_, name) if !is_object_name(name) => Ok(false),
            Missing::Definition(kind, name) => {
                let resource = resource(*kind, scan.spec.resource_mode);
                let definitions: Api<DynamicObject> = match scan.spec.resource_mode {
                    ResourceMode::NamespaceLocal => {
                        Api::namespaced_with(client, &self.key.namespace, &resource)
                    }
                    ResourceMode::ClusterWide => Api::all_with(client, &resource),
                };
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
