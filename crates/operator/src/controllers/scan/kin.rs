//! A Scan's schedule and follow-up Scans, as the cache has them.

use std::sync::Arc;

use scanmill_api::{Scan, ScheduledScan};
use scanmill_plan::lifecycle::Kin;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::queue::{Priority, Queue};

use crate::cache::{Caches, ScanCache};
use crate::task::Task;

/// A Scan may be kept for its follow-ups, so it is woken when one goes.
pub fn wake_parents(scans: &ScanCache, queue: Queue<Task>) {
    scans.subscribe(move |change| {
        let [old, new] = [change.old_value(), change.new_value()].map(|scan| scan?.owner("Scan"));
        if let Some(parent) = old.filter(|_| old != new) {
            let key = ObjectKey::new(change.key.namespace.clone(), parent.name.as_str());
            queue.add(Task::Scan(key), Priority::Start);
        }
    });
}

pub struct Relatives<'a> {
    pub caches: &'a Caches,
    pub key: &'a ObjectKey,
}

impl Kin for Relatives<'_> {
    fn follow_ups(&self) -> Option<usize> {
        let Self { caches, key } = self;
        // They are made before their parent's last status, and the same watch reports both.
        let scan = caches.scans.get(key)?.ok().filter(|_| caches.scans.is_watched_up_to(key))?;
        Some(
            caches
                .scans_by_parent
                .keys(scan.uid_str())
                .iter()
                .filter(|it| it.namespace == key.namespace)
                .count(),
        )
    }

    fn schedule(&self) -> Option<(Arc<ScheduledScan>, Vec<Arc<Scan>>)> {
        let Self { caches, key } = self;
        let scan = caches.scans.get(key)?.ok()?;
        let owner = scan.schedule()?;
        let schedule =
            caches.schedules.get(&ObjectKey::new(key.namespace.clone(), owner.name.as_str()))?.ok()?;
        Some((
            schedule,
            caches.scans_by_schedule.get(&owner.uid).iter().map(|run| run.scan.clone()).collect(),
        ))
    }
}
