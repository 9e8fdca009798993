//! Writes a Scan's status, on condition that nobody else has moved the Scan on.

use kube::Resource;
use kube::api::{Patch, PatchParams};
use scanmill_api::{Scan, ScanStatus};
use scanmill_plan::lifecycle::{Notice, Outcome};
use scanmill_runtime::events::EventType;
use serde_json::json;

use super::Reconcile;
use crate::api::{is_conflict, merge_patch, unless_gone};
use crate::error::{Error, Result};
use crate::metrics;

impl Reconcile<'_> {
    pub(super) async fn verify(&self) -> Result {
        let stored = self.scans().get_metadata_opt(&self.key.name).await?;
        let is_same =
            stored.is_some_and(|it| it.metadata.resource_version == self.scan().metadata.resource_version);
        if is_same { Ok(()) } else { Err(Error::Stale) }
    }

    pub(super) async fn save(&self, notices: &[Notice]) -> Result<Outcome> {
        let (scan, saved) = (self.scan(), self.pass.saved());
        // Links are signed anew with each stage, so those of a finished Scan last seven days from its end.
        let status = if saved.state == Some(scan.state()) {
            json!(scan.status)
        } else {
            json!(self.operator.files.linked_status(scan).await?)
        };
        let changes = merge_patch(&json!(saved), status);
        let write = async |version: &Option<String>| {
            let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": changes}));
            self.scans().patch_status(&self.key.name, &PatchParams::default(), &patch).await
        };

        let mut written = write(&scan.metadata.resource_version).await;
        if written.as_ref().is_err_and(is_conflict) {
            // A new label must not make this pass's hooks run again.
            let stored = self.scans().get_opt(&self.key.name).await?.ok_or(Error::Stale)?;
            if is_at_same_point(&stored, scan, saved) {
                written = write(&stored.metadata.resource_version).await;
            }
        }
        let written = stale_if_changed(written)?;

        metrics::status_written(saved, &written);
        if saved.state != Some(written.state()) {
            tracing::debug!(scan = %self.key, state = ?written.state(), "the Scan moved on");
        }
        for notice in notices {
            tracing::info!(scan = %self.key, reason = notice.reason, "{}", notice.message);
            self.operator.events.publish(
                written.object_ref(&()),
                EventType::Warning,
                notice.reason,
                &notice.message,
            );
        }
        Ok(self.accept(written))
    }

    /// Takes in the reply to a write, so that the next pass does not start from before it.
    pub(super) fn accept(&self, mut written: Scan) -> Outcome {
        written.metadata.managed_fields = None;
        let metadata = Box::new(written.metadata.clone());
        self.operator.caches.scans.refresh(written);
        Outcome::Updated(metadata)
    }
}

/// Whether `stored` differs from the copy that the pass began with only in ways that change no decision.
fn is_at_same_point(stored: &Scan, ours: &Scan, saved: &ScanStatus) -> bool {
    let status = stored.status.clone().unwrap_or_default();
    stored.metadata.uid == ours.metadata.uid
        && stored.metadata.generation == ours.metadata.generation
        && (status.state, &status.ordered_hook_statuses) == (saved.state, &saved.ordered_hook_statuses)
        && status.findings == saved.findings
}

pub(super) fn stale_if_changed<T>(result: kube::Result<T>) -> Result<T> {
    match result {
        Err(error) if is_conflict(&error) => Err(Error::Stale),
        result => unless_gone(result)?.ok_or(Error::Stale),
    }
}
