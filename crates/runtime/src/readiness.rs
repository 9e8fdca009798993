//! Readiness as a set of things still awaited.

use std::collections::BTreeMap;

use tokio::sync::watch;

/// Ready while no [`Pending`] handle is alive. Clones share the set.
#[derive(Clone, Default)]
pub struct Readiness(watch::Sender<BTreeMap<u64, String>>);

/// Holds readiness back until dropped.
#[must_use = "dropping the handle reports ready"]
pub struct Pending {
    readiness: Readiness,
    id: u64,
}

impl Readiness {
    pub fn pending(&self, reason: impl Into<String>) -> Pending {
        let mut id = 0;
        self.0.send_modify(|reasons| {
            id = reasons.last_key_value().map_or(0, |(last, _)| last + 1);
            reasons.insert(id, reason.into());
        });
        Pending { readiness: self.clone(), id }
    }

    /// Why the process is not ready. Empty when it is.
    pub fn reasons(&self) -> Vec<String> {
        self.0.borrow().values().cloned().collect()
    }

    pub async fn ready(&self) {
        // Cannot fail: `self` is a sender.
        let _ = self.0.subscribe().wait_for(BTreeMap::is_empty).await;
    }
}

impl Pending {
    /// Replaces the reason that `/readyz` gives.
    pub fn explain(&self, reason: String) {
        self.readiness.0.send_modify(|reasons| drop(reasons.insert(self.id, reason)));
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.readiness.0.send_modify(|reasons| drop(reasons.remove(&self.id)));
    }
}
