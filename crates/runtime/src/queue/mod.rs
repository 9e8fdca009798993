//! A sharded work queue that holds each key once and is fair between namespaces.
//!
//! Shards only spread the locking. Any worker serves any shard, so a slow key holds up no other.

mod rotation;
mod shard;

use std::{
    fmt::Display,
    hash::{BuildHasher, Hash, RandomState},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use self::shard::Shard;
use crate::{Backoff, ObjectKey};

/// Names a piece of work.
pub trait Key: Clone + Eq + Hash + Display + Send + Sync + 'static {
    /// Namespaces take turns.
    fn namespace(&self) -> &Arc<str>;
}

impl Key for ObjectKey {
    fn namespace(&self) -> &Arc<str> {
        &self.namespace
    }
}

/// Within a namespace, finishing goes before starting, without starving it. A key keeps the
/// highest priority it was given until it leaves the queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    #[default]
    Start,
    Finish,
}

/// How a run of a key ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    After(Duration),
    /// Run it again after a delay that grows with each failure in a row.
    Failed,
}

/// Clones share the queue.
#[derive(Clone)]
pub struct Queue<K>(Arc<Shared<K>>);

struct Shared<K> {
    shards: Box<[Mutex<Shard<K>>]>,
    hasher: RandomState,
    /// The shard to look at next.
    cursor: AtomicUsize,
    changed: Notify,
    backoff: Backoff,
}

impl<K: Key> Default for Queue<K> {
    fn default() -> Self {
        Self::new(4, Backoff { first: Duration::from_millis(50), limit: Duration::from_secs(30) })
    }
}

impl<K: Key> Queue<K> {
    pub fn new(shards: usize, backoff: Backoff) -> Self {
        Self(Arc::new(Shared {
            shards: (0..shards.max(1)).map(|number| Mutex::new(Shard::new(number))).collect(),
            hasher: RandomState::new(),
            cursor: AtomicUsize::new(0),
            changed: Notify::new(),
            backoff,
        }))
    }

    /// Has `key` run soon, even if it is backing off. If it is running, it runs once more after.
    pub fn add(&self, key: K, priority: Priority) {
        self.shard(&key).add(key, priority, Instant::now());
        self.0.changed.notify_waiters();
    }

    /// Has `key` run within `delay`. The earliest request wins: any run that starts sooner stands
    /// in for this one, and must ask again if it still needs to be woken.
    pub fn add_after(&self, key: K, priority: Priority, delay: Duration) {
        self.shard(&key).add_at(key, priority, later(Instant::now(), delay));
        self.0.changed.notify_waiters();
    }

    /// Waits for a key and holds it against every other worker. Safe to cancel.
    pub async fn next(&self) -> Claim<K> {
        loop {
            // Made first, so that it sees whatever is added while the shards are searched.
            let changed = self.0.changed.notified();
            if let Some(claim) = self.try_next() {
                return claim;
            }
            match self.0.shards.iter().filter_map(|shard| shard.lock().next_timer()).min() {
                Some(due) => drop(timeout_at(due, changed).await),
                None => changed.await,
            }
        }
    }

    pub fn try_next(&self) -> Option<Claim<K>> {
        let Shared { shards, cursor, .. } = &*self.0;
        let (first, now) = (cursor.load(Ordering::Relaxed), Instant::now());
        (first..first + shards.len()).map(|number| number % shards.len()).find_map(|number| {
            let key = shards[number].lock().take(now)?;
            cursor.store(number + 1, Ordering::Relaxed);
            Some(Claim { queue: self.clone(), key, outcome: Outcome::Failed })
        })
    }

    /// Drops the keys that `keep` rejects, except those running.
    pub fn retain(&self, keep: impl Fn(&K) -> bool) {
        for shard in &self.0.shards {
            shard.lock().retain(&keep);
        }
    }

    /// Keys waiting, running or on a timer.
    pub fn len(&self) -> usize {
        self.0.shards.iter().map(|shard| shard.lock().len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn shard(&self, key: &K) -> MutexGuard<'_, Shard<K>> {
        #[expect(clippy::cast_possible_truncation, reason = "any bits of a hash will do")]
        let hash = self.0.hasher.hash_one(key) as usize;
        self.0.shards[hash % self.0.shards.len()].lock()
    }
}

/// The sole right to work on a key. Dropping it unfinished counts as a failure, so a panic or a
/// cancelled task loses nothing.
pub struct Claim<K: Key> {
    queue: Queue<K>,
    key: K,
    outcome: Outcome,
}

impl<K: Key> Claim<K> {
    pub fn key(&self) -> &K {
        &self.key
    }

    pub fn finish(mut self, outcome: Outcome) {
        self.outcome = outcome;
    }
}

impl<K: Key> Drop for Claim<K> {
    fn drop(&mut self) {
        let shared = &self.queue.0;
        self.queue.shard(&self.key).finish(&self.key, self.outcome, &shared.backoff, Instant::now());
        shared.changed.notify_waiters();
    }
}

/// Delays come from users' objects, and a huge one would overflow the clock. A key woken early
/// asks again.
fn later(now: Instant, delay: Duration) -> Instant {
    now + delay.min(Duration::from_hours(365 * 24))
}

#[cfg(test)]
mod tests;
