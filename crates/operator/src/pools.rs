//! Keeps the leader's ledger of ScanPool slots in step with the cluster.
//!
//! The ledger lives only in memory. A new leader, or a change to a pool, counts it anew from the Scans.
//! A slot is given up only by its Scan's own reconcile or removal, so none is lost in mid-launch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use kube::Api;
use parking_lot::{Mutex, MutexGuard};
use scanmill_api::{Scan, ScanCondition, ScanPoolSpec, StringMap};
use scanmill_plan::job::Role;
use scanmill_plan::owner::owns;
use scanmill_plan::pool::{self, Demand, Ledger, ScanKey};
use scanmill_plan::workload::Workload;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::events::EventType;
use scanmill_runtime::lease::Leadership;
use scanmill_runtime::queue::Priority;

use crate::error::{Error, Result};
use crate::task::Task;
use crate::{Operator, metrics};

/// Where pools overlap, one freed slot can move a whole line. Each Scan's status follows this much later.
const REDIRECT_DELAY: Duration = Duration::from_mins(1);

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
        let _no_recount = operator.pools.recounting.lock().await;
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
    let mut ledger = ledger_for(operator, key, scan).ok_or(Error::Stale)?;
    let slot = ledger.request(&scan_key(key), scan, &labels.unwrap_or_default());
    metrics::pool_usage(&ledger);
    Ok(slot)
}

/// Call as a pass goes on: a slot is free when the scanner ends, however long the rest takes.
pub fn follow(operator: &Operator, key: &ObjectKey, scan: &Scan, workloads: &[Workload]) {
    match pool::demand(scan, workloads) {
        Demand::Over => release(operator, key),
        Demand::Running => {
            let ledger = ledger_for(operator, key, scan);
            if let Some(mut ledger) = ledger.filter(|ledger| !ledger.holds(&scan_key(key))) {
                ledger.occupy(&scan_key(key), scan, &namespace_labels(operator, key).unwrap_or_default());
                metrics::pool_usage(&ledger);
            }
        }
        Demand::Unproven | Demand::Wanting | Demand::Paused => {}
    }
}

/// Call when a pass ends, unless it was told to wait in line. A Scan that did not start, because it is
/// suspended or its Job was refused, must not keep others waiting.
pub async fn rest(operator: &Operator, key: &ObjectKey, scan: &Scan, workloads: &[Workload]) -> Result {
    match pool::demand(scan, workloads) {
        Demand::Running | Demand::Over => return Ok(()),
        // The lifecycle finds out what became of the Job, except while it is suspended.
        Demand::Unproven if !scan.spec.suspend => return Ok(()),
        Demand::Unproven | Demand::Wanting | Demand::Paused => {}
    }
    if operator.pools.ledger.lock().is_limited(&scan_key(key)) {
        let jobs = Api::<Job>::namespaced(operator.client.clone(), &key.namespace);
        let job = jobs.get_metadata_opt(&Role::Scanner.job_name(scan)).await?;
        if job.is_some_and(|job| owns(&scan.metadata, &job.metadata)) {
            return Err(Error::Stale);
        }
    }
    release(operator, key);
    Ok(())
}

/// `None` if the Scan is gone: its removal has freed its slots, and nothing would free new ones.
fn ledger_for<'a>(operator: &'a Operator, key: &ObjectKey, scan: &Scan) -> Option<MutexGuard<'a, Ledger>> {
    let ledger = operator.pools.ledger.lock();
    let cached = operator.caches.scans.get(key)?.ok()?;
    (cached.metadata.uid == scan.metadata.uid).then_some(ledger)
}

fn release(operator: &Operator, key: &ObjectKey) {
    let mut ledger = operator.pools.ledger.lock();
    let moves = ledger.release(&scan_key(key));
    metrics::pool_usage(&ledger);
    let task = |(namespace, name)| Task::Scan(ObjectKey { namespace, name });
    for scan in moves.seated {
        operator.queue.add(task(scan), Priority::Finish);
    }
    for scan in moves.redirected {
        operator.queue.add_after(task(scan), Priority::Start, REDIRECT_DELAY);
    }
}

/// Makes the ledger anew if it is out of date.
pub async fn recount(operator: &Operator) {
    let pools = &operator.pools;
    let _only_one = pools.recounting.lock().await;
    while !pools.is_counted.swap(true, Ordering::SeqCst) {
        let usable = usable_pools(operator);
        if usable.is_empty() || pools.is_caught_up.load(Ordering::SeqCst) {
            return count(operator, usable);
        }
        // Unset first, since the wait may be cancelled.
        pools.is_counted.store(false, Ordering::SeqCst);
        operator.caches.catch_up_on_scans().await;
        pools.is_caught_up.store(true, Ordering::SeqCst);
    }
}

fn count(operator: &Operator, pools: Vec<(String, ScanPoolSpec)>) {
    let (caches, has_pools) = (&operator.caches, !pools.is_empty());
    let needs_labels = selects_by_namespace(operator);
    let mut ledger = operator.pools.ledger.lock();
    let old = std::mem::replace(&mut *ledger, Ledger::new(pools));
    let mut waiting = Vec::new();
    for (key, scan) in caches.scans.list().into_iter().filter_map(|(key, scan)| Some((key, scan.ok()?))) {
        let labels = namespace_labels(operator, &key);
        let demand = pool::demand(&scan, &caches.workloads.of(&key, scan.uid_str()));
        let was_held = demand != Demand::Over && old.holds(&scan_key(&key));
        if was_held || matches!(demand, Demand::Running | Demand::Unproven) {
            ledger.occupy(&scan_key(&key), &scan, &labels.unwrap_or_default());
            // Its own pass may have ended just now, with nothing to give back.
            if !was_held {
                operator.queue.add(Task::Scan(key), Priority::Start);
            }
        } else if demand == Demand::Wanting && (labels.is_some() || !needs_labels) {
            waiting.push((key, scan, labels.unwrap_or_default()));
        }
    }
    // Without pools, a Scan that has not asked yet must not count as running when the first one appears.
    if has_pools {
        ledger.request_all(waiting.iter().map(|(key, scan, labels)| (scan_key(key), &**scan, &**labels)));
    }
    for (key, scan, _) in waiting {
        let told = scan.status.as_ref().and_then(|status| status.condition(ScanCondition::Started));
        let (holdup, before) = (ledger.holdup(&scan_key(&key)), old.holdup(&scan_key(&key)));
        match holdup {
            None if has_pools => operator.queue.add(Task::Scan(key), Priority::Finish),
            Some(_) if holdup == before && holdup.as_ref() == told.map(|it| &it.message) => {}
            _ => operator.queue.add(Task::Scan(key), Priority::Start),
        }
    }
    metrics::forget_pools();
    metrics::pool_usage(&ledger);
}

fn usable_pools(operator: &Operator) -> Vec<(String, ScanPoolSpec)> {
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
