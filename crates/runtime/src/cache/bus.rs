//! Lossless, synchronous fan-out of a cache's changes.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock},
};

use parking_lot::RwLock;
use prometheus::{IntCounter, IntCounterVec};

use crate::{ObjectKey, cache::Entry, metrics};

static CHANGES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counters("scanmill_bus_changes_total", "Changes published to subscribers.", &["kind"])
});

/// One step in an object's life. `old` is always the `new` of the key's previous change, so a
/// ledger can subtract one and add the other.
#[derive(Debug)]
pub struct Change<V> {
    pub key: ObjectKey,
    /// `None` when the object appears.
    pub old: Option<Entry<V>>,
    /// `None` when the object is removed.
    pub new: Option<Entry<V>>,
    pub cause: Cause<V>,
}

#[derive(Debug)]
pub enum Cause<V> {
    /// The watch reported it. `old` equals `new` when the watch reports somebody else's write
    /// that had already arrived inside an [`OwnWrite`](Self::OwnWrite).
    Watch,
    /// The reply to this process's own write, through [`Cache::refresh`](crate::cache::Cache::refresh).
    OwnWrite,
    /// The object is gone. This is its final state, or the last one cached if a relist found it missing.
    Removal(Entry<V>),
}

impl<V> Change<V> {
    pub fn is_own_write(&self) -> bool {
        matches!(self.cause, Cause::OwnWrite)
    }

    pub fn old_value(&self) -> Option<&Arc<V>> {
        self.old.as_ref()?.as_ref().ok()
    }

    pub fn new_value(&self) -> Option<&Arc<V>> {
        self.new.as_ref()?.as_ref().ok()
    }

    /// The new value or, after a removal, the final one. `None` if it is unreadable.
    pub fn latest_value(&self) -> Option<&Arc<V>> {
        match &self.cause {
            Cause::Removal(last) => last.as_ref().ok(),
            Cause::Watch | Cause::OwnWrite => self.new_value(),
        }
    }
}

type Subscriber<V> = Box<dyn Fn(&Change<V>) + Send + Sync>;

/// Calls every subscriber with every change, on the publisher's thread. Nothing is buffered, so
/// nothing can be dropped; subscribers must be quick.
pub struct Bus<V> {
    subscribers: RwLock<Vec<Subscriber<V>>>,
    published: IntCounter,
}

impl<V> Bus<V> {
    pub fn new(kind: &str) -> Self {
        Self { subscribers: RwLock::default(), published: CHANGES.with_label_values(&[kind]) }
    }

    pub fn subscribe(&self, subscriber: impl Fn(&Change<V>) + Send + Sync + 'static) {
        self.subscribers.write().push(Box::new(subscriber));
    }

    pub fn publish(&self, change: &Change<V>) {
        self.published.inc();
        for subscriber in self.subscribers.read().iter() {
            // A panic over one object must not end the watch that serves all the others.
            if catch_unwind(AssertUnwindSafe(|| subscriber(change))).is_err() {
                tracing::error!(key = %change.key, "a subscriber panicked");
            }
        }
    }
}
