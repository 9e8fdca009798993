//! Which Scan started which.
//!
//! Anyone can write any UID into an owner reference, so only a Scan's own namespace counts, and a walk must expect
//! a circle.

use std::collections::HashSet;
use std::sync::Arc;

use kube::ResourceExt;
use scanmill_api::{Scan, labels};
use scanmill_plan::cascade::root_of;
use scanmill_plan::lifecycle::CascadeEnd;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::Index;

use super::scan::{CachedScan, ScanCache};

#[derive(Clone)]
pub struct Families {
    scans: ScanCache,
    /// By the ScheduledScan's UID.
    by_schedule: Index<CachedScan>,
    /// By the UID of the Scan whose follow-ups they are.
    by_parent: Index<CachedScan>,
    by_root: Index<CachedScan>,
    by_lost_owner: Index<CachedScan>,
}

impl Families {
    pub fn new(scans: &ScanCache) -> Self {
        Self {
            by_schedule: scans.index(|scan| Some(&scan.schedule()?.uid)),
            by_parent: scans.index(|scan| Some(&scan.owner("Scan")?.uid)),
            by_root: scans.index(|scan| Some(scan.scan.annotations().get(labels::CASCADE_ROOT)?)),
            by_lost_owner: scans.index(|scan| scan.lost_owner.as_deref()),
            scans: scans.clone(),
        }
    }

    /// The Scans that may be runs of this ScheduledScan.
    pub fn runs(&self, schedule: &ObjectKey, uid: &str) -> Vec<Arc<Scan>> {
        let mut keys = within(&schedule.namespace, self.by_schedule.keys(uid));
        let orphans: Vec<_> = self.orphans_of(schedule).into_iter().filter(|it| !keys.contains(it)).collect();
        keys.extend(orphans);
        keys.iter().filter_map(|key| Some(self.scans.get(key)?.ok()?.scan.clone())).collect()
    }

    /// The restored Scans whose owner had this name.
    pub fn orphans_of(&self, owner: &ObjectKey) -> Vec<ObjectKey> {
        within(&owner.namespace, self.by_lost_owner.keys(&owner.name))
    }

    /// `None` while some may be unknown. They are made before their parent's last status, and the same watch
    /// reports both.
    pub fn follow_ups(&self, key: &ObjectKey) -> Option<Vec<ObjectKey>> {
        let scan = self.scans.get(key)?.ok().filter(|_| self.scans.is_watched_up_to(key))?;
        Some(within(&key.namespace, self.by_parent.keys(scan.uid_str())))
    }

    /// The Scan that began the cascade that this one is in, which may be itself.
    pub fn root(&self, key: &ObjectKey) -> Option<Arc<Scan>> {
        let (mut scan, mut seen) = (self.scans.get(key)?.ok()?, HashSet::new());
        while let Some(owner) = scan.owner("Scan") {
            let parent = self.scans.get(&ObjectKey::new(key.namespace.clone(), &*owner.name))?.ok()?;
            (parent.uid_str() == owner.uid && seen.insert(owner.uid.clone())).then_some(())?;
            scan = parent;
        }
        Some(scan.scan.clone())
    }

    /// Every follow-up in the cascade that `member` is in.
    pub fn cascade(&self, member: &Scan) -> Vec<ObjectKey> {
        within(member.namespace_name(), self.by_root.keys(&root_of(member)))
    }

    pub fn cascade_end(&self, root: &ObjectKey) -> CascadeEnd {
        let (mut unvisited, mut seen, mut last) = (vec![root.clone()], HashSet::from([root.clone()]), None);
        while let Some(parent) = unvisited.pop() {
            let Some(children) = self.follow_ups(&parent) else { return CascadeEnd::Unknown };
            for key in children {
                let Some(Ok(child)) = self.scans.get(&key) else { continue };
                if !has_ended(&child) {
                    return CascadeEnd::NotYet;
                }
                last = last.max(child.status.as_ref().and_then(|it| Some(it.finished_at.as_ref()?.0)));
                if seen.insert(key.clone()) {
                    unvisited.push(key);
                }
            }
        }
        CascadeEnd::At(last)
    }

    /// Calls `wake` with each Scan above one that has ended or gone, since they may have been kept for it.
    pub fn subscribe(&self, wake: impl Fn(ObjectKey, &CachedScan) + Send + Sync + 'static) {
        let scans = self.scans.clone();
        self.scans.subscribe(move |change| {
            let [old, new] = [change.old_value(), change.new_value()]
                .map(|scan| scan.and_then(|scan| Some((scan.owner("Scan")?, has_ended(scan)))));
            let Some((parent, _)) = old.filter(|_| old != new) else { return };
            let (mut above, mut seen) = (Some(parent.name.clone()), HashSet::new());
            while let Some(name) = above.take().filter(|name| seen.insert(name.clone())) {
                let key = ObjectKey::new(change.key.namespace.clone(), name);
                let Some(Ok(scan)) = scans.get(&key) else { return };
                above = scan.owner("Scan").map(|owner| owner.name.clone());
                wake(key, &scan);
            }
        });
    }
}

fn has_ended(scan: &Scan) -> bool {
    scan.is_settled() || scan.metadata.deletion_timestamp.is_some()
}

fn within(namespace: &str, mut keys: Vec<ObjectKey>) -> Vec<ObjectKey> {
    keys.retain(|key| *key.namespace == *namespace);
    keys
}
