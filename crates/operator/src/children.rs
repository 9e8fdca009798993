//! Keeps the default TTL away from a Scan that still has follow-up Scans.
//!
//! The garbage collector deletes them with their parent, which nobody asked for. So a family expires from
//! its leaves: each child in its own time, and the parent after the last.

use std::sync::Arc;

use scanmill_api::Scan;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::{Cache, Index};
use scanmill_runtime::queue::{Priority, Queue};

use crate::error::{Error, Result};
use crate::task::Task;

pub struct Children {
    scans: Cache<Scan>,
    by_parent: Index<Scan>,
}

impl Children {
    pub fn follow(scans: &Cache<Scan>, queue: Queue<Task>) -> Self {
        scans.subscribe(move |change| {
            let [old, new] = [change.old_value(), change.new_value()].map(|scan| parent(scan?));
            if let Some((name, _)) = old.filter(|_| old != new) {
                queue.add(
                    Task::Scan(ObjectKey::new(Arc::clone(&change.key.namespace), name)),
                    Priority::Start,
                );
            }
        });
        Self { scans: scans.clone(), by_parent: scans.index(|scan| Some(parent(scan)?.1)) }
    }

    /// Whether a Scan that is due must stay. It is woken when a child goes.
    pub fn keep(&self, key: &ObjectKey, scan: &Scan) -> Result<bool> {
        if scan.spec.ttl_seconds_after_finished.is_some() {
            return Ok(false);
        }
        // Children are made before their parent's last status, and the same watch reports both.
        if !self.scans.is_watched_up_to(key) {
            return Err(Error::Stale);
        }
        Ok(self.by_parent.keys(scan.uid_str()).iter().any(|child| child.namespace == key.namespace))
    }
}

/// The name and UID of the Scan that owns this one.
fn parent(scan: &Scan) -> Option<(&str, &str)> {
    let owner = scan.metadata.owner_references.iter().flatten().find(|owner| owner.kind == "Scan")?;
    Some((&owner.name, &owner.uid))
}
