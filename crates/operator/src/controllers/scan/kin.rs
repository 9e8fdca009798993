//! A Scan's schedule and follow-up Scans, as the cache has them.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use scanmill_api::{Scan, ScheduledScan};
use scanmill_plan::home::Owner;
use scanmill_plan::lifecycle::{CascadeEnd, Kin};
use scanmill_plan::owner::controlled_by;
use scanmill_plan::series::Membership;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::queue::{Priority, Queue};

use crate::cache::Caches;
use crate::task::Task;

/// A Scan is woken when one of its follow-ups ends or goes, and a restored one when its owner is back.
pub fn subscribe(caches: &Caches, queue: &Queue<Task>) {
    let queue = queue.clone();
    let wake = move |key| queue.add(Task::Scan(key), Priority::Start);
    let (families, wake_orphan) = (caches.families.clone(), wake.clone());
    let reunite = move |owner: &ObjectKey, is_new: bool| {
        if is_new {
            families.orphans_of(owner).into_iter().for_each(&wake_orphan);
        }
    };
    let reunite_too = reunite.clone();
    caches.scans.subscribe(move |change| reunite(&change.key, change.old.is_none()));
    caches.schedules.subscribe(move |change| reunite_too(&change.key, change.old.is_none()));
    caches.families.subscribe(move |key, _| wake(key));
}

pub struct Relatives<'a> {
    pub caches: &'a Caches,
    pub key: &'a ObjectKey,
}

impl Relatives<'_> {
    fn named(&self, name: &str) -> ObjectKey {
        ObjectKey::new(self.key.namespace.clone(), name)
    }
}

impl Kin for Relatives<'_> {
    fn follow_ups(&self) -> Option<usize> {
        Some(self.caches.families.follow_ups(self.key)?.len())
    }

    fn schedule(&self) -> Option<(Arc<ScheduledScan>, Vec<Arc<Scan>>)> {
        let scan = self.caches.scans.get(self.key)?.ok()?;
        let (key, uid) = scan.schedule().map(|owner| (self.named(&owner.name), &owner.uid))?;
        Some((self.caches.schedules.get(&key)?.ok()?, self.caches.families.runs(&key, uid)))
    }

    fn cascade_end(&self) -> CascadeEnd {
        self.caches.families.cascade_end(self.key)
    }

    fn series(&self, scan: &Scan) -> Option<Membership> {
        self.caches.keeps_series().then_some(())?;
        Membership::of(scan, &*self.caches.families.root(self.key)?)
    }

    fn namesake(&self, owner: &Owner) -> Option<OwnerReference> {
        fn unless_going(owner: &impl Resource<DynamicType = ()>) -> Option<OwnerReference> {
            controlled_by(owner).filter(|_| owner.meta().deletion_timestamp.is_none())?.pop()
        }
        let key = self.named(&owner.name);
        match owner.kind.as_str() {
            "Scan" => unless_going(&*self.caches.scans.get(&key)?.ok()?.scan),
            _ => unless_going(&*self.caches.schedules.get(&key)?.ok()?),
        }
    }
}
