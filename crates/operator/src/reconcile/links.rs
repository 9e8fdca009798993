//! Keeps the links in a Scan's status alive.

use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use scanmill_plan::links;
use serde_json::json;

use super::Reconcile;
use super::status::stale_if_changed;
use crate::error::Result;

impl Reconcile<'_> {
    /// Signs the links again if that is due, and says when it next will be.
    pub(super) async fn renew_links(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        let renewal = &self.operator.files.renewal;
        let due = renewal.due(self.scan());
        if due.is_none_or(|due| now < due) {
            return Ok(due);
        }
        let write = async {
            let mut status = self.operator.files.linked_status(self.scan()).await?;
            status.conditions = links::renewed_conditions(self.scan(), now);
            let changes = crate::merge_patch(&json!(self.pass.saved()), json!(status));
            let version = &self.scan().metadata.resource_version;
            let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": changes}));
            stale_if_changed(self.scans().patch_status(&self.key.name, &PatchParams::default(), &patch).await)
        };
        let written = Box::pin(write).await?;
        // Never at once, whatever the API server made of the write.
        let next = renewal.due(&written).filter(|&next| now < next);
        self.accept(written);
        Ok(next)
    }
}
