//! What this replica has done and no status may tell of yet, so that a pass that is repeated does not do it again.

use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;
use scanmill_api::Scan;
use scanmill_plan::cascade::{Lineages, root_of};
use scanmill_plan::lifecycle::HookResult;
use scanmill_runtime::ObjectKey;

use crate::cache::ScanCache;

#[derive(Default)]
pub struct Memory {
    /// By the Scan's UID, until it has settled.
    deliveries: DashMap<String, Vec<HookResult>>,
    /// Each is kept for as long as its root.
    pub lineages: Mutex<Lineages>,
}

impl Memory {
    pub fn following(scans: &ScanCache) -> Arc<Self> {
        let (memory, cache) = (Arc::<Self>::default(), scans.clone());
        let this = memory.clone();
        scans.subscribe(move |change| {
            let Some(old) = change.old_value() else { return };
            let new = change.new_value().filter(|new| new.metadata.uid == old.metadata.uid);
            if new.is_none_or(|new| new.is_settled() && !old.is_settled()) {
                this.deliveries.remove(old.uid_str());
            }
            if new.is_none() {
                let root = root_of(old);
                let (name, uid) = root.split_once('/').unwrap_or_default();
                let present = cache.get(&ObjectKey::new(change.key.namespace.clone(), name));
                if !matches!(present, Some(Ok(present)) if present.uid_str() == uid) {
                    this.lineages.lock().forget(old);
                }
            }
        });
        memory
    }

    pub fn delivery(&self, scan: &Scan, hook: &str) -> Option<HookResult> {
        self.deliveries.get(scan.uid_str())?.iter().find(|result| result.hook == hook).cloned()
    }

    pub fn note_delivery(&self, scan: &Scan, result: &HookResult) {
        self.deliveries.entry(scan.uid_str().into()).or_default().push(result.clone());
    }
}
