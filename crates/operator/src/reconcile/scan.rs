//! The scan reconciler: slots, the finalizer, ending Jobs, and a Scan's own end.

use futures::future::try_join_all;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use scanmill_api::labels;
use scanmill_plan::lifecycle::{Outcome, ScanAction};
use serde_json::json;

use super::Reconcile;
use super::status::stale_if_changed;
use crate::api::{self, unless_gone};
use crate::error::{Error, Result};
use crate::lanes::Lane;
use crate::{pools, schedule};

/// Kubernetes' default. A scanner pod's own grace period is the whole upload window.
const STOP_SECONDS: u32 = 30;

impl Reconcile<'_> {
    pub(super) async fn scan_action(&mut self, action: &ScanAction) -> Result<Outcome> {
        let (operator, key) = (self.operator, self.key);
        let (client, namespace) = (&operator.client, &*key.namespace);
        match action {
            ScanAction::Reserve => {
                return pools::reserve(operator, key, self.scan()).await.map(Outcome::Reserved);
            }
            ScanAction::SetFinalizers(finalizers) => {
                // Only metadata is sent, so nothing in the spec can be dropped on the way.
                let version = &self.scan().metadata.resource_version;
                let patch = json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});
                let written =
                    self.scans().patch(&key.name, &PatchParams::default(), &Patch::Merge(patch)).await;
                return Ok(self.accept(stale_if_changed(written)?));
            }
            ScanAction::Nudge { pod } => {
                let patch =
                    Patch::Merge(json!({"metadata": {"annotations": {labels::SCANNER_SUCCEEDED: "true"}}}));
                let pods = Api::<Pod>::namespaced(client.clone(), namespace);
                unless_gone(pods.patch_metadata(pod, &PatchParams::default(), &patch).await)?;
            }
            ScanAction::EndPods(pods) => {
                let soon = DeleteParams::default().grace_period(STOP_SECONDS);
                try_join_all(pods.iter().map(|pod| api::delete::<Pod>(client, namespace, pod, &soon)))
                    .await?;
            }
            ScanAction::EndJob(job) => {
                api::delete::<Job>(client, namespace, job, &DeleteParams::background()).await?;
            }
            ScanAction::DeleteFiles => {
                self.enter(Lane::Deletions)?;
                operator.files.delete(self.scan()).await?;
            }
            ScanAction::Expire if schedule::awaits_recording(operator, key, self.scan()) => {
                return Err(Error::Stale);
            }
            ScanAction::Expire if operator.children.keep(key, self.scan())? => {}
            ScanAction::Expire => {
                let metadata = &self.scan().metadata;
                let unchanged = Preconditions {
                    uid: metadata.uid.clone(),
                    resource_version: metadata.resource_version.clone(),
                };
                let params = DeleteParams::background().preconditions(unchanged);
                stale_if_changed(self.scans().delete(&key.name, &params).await)?;
            }
        }
        Ok(Outcome::Done)
    }
}
