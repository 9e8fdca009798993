//! Writes to a Scan, each on condition that nobody else has written since it was read.

use jiff::Timestamp;
use kube::Resource;
use kube::api::{ObjectMeta, Patch, PatchParams};
use scanmill_api::{ScanCondition, ScanStatus};
use scanmill_plan::lifecycle::{Marks, Saved};
use scanmill_plan::links;
use scanmill_plan::notice::Notice;
use scanmill_plan::patch::merge_patch;
use scanmill_runtime::events::EventType;
use serde_json::json;

use super::Reconcile;
use crate::api::{is_too_large, stale_if_changed, unless_changed};
use crate::cache::WireScan;
use crate::error::Result;
use crate::metrics;

impl Reconcile<'_> {
    pub(super) async fn stored_version(&self) -> Result<Option<String>> {
        let stored = self.api().get_metadata_opt(&self.key.name).await?;
        Ok(stored.and_then(|stored| stored.metadata.resource_version))
    }

    /// Only metadata is sent, so nothing in the spec can be dropped on the way.
    pub(super) async fn mark(&self, marks: &Marks) -> Result<Option<Box<ObjectMeta>>> {
        let written = match self.write_metadata(marks).await {
            // The Scan's own annotations have left no room, which must not keep it from running.
            Err(kube::Error::Api(refusal)) if refusal.code == 422 && marks.home.is_some() => {
                self.write_metadata(&Marks { home: None, ..marks.clone() }).await
            }
            written => written,
        };
        Ok(unless_changed(written)?.map(|written| self.accept(written)))
    }

    async fn write_metadata(&self, marks: &Marks) -> kube::Result<WireScan> {
        let mut metadata = marks.patch();
        // Only server-side apply reads them. Left on, they are a third of the Scan and of what each write costs.
        if marks.home.is_some() && !self.is_applied {
            metadata["managedFields"] = json!([{}]);
        }
        metadata["resourceVersion"] = json!(self.scan().metadata.resource_version);
        self.api()
            .patch(&self.key.name, &PatchParams::default(), &Patch::Merge(json!({"metadata": metadata})))
            .await
    }

    pub(super) async fn save(&self, notices: &[Notice]) -> Result<Saved> {
        let (scan, saved) = (self.scan(), self.pass.saved());
        // Links are signed anew with each stage, so those of a finished Scan last seven days from its end.
        let restored = scan.status.as_ref().and_then(|status| status.condition(ScanCondition::Restored));
        let is_new = saved.state != Some(scan.state())
            || saved.condition(ScanCondition::Restored) != restored
            || saved.runner.as_deref() != scan.runner();
        let status = match self.pass.place().filter(|_| is_new) {
            Some(place) => self.scans.shared.files.linked_status(&place).await?,
            None => scan.status.clone().unwrap_or_default(),
        };
        let written = match self.write_status(&status).await {
            Err(kube::Error::Api(refusal)) if is_too_large(&refusal) => return Ok(Saved::TooLarge),
            written => unless_changed(written)
                .inspect_err(|error| self.scans.tell_of_wait(scan, "StatusNotWritten", error))?,
        };
        let Some(written) = written else {
            let stored = self.api().get_opt(&self.key.name).await?;
            return Ok(Saved::Conflict(stored.map(|stored| Box::new(stored.scan))));
        };
        metrics::status_written(saved, &written.scan);
        if saved.state != Some(written.scan.state()) {
            tracing::debug!(scan = %self.key, state = ?written.scan.state(), "the Scan moved on");
        }
        for notice in notices {
            metrics::notice_given(notice);
            self.publish(notice);
        }
        Ok(Saved::Written(self.accept(written)))
    }

    /// Signs the links again if that is due, and says when it next will be.
    pub(super) async fn renew_links(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        let renewal = &self.scans.shared.files.renewal;
        let due = renewal.due(self.scan());
        if due.is_none_or(|due| now < due) {
            return Ok(due);
        }
        let Some(place) = self.pass.place() else { return Ok(None) };
        let write = async {
            let mut status = self.scans.shared.files.linked_status(&place).await?;
            status.files_uid.get_or_insert_with(|| place.home().uid.clone());
            status.conditions = links::renewed_conditions(self.scan(), now);
            stale_if_changed(self.write_status(&status).await)
        };
        let written = Box::pin(write).await?;
        // Never at once, whatever the API server made of the write.
        let next = renewal.due(&written.scan).filter(|&next| now < next);
        self.accept(written);
        Ok(next)
    }

    pub(super) fn publish(&self, Notice { reason, message, .. }: &Notice) {
        tracing::info!(scan = %self.key, reason, "{message}");
        self.scans.shared.events.publish(self.scan().object_ref(&()), EventType::Warning, reason, message);
    }

    async fn write_status(&self, status: &ScanStatus) -> kube::Result<WireScan> {
        let version = &self.scan().metadata.resource_version;
        let mut changes = merge_patch(&json!(self.pass.saved()), json!(status));
        // The cache holds no links, so no difference shows that a stale status has some.
        if *status == ScanStatus::default() {
            changes = json!(null);
        }
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": changes}));
        self.api().patch_status(&self.key.name, &PatchParams::default(), &patch).await
    }

    /// Takes in the reply to a write, so that the next pass does not start from before it.
    fn accept(&self, mut written: WireScan) -> Box<ObjectMeta> {
        written.scan.metadata.managed_fields = None;
        let metadata = Box::new(written.scan.metadata.clone());
        self.scans.shared.caches.scans.refresh(written);
        metadata
    }
}
