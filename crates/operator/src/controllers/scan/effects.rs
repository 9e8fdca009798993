//! The effects that have nothing to report: slots, runners, ending Jobs, and a Scan's own end.

use futures::future::try_join_all;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use scanmill_api::{Scan, labels};
use scanmill_plan::lifecycle::Effect;
use serde_json::json;

use super::Reconcile;
use crate::api::{self, stale_if_changed, unless_gone};
use crate::error::Result;

/// Kubernetes' default. A scanner pod's own grace period is the whole upload window.
const STOP_SECONDS: u32 = 30;

impl Reconcile<'_> {
    pub(super) async fn carry_out(&mut self, effect: &Effect) -> Result {
        let (scans, key) = (self.scans, self.key);
        let (client, namespace) = (&scans.shared.client, &*key.namespace);
        match effect {
            Effect::HoldSlot => scans.pools.occupy(key, self.scan()),
            Effect::FreeSlot => scans.pools.release(key),
            Effect::Offer { runner, task } => scans.runners.offer(self.scan(), runner, (**task).clone()),
            Effect::LeaveRunner => scans.runners.leave(self.scan()),
            Effect::KeepOutput { from, is_first } => self.keep_output(from, *is_first).await?,
            Effect::Warn(notice) => self.publish(notice),
            Effect::Nudge { pod } => {
                let patch =
                    Patch::Merge(json!({"metadata": {"annotations": {labels::SCANNER_SUCCEEDED: "true"}}}));
                let pods = Api::<Pod>::namespaced(client.clone(), namespace);
                unless_gone(pods.patch_metadata(pod, &PatchParams::default(), &patch).await)?;
            }
            Effect::EndPods(pods) => {
                let soon = DeleteParams::default().grace_period(STOP_SECONDS);
                try_join_all(pods.iter().map(|pod| api::delete::<Pod>(client, namespace, pod, &soon)))
                    .await?;
            }
            Effect::EndJob(job) => {
                api::delete::<Job>(client, namespace, job, &DeleteParams::background()).await?;
            }
            Effect::DeleteFiles => {
                self.room.deletion().await?;
                scans.shared.files.delete(&self.place()?).await?;
            }
            Effect::Copy { from, to } => self.copy(*from, *to).await?,
            Effect::Discard(file) => self.discard(*file).await?,
            Effect::MarkFindings => self.store_marked_findings().await?,
            Effect::LeaveUntold(visit) => scans.series.leave_untold(&self.room, namespace, visit).await?,
            Effect::Expire => {
                let metadata = &self.scan().metadata;
                let unchanged = Preconditions {
                    uid: metadata.uid.clone(),
                    resource_version: metadata.resource_version.clone(),
                };
                let params = DeleteParams::background().preconditions(unchanged);
                stale_if_changed(api::request_deletion::<Scan>(client, namespace, &key.name, &params).await)?;
            }
        }
        Ok(())
    }
}
