//! A shared, indexed cache of one kind, holding only what its readers need.

pub mod bus;
mod feed;
mod index;
mod postings;
mod store;
mod watch;
mod wire;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

pub use feed::Feed;
pub use index::Index;
pub use watch::{Watch, WatchHandle};
pub use wire::{Metadata, Slim, Unreadable, Wire, decode};

use self::{
    postings::{Indexer, Postings},
    store::Store,
    wire::Identity,
};
use crate::{ObjectKey, bus::Change};

/// A cached object: its projection, or why it has none.
pub type Entry<V> = Result<Arc<V>, Arc<Unreadable>>;

/// Objects decoded as `W` and kept as `V`. Clones share the contents. A [`Watch`] fills it.
pub struct Cache<V, W = V> {
    store: Arc<Store<V>>,
    project: Arc<dyn Fn(W) -> V + Send + Sync>,
}

impl<V: PartialEq + Send + Sync + 'static, W: Wire> Cache<V, W> {
    /// `kind` labels the metrics. A write that leaves the projection equal wakes nobody, so leave
    /// the resource version out of it and read that with [`get_versioned`](Self::get_versioned).
    pub fn new(kind: &str, project: impl Fn(W) -> V + Send + Sync + 'static) -> Self {
        Self { store: Arc::new(Store::new(kind)), project: Arc::new(project) }
    }

    /// Adds an index on one term of each value, such as its owner's UID.
    pub fn index(&self, term_of: fn(&V) -> Option<&str>) -> Index<V> {
        let indexer = Arc::new(Indexer { term_of, postings: Postings::default() });
        self.store.add_indexer(indexer.clone());
        Index { store: self.store.clone(), indexer }
    }

    /// Calls `subscriber` with each later change, in order, once the cache and its indexes show
    /// it. A subscriber may read any cache but must write to none.
    pub fn subscribe(&self, subscriber: impl Fn(&Change<V>) + Send + Sync + 'static) {
        self.store.bus.subscribe(subscriber);
    }

    pub fn get(&self, key: &ObjectKey) -> Option<Entry<V>> {
        self.store.get(key).map(|(entry, _)| entry)
    }

    /// The entry with its resource version, for a conditional write.
    pub fn get_versioned(&self, key: &ObjectKey) -> Option<(Entry<V>, String)> {
        self.store.get(key).map(|(entry, version)| (entry, version.to_string()))
    }

    pub fn contains(&self, key: &ObjectKey) -> bool {
        self.store.get(key).is_some()
    }

    /// Whether the cache shows every write in this object's namespace that came before its cached
    /// version. After a [`refresh`](Self::refresh) it does not, until the watch has caught up.
    pub fn is_watched_up_to(&self, key: &ObjectKey) -> bool {
        self.store.is_watched_up_to(key)
    }

    /// Every entry, in no order.
    pub fn list(&self) -> Vec<(ObjectKey, Entry<V>)> {
        self.entries(None)
    }

    /// One namespace's entries, in no order, without visiting the others.
    pub fn list_in(&self, namespace: &str) -> Vec<(ObjectKey, Entry<V>)> {
        self.entries(Some(namespace))
    }

    pub fn len(&self) -> usize {
        self.store.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes in the reply to a write, so that the next reconcile does not act on the state before
    /// it. Only a cached object with the same UID and an older version is replaced.
    pub fn refresh(&self, written: W) {
        let (identity, entry) = self.to_entry(Ok(written));
        self.store.refresh(identity, entry);
    }

    fn entries(&self, namespace: Option<&str>) -> Vec<(ObjectKey, Entry<V>)> {
        let keys = self.store.keys(namespace).into_iter();
        keys.filter_map(|key| self.get(&key).map(|entry| (key, entry))).collect()
    }

    fn to_entry(&self, object: Result<W, Box<Unreadable>>) -> (Identity, Entry<V>) {
        let identity = Identity::of(&object);
        let entry = object.map_err(Arc::from).and_then(|object| {
            catch_unwind(AssertUnwindSafe(|| Arc::new((self.project)(object)))).map_err(|_| {
                let metadata = Metadata {
                    name: identity.key.name.to_string(),
                    namespace: identity.key.namespace.to_string(),
                    uid: identity.uid.to_string(),
                    resource_version: identity.version.to_string(),
                    ..Metadata::default()
                };
                Arc::new(Unreadable { metadata, reason: "reading it caused a panic".into() })
            })
        });
        (identity, entry)
    }
}

impl<V, W> Clone for Cache<V, W> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone(), project: self.project.clone() }
    }
}

#[cfg(test)]
mod tests;
