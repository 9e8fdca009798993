//! Finds cached objects by something other than their key.

use std::sync::Arc;

use super::{postings::Indexer, store::Store};
use crate::ObjectKey;

/// A secondary index, made by [`Cache::index`](super::Cache::index).
pub struct Index<V> {
    pub(super) store: Arc<Store<V>>,
    pub(super) indexer: Arc<Indexer<V>>,
}

impl<V: PartialEq> Index<V> {
    /// The readable values filed under `term`, in no order.
    pub fn get(&self, term: &str) -> Vec<Arc<V>> {
        let keys = self.keys(term);
        let values = keys.iter().filter_map(|key| self.store.get(key)?.0.ok());
        // A value may have moved to another term since its key was read.
        values.filter(|value| (self.indexer.term_of)(value) == Some(term)).collect()
    }

    pub fn keys(&self, term: &str) -> Vec<ObjectKey> {
        self.indexer.postings.keys(term)
    }
}

impl<V> Clone for Index<V> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone(), indexer: self.indexer.clone() }
    }
}
