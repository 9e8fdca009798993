//! Keeps the leader's ledger of ScanPool slots in step with the cluster.
//!
//! The ledger lives only in memory. A new leader, or a change to a pool, counts it anew from the Scans.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use scanmill_api::{Scan, StringMap};
use scanmill_plan::pool::{self, Ledger, ScanKey};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::events::EventType;
use scanmill_runtime::lease::Leadership;
use scanmill_runtime::queue::Priority;

use crate::error::{Error, Result};
use crate::task::Task;
use crate::{Operator, metrics};

#[derive(Default)]
pub struct Pools {
    ledger: Mutex<Ledger>,
    /// The ledger was made from today's pools and namespaces.
    is_counted: AtomicBool,
    /// The cache is known to show what earlier leaders started.
    is_caught_up: AtomicBool,
    recounting: tokio::sync::Mutex<()>,
}

pub fn subscribe(operator: &Arc<Operator>) {
    let caches = &operator.caches;
    let this = operator.clone();
    caches.pools.subscribe(move |_| invalidate(&this));
    let this = operator.clone();
    caches.namespaces.subscribe(move |change| {
        if change.old.is_some() && change.new.is_some() && selects_by_namespace(&this) {
            invalidate(&this);
        }
    });
    let this = operator.clone();
    caches.scans.subscribe(move |change| {
        if change.new_value().is_none() {
            release(&this, &change.key);
        }
    });
}

fn invalidate(operator: &Operator) {
    operator.pools.is_counted.store(false, Ordering::SeqCst);
    operator.queue.add(Task::Pools, Priority::Finish);
}

/// Another leader may hand out slots before this one leads again.
pub async fn forget_between_terms(operator: &Operator, leadership: &Leadership) {
    loop {
        leadership.gained().await;
        leadership.lost().await;
        *operator.pools.ledger.lock() = Ledger::default();
        operator.pools.is_caught_up.store(false, Ordering::SeqCst);
        metrics::forget_pools();
        invalidate(operator);
    }
}

/// Takes the Scan's slots, or says which pool holds it. It is woken when that changes.
pub async fn reserve(operator: &Operator, key: &ObjectKey, scan: &Scan) -> Result<Result<(), String>> {
    recount(operator).await;
    let labels = namespace_labels(operator, key);
    if labels.is_none() && selects_by_namespace(operator) {
        return Err(Error::Stale);
    }
    let mut ledger = operator.pools.ledger.lock();
    // Checked under the lock: the Scan's removal, which frees its slots, must not have come already.
    if !operator.caches.scans.contains(key) {
        return Err(Error::Stale);
    }
    let slot = ledger.request(&scan_key(key), scan, &labels.unwrap_or_default());
    metrics::pool_usage(&ledger);
    Ok(slot)
}

pub fn release(operator: &Operator, key: &ObjectKey) {
    let mut ledger = operator.pools.ledger.lock();
    for (namespace, name) in ledger.release(&scan_key(key)) {
        operator.queue.add(Task::Scan(ObjectKey { namespace, name }), Priority::Finish);
    }
    metrics::pool_usage(&ledger);
}

/// Makes the ledger anew if it is out of date.
pub async fn recount(operator: &Operator) {
    let (pools, caches) = (&operator.pools, &operator.caches);
    let _only_one = pools.recounting.lock().await;
    if pools.is_counted.load(Ordering::SeqCst) {
        return;
    }
    if !caches.pools.is_empty() && !pools.is_caught_up.load(Ordering::SeqCst) {
        caches.catch_up_on_scans().await;
        pools.is_caught_up.store(true, Ordering::SeqCst);
    }
    pools.is_counted.store(true, Ordering::SeqCst);

    let mut ledger = pools.ledger.lock();
    let old = std::mem::replace(&mut *ledger, Ledger::new(usable_pools(operator)));
    let mut waiting = Vec::new();
    for (key, scan) in caches.scans.list().into_iter().filter_map(|(key, scan)| Some((key, scan.ok()?))) {
        let labels = namespace_labels(operator, &key).unwrap_or_default();
        // A reservation from moments ago may not show in the Scan yet.
        let is_reserved = old.holds(&scan_key(&key)) && pool::wants_slot(&scan);
        if is_reserved || pool::occupies_slot(&scan, &caches.workloads.of(&key, scan.uid_str())) {
            ledger.occupy(&scan_key(&key), &scan, &labels);
        } else if pool::wants_slot(&scan) {
            waiting.push((key, scan, labels));
        }
    }
    // Without pools, a Scan that has not asked yet must not count as running when the first one appears.
    if !caches.pools.is_empty() {
        ledger.request_all(waiting.iter().map(|(key, scan, labels)| (scan_key(key), &**scan, &**labels)));
    }
    for (key, ..) in waiting {
        operator.queue.add(Task::Scan(key), Priority::Start);
    }
    metrics::forget_pools();
    metrics::pool_usage(&ledger);
}

fn usable_pools(operator: &Operator) -> Vec<(String, scanmill_api::ScanPoolSpec)> {
    let readable = operator.caches.pools.list().into_iter().filter_map(|(key, pool)| Some((key, pool.ok()?)));
    let usable = readable.filter_map(|(key, pool)| {
        let (regarding, spec) = &*pool;
        let report = |cause: String| {
            operator.events.publish(regarding.clone(), EventType::Warning, "InvalidPool", &cause);
        };
        pool::check(spec).map_err(report).ok().map(|()| (key.name.to_string(), spec.clone()))
    });
    usable.collect()
}

fn selects_by_namespace(operator: &Operator) -> bool {
    let pools = operator.caches.pools.list();
    pools.iter().any(|(_, pool)| pool.as_ref().is_ok_and(|pool| pool.1.namespace_selector.is_some()))
}

fn namespace_labels(operator: &Operator, scan: &ObjectKey) -> Option<Arc<StringMap>> {
    operator.caches.namespaces.get(&ObjectKey::cluster(scan.namespace.clone()))?.ok()
}

fn scan_key(key: &ObjectKey) -> ScanKey {
    (key.namespace.clone(), key.name.clone())
}
