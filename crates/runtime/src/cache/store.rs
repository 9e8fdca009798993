//! The cached entries, and the rules for which version of an object wins.

use std::{
    collections::HashSet,
    hash::BuildHasher,
    sync::{Arc, LazyLock},
};

use dashmap::DashMap;
use parking_lot::Mutex;
use prometheus::{IntGauge, IntGaugeVec};

use super::{
    Entry,
    postings::{Indexer, Postings},
    wire::Identity,
};
use crate::{
    ObjectKey,
    bus::{Bus, Cause, Change},
    metrics,
};

static OBJECTS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauges("scanmill_cache_objects", "Objects in the cache.", &["kind"]));

struct Slot<V> {
    entry: Entry<V>,
    /// A hash, which is enough to tell an object from an earlier one of the same name.
    uid: u64,
    version: u64,
    /// Versions from our own writes that the watch has yet to report.
    unechoed: Vec<u64>,
    /// How many lists had begun when we last wrote the object.
    written_in: u64,
}

/// Where an object from the API server came from, with the number of its watch's latest list.
#[derive(Clone, Copy)]
pub(super) enum Source {
    List(u64),
    Watch(u64),
}

struct Writer<V> {
    lists_begun: u64,
    /// The namespaces that are being listed. `None` is the whole cluster.
    listing: HashSet<Option<String>>,
    indexers: Vec<Arc<Indexer<V>>>,
}

pub(super) struct Store<V> {
    slots: DashMap<ObjectKey, Slot<V>>,
    namespaces: Postings,
    /// Held from an update to the end of its publication, so that subscribers see a key's changes
    /// in order. Readers never take it.
    writer: Mutex<Writer<V>>,
    pub bus: Bus<V>,
    size: IntGauge,
}

impl<V: PartialEq> Store<V> {
    pub fn new(kind: &str) -> Self {
        Self {
            slots: DashMap::new(),
            namespaces: Postings::default(),
            writer: Mutex::new(Writer { lists_begun: 0, listing: HashSet::new(), indexers: Vec::new() }),
            bus: Bus::new(kind),
            size: OBJECTS.with_label_values(&[kind]),
        }
    }

    pub fn get(&self, key: &ObjectKey) -> Option<(Entry<V>, u64)> {
        self.slots.get(key).map(|slot| (slot.entry.clone(), slot.version))
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn keys(&self, namespace: Option<&str>) -> Vec<ObjectKey> {
        match namespace {
            Some(namespace) => self.namespaces.keys(namespace),
            None => self.slots.iter().map(|slot| slot.key().clone()).collect(),
        }
    }

    pub fn add_indexer(&self, indexer: Arc<Indexer<V>>) {
        let mut writer = self.writer.lock();
        for slot in &self.slots {
            let new = Some(slot.entry.clone());
            indexer.follow(&Change { key: slot.key().clone(), old: None, new, cause: Cause::Watch });
        }
        writer.indexers.push(indexer);
    }

    /// Call before asking for a list. Returns its number.
    pub fn begin_list(&self, namespace: Option<&str>) -> u64 {
        let mut writer = self.writer.lock();
        writer.listing.insert(namespace.map(String::from));
        writer.lists_begun += 1;
        writer.lists_begun
    }

    /// Removes what a complete list of `namespace`, or of the cluster, did not hold.
    pub fn end_list(&self, namespace: Option<&str>, listed: &HashSet<ObjectKey>) {
        for key in self.keys(namespace).iter().filter(|key| !listed.contains(key)) {
            self.remove(key, None);
        }
        self.writer.lock().listing.remove(&namespace.map(String::from));
    }

    pub fn is_watched_up_to(&self, key: &ObjectKey) -> bool {
        let writer = self.writer.lock();
        // A list arrives in order of names, not of writes.
        !writer.listing.iter().any(|listed| listed.as_deref().is_none_or(|it| it == &*key.namespace))
            && self.slots.get(key).is_some_and(|slot| slot.unechoed.is_empty())
    }

    pub fn apply(&self, identity: Identity, entry: Entry<V>, source: Source) {
        let Identity { key, uid, version } = identity;
        let uid = self.slots.hasher().hash_one(uid);
        let writer = self.writer.lock();
        let Some(mut slot) = self.slots.get_mut(&key).filter(|slot| slot.uid == uid) else {
            self.evict(&writer, &key, None);
            let key = ObjectKey::new(self.namespaces.shared(key.namespace), key.name);
            let slot = Slot { entry: entry.clone(), uid, version, unechoed: Vec::new(), written_in: 0 };
            self.slots.insert(key.clone(), slot);
            self.namespaces.insert(key.namespace.clone(), &key);
            self.size.inc();
            return self.publish(&writer, &Change { key, old: None, new: Some(entry), cause: Cause::Watch });
        };

        // Subscribers skip our own writes, whose replies may carry somebody else's earlier write.
        // They must hear of that one even though it now changes nothing.
        let (list, was_hidden) = match source {
            Source::List(list) => (list, !slot.unechoed.is_empty()),
            Source::Watch(list) => (list, version < slot.version && !slot.unechoed.contains(&version)),
        };
        let old = slot.entry.clone();
        // A list begun after our write is the truth even at a lower version: etcd was restored.
        if version < slot.version && slot.written_in >= list {
            slot.unechoed.retain(|own| *own > version);
        } else {
            slot.version = version;
            slot.unechoed = Vec::new();
            slot.entry = entry;
        }
        let (key, new) = (slot.key().clone(), slot.entry.clone());
        drop(slot);
        if was_hidden || old != new {
            self.publish(&writer, &Change { key, old: Some(old), new: Some(new), cause: Cause::Watch });
        }
    }

    /// Never inserts: the watch may already have reported the object's removal.
    pub fn refresh(&self, identity: Identity, new: Entry<V>) {
        let Identity { key, uid, version } = identity;
        let uid = self.slots.hasher().hash_one(uid);
        let writer = self.writer.lock();
        let Some(mut slot) =
            self.slots.get_mut(&key).filter(|slot| slot.uid == uid && slot.version < version)
        else {
            return;
        };
        slot.version = version;
        slot.unechoed.push(version);
        slot.written_in = writer.lists_begun;
        let old = std::mem::replace(&mut slot.entry, new.clone());
        drop(slot);
        if old != new {
            self.publish(&writer, &Change { key, old: Some(old), new: Some(new), cause: Cause::OwnWrite });
        }
    }

    pub fn remove(&self, key: &ObjectKey, last: Option<Entry<V>>) {
        self.evict(&self.writer.lock(), key, last);
    }

    fn evict(&self, writer: &Writer<V>, key: &ObjectKey, last: Option<Entry<V>>) {
        let Some((key, slot)) = self.slots.remove(key) else { return };
        self.namespaces.remove(&key.namespace, &key);
        self.size.dec();
        let cause = Cause::Removal(last.unwrap_or_else(|| slot.entry.clone()));
        self.publish(writer, &Change { key, old: Some(slot.entry), new: None, cause });
    }

    fn publish(&self, writer: &Writer<V>, change: &Change<V>) {
        for indexer in &writer.indexers {
            indexer.follow(change);
        }
        self.bus.publish(change);
    }
}

impl<V> Drop for Store<V> {
    fn drop(&mut self) {
        self.size.sub(self.slots.len().try_into().unwrap_or_default());
    }
}
