//! Keeps the leader's ledger of ScanPool slots in step with the cluster.
//!
//! The ledger lives only in memory. A new leader, or a change to a pool, counts it anew from the Scans.
//! A slot is given up only by its Scan's own reconcile or removal, so none is lost in mid-launch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use parking_lot::{Mutex, MutexGuard};
use scanmill_api::{Scan, ScanCondition, ScanPoolSpec, StringMap};
use scanmill_plan::lifecycle::{Seat, Slot};
use scanmill_plan::pool::{self, Demand, Ledger, ScanKey};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::Entry;
use scanmill_runtime::events::EventType;
use scanmill_runtime::lease::Leadership;
use scanmill_runtime::queue::Priority;

use super::Shared;
use crate::error::{Error, Result};
use crate::metrics;
use crate::task::Task;

/// Where pools overlap, one freed slot can move a whole line. Each Scan's status follows this much later.
const REDIRECT_DELAY: Duration = Duration::from_mins(1);

pub struct Pools {
    shared: Shared,
    ledger: Mutex<Ledger>,
    /// The ledger was made from today's pools and namespaces.
    is_counted: AtomicBool,
    /// The cache is known to show what earlier leaders started.
    is_caught_up: AtomicBool,
    recounting: tokio::sync::Mutex<()>,
}

impl Pools {
    pub fn start(shared: Shared) -> Arc<Self> {
        let (ledger, is_counted, is_caught_up, recounting) = Default::default();
        let pools = Arc::new(Self { shared, ledger, is_counted, is_caught_up, recounting });
        let caches = &pools.shared.caches;
        let this = pools.clone();
        caches.pools.subscribe(move |_| this.invalidate());
        let this = pools.clone();
        caches.namespaces.subscribe(move |change| {
            if change.old.is_some() && change.new.is_some() && this.selects_by_namespace() {
                this.invalidate();
            }
        });
        let this = pools.clone();
        caches.scans.subscribe(move |change| {
            if change.new_value().is_none() {
                this.release(&change.key);
            }
        });
        pools
    }

    fn invalidate(&self) {
        self.is_counted.store(false, Ordering::SeqCst);
        self.shared.queue.add(Task::Pools, Priority::Finish);
    }

    /// Another leader may hand out slots before this one leads again.
    pub async fn forget_between_terms(&self, leadership: &Leadership) {
        loop {
            leadership.gained().await;
            leadership.lost().await;
            let _no_recount = self.recounting.lock().await;
            *self.ledger.lock() = Ledger::default();
            self.is_caught_up.store(false, Ordering::SeqCst);
            metrics::forget_pools();
            self.invalidate();
        }
    }

    /// Takes the Scan's slots, or says which pool holds it. It is woken when that changes.
    pub async fn reserve(&self, key: &ObjectKey, scan: &Scan) -> Result<Slot> {
        self.recount().await;
        let labels = self.namespace_labels(key);
        if labels.is_none() && self.selects_by_namespace() {
            return Err(Error::Stale);
        }
        let mut ledger = self.ledger_for(key, scan).ok_or(Error::Stale)?;
        let slot = ledger.request(&scan_key(key), scan, &labels.unwrap_or_default());
        metrics::pool_usage(&ledger);
        Ok(slot.map_or_else(Slot::Queued, |()| Slot::Granted))
    }

    pub fn seat_of(&self, key: &ObjectKey) -> Seat {
        let (ledger, key) = (self.ledger.lock(), scan_key(key));
        match (ledger.holds(&key), ledger.is_limited(&key)) {
            (true, true) => Seat::Scarce,
            (true, false) => Seat::Free,
            (false, _) => ledger.holdup(&key).map_or(Seat::None, |_| Seat::InLine),
        }
    }

    /// Counts a Scan that already runs.
    pub fn occupy(&self, key: &ObjectKey, scan: &Scan) {
        if let Some(mut ledger) = self.ledger_for(key, scan) {
            ledger.occupy(&scan_key(key), scan, &self.namespace_labels(key).unwrap_or_default());
            metrics::pool_usage(&ledger);
        }
    }

