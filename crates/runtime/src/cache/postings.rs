//! Keys filed under terms, for the indexes.

use std::{collections::HashSet, sync::Arc};

use dashmap::DashMap;

use crate::{ObjectKey, bus::Change};

/// Most terms, such as an owner's UID, have one key, and a set of one costs 150 bytes more.
enum Keys {
    One(ObjectKey),
    Many(HashSet<ObjectKey>),
}

/// Keys filed under terms. A term with no keys takes no memory.
#[derive(Default)]
pub(super) struct Postings(DashMap<Arc<str>, Keys>);

impl Postings {
    pub fn insert(&self, term: Arc<str>, key: &ObjectKey) {
        let join = |keys: &mut Keys| match keys {
            Keys::One(first) => *keys = Keys::Many(HashSet::from([first.clone(), key.clone()])),
            Keys::Many(keys) => drop(keys.insert(key.clone())),
        };
        self.0.entry(term).and_modify(join).or_insert_with(|| Keys::One(key.clone()));
    }

    pub fn remove(&self, term: &str, key: &ObjectKey) {
        self.0.remove_if_mut(term, |_, keys| match keys {
            Keys::One(only) => only == key,
            Keys::Many(keys) => keys.remove(key) && keys.is_empty(),
        });
    }

    pub fn keys(&self, term: &str) -> Vec<ObjectKey> {
        match self.0.get(term).as_deref() {
            None => Vec::new(),
            Some(Keys::One(only)) => vec![only.clone()],
            Some(Keys::Many(keys)) => keys.iter().cloned().collect(),
        }
    }

    /// The copy of `term` that is already held, if there is one.
    pub fn shared(&self, term: Arc<str>) -> Arc<str> {
        self.0.get(&term).map_or(term, |held| held.key().clone())
    }
}

type TermOf<V> = fn(&V) -> Option<&str>;

pub(super) struct Indexer<V> {
    pub term_of: TermOf<V>,
    pub postings: Postings,
}

impl<V> Indexer<V> {
    pub fn follow(&self, change: &Change<V>) {
        let old = change.old_value().and_then(|value| (self.term_of)(value));
        let new = change.new_value().and_then(|value| (self.term_of)(value));
        if old == new {
            return;
        }
        if let Some(term) = new {
            self.postings.insert(term.into(), &change.key);
        }
        if let Some(term) = old {
            self.postings.remove(term, &change.key);
        }
    }
}
