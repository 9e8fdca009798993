//! A work queue that holds each key once.
//!
//! It is sharded by namespace, and the shards take turns, so a namespace with many keys delays another by
//! one key at most. Any worker serves any shard, so a slow key holds up no other.

mod rotation;
mod state;

use std::{fmt::Display, hash::Hash, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use self::state::Keys;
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
    keys: Mutex<Keys<K>>,
    changed: Notify,
    backoff: Backoff,
}

impl<K: Key> Default for Queue<K> {
    fn default() -> Self {
        Self::new(Backoff { first: Duration::from_millis(50), limit: Duration::from_secs(30) })
    }
}

impl<K: Key> Queue<K> {
    pub fn new(backoff: Backoff) -> Self {
        Self(Arc::new(Shared { keys: Mutex::new(Keys::new()), changed: Notify::new(), backoff }))
    }

    /// Has `key` run soon, even if it is backing off. If it is running, it runs once more after.
    pub fn add(&self, key: K, priority: Priority) {
        self.0.keys.lock().add(key, priority, Instant::now());
        self.0.changed.notify_waiters();
    }

    /// Has `key` run within `delay`. The earliest request wins: any run that starts sooner stands
    /// in for this one, and must ask again if it still needs to be woken.
    pub fn add_after(&self, key: K, priority: Priority, delay: Duration) {
        self.0.keys.lock().add_at(key, priority, later(Instant::now(), delay));
        self.0.changed.notify_waiters();
    }

    /// Waits for a key and holds it against every other worker. Safe to cancel.
    pub async fn next(&self) -> Claim<K> {
        loop {
            // Made first, so that it sees whatever is added while the keys are searched.
            let changed = self.0.changed.notified();
            if let Some(claim) = self.try_next() {
                return claim;
            }
            let next_timer = self.0.keys.lock().next_timer();
            match next_timer {
                Some(due) => drop(timeout_at(due, changed).await),
                None => changed.await,
            }
        }
    }

    pub fn try_next(&self) -> Option<Claim<K>> {
        let key = self.0.keys.lock().take(Instant::now())?;
        Some(Claim { queue: self.clone(), key, outcome: Outcome::Failed })
    }

    /// Drops the keys that `keep` rejects, except those running.
    pub fn retain(&self, keep: impl Fn(&K) -> bool) {
        self.0.keys.lock().retain(keep);
    }

    /// Keys waiting, running or on a timer.
    pub fn len(&self) -> usize {
        self.0.keys.lock().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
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
        shared.keys.lock().finish(&self.key, self.outcome, &shared.backoff, Instant::now());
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