    /// `None` if the Scan is gone: its removal has freed its slots, and nothing would free new ones.
    fn ledger_for(&self, key: &ObjectKey, scan: &Scan) -> Option<MutexGuard<'_, Ledger>> {
        let ledger = self.ledger.lock();
        let cached = self.shared.caches.scans.get(key)?.ok()?;
        (cached.metadata.uid == scan.metadata.uid).then_some(ledger)
    }

    pub fn release(&self, key: &ObjectKey) {
        let mut ledger = self.ledger.lock();
        let moves = ledger.release(&scan_key(key));
        metrics::pool_usage(&ledger);
        let task = |(namespace, name)| Task::Scan(ObjectKey { namespace, name });
        for scan in moves.seated {
            self.shared.queue.add(task(scan), Priority::Finish);
        }
        for scan in moves.redirected {
            self.shared.queue.add_after(task(scan), Priority::Start, REDIRECT_DELAY);
        }
    }

    /// Makes the ledger anew if it is out of date.
    pub async fn recount(&self) {
        let _only_one = self.recounting.lock().await;
        while !self.is_counted.swap(true, Ordering::SeqCst) {
            let pools = self.all_pools();
            if pools.is_empty() || self.is_caught_up.load(Ordering::SeqCst) {
                return self.count(pools);
            }
            // Unset first, since the wait may be cancelled.
            self.is_counted.store(false, Ordering::SeqCst);
            self.shared.caches.catch_up_on_scans().await;
            self.is_caught_up.store(true, Ordering::SeqCst);
        }
    }

    fn count(&self, pools: Vec<(String, ScanPoolSpec)>) {
        let (caches, has_pools) = (&self.shared.caches, !pools.is_empty());
        let needs_labels = self.selects_by_namespace();
        let mut ledger = self.ledger.lock();
        let old = std::mem::replace(&mut *ledger, Ledger::new(pools));
        let mut waiting = Vec::new();
        for (key, scan) in caches.scans.list().into_iter().filter_map(|(key, scan)| Some((key, scan.ok()?))) {
            let labels = self.namespace_labels(&key);
            let demand = pool::demand(&scan, &caches.workloads.of(&key, scan.uid_str()));
            let was_held = demand != Demand::Over && old.holds(&scan_key(&key));
            if was_held || matches!(demand, Demand::Running | Demand::Unproven) {
                ledger.occupy(&scan_key(&key), &scan, &labels.unwrap_or_default());
                // Its own pass may have ended just now, with nothing to give back.
                if !was_held {
                    self.shared.queue.add(Task::Scan(key), Priority::Start);
                }
            } else if demand == Demand::Wanting && (labels.is_some() || !needs_labels) {
                waiting.push((key, scan, labels.unwrap_or_default()));
            }
        }
        // Without pools, a Scan that has not asked yet must not count as running when the first one appears.
        if has_pools {
            ledger.request_all(
                waiting.iter().map(|(key, scan, labels)| (scan_key(key), &*scan.scan, &**labels)),
            );
        }
        for (key, scan, _) in waiting {
            let told = scan.status.as_ref().and_then(|status| status.condition(ScanCondition::Started));
            let (holdup, before) = (ledger.holdup(&scan_key(&key)), old.holdup(&scan_key(&key)));
            match holdup {
                None if has_pools => self.shared.queue.add(Task::Scan(key), Priority::Finish),
                Some(_) if holdup == before && holdup.as_ref() == told.map(|it| &it.message) => {}
                _ => self.shared.queue.add(Task::Scan(key), Priority::Start),
            }
        }
        metrics::forget_pools();
        metrics::pool_usage(&ledger);
    }

    /// A mistake in a pool lifts no limit.
    fn all_pools(&self) -> Vec<(String, ScanPoolSpec)> {
        let limits = |pool: Entry<(ObjectReference, ScanPoolSpec)>| {
            let Ok(pool) = pool else { return ScanPoolSpec { max_running: Some(0), ..Default::default() } };
            let (regarding, spec) = &*pool;
            if let Err(cause) = pool::check(spec) {
                let message = format!("{cause}; that selector takes everything until it is mended");
                self.shared.events.publish(regarding.clone(), EventType::Warning, "InvalidPool", &message);
            }
            spec.clone()
        };
        self.shared
            .caches
            .pools
            .list()
            .into_iter()
            .map(|(key, pool)| (key.name.to_string(), limits(pool)))
            .collect()
    }

    fn selects_by_namespace(&self) -> bool {
        let pools = self.shared.caches.pools.list();
        pools.iter().any(|(_, pool)| pool.as_ref().is_ok_and(|pool| pool.1.namespace_selector.is_some()))
    }

    fn namespace_labels(&self, scan: &ObjectKey) -> Option<Arc<StringMap>> {
        self.shared.caches.namespaces.get(&ObjectKey::cluster(scan.namespace.clone()))?.ok()
    }
}

fn scan_key(key: &ObjectKey) -> ScanKey {
    (key.namespace.clone(), key.name.clone())
}
