//! Turns one watch's events into applies and removals.

use std::collections::HashSet;

use kube::runtime::watcher::Event;

use super::{Cache, Metadata, Unreadable, Wire, store::Source, wire::Identity};
use crate::{
    ObjectKey,
    predicate::{Predicate, in_scope},
    scope::Scope,
};

type Object<W> = Result<W, Box<Unreadable>>;

/// The writing end of a cache, for one namespace or the whole cluster. A [`Watch`](super::Watch)
/// drives one from the API server; tests and benchmarks can drive one by hand.
pub struct Feed<V, W> {
    cache: Cache<V, W>,
    pub(super) namespace: Option<String>,
    wanted: Predicate<W>,
    /// Of an unreadable object, only the metadata can be judged.
    wanted_unreadable: Predicate<Metadata>,
    list: u64,
    listed: HashSet<ObjectKey>,
}

impl<V: PartialEq + Send + Sync + 'static, W: Wire> Feed<V, W> {
    pub fn new(cache: &Cache<V, W>) -> Self {
        Self::filtered(cache, &Scope::all(), None)
    }

    pub(super) fn filtered(cache: &Cache<V, W>, scope: &Scope, filter: Option<Predicate<W>>) -> Self {
        Self {
            cache: cache.clone(),
            namespace: None,
            wanted: filter.into_iter().fold(in_scope(scope), Predicate::and),
            wanted_unreadable: in_scope(scope),
            list: 0,
            listed: HashSet::new(),
        }
    }

    pub fn handle(&mut self, event: Event<Object<W>>) {
        match event {
            Event::Init => {
                self.list = self.cache.store.begin_list(self.namespace.as_deref());
                self.listed.clear();
            }
            Event::InitApply(object) => {
                let kept = self.apply(object, Source::List(self.list));
                self.listed.extend(kept);
            }
            Event::InitDone => {
                self.cache.store.end_list(self.namespace.as_deref(), &std::mem::take(&mut self.listed));
            }
            Event::Apply(object) => {
                self.apply(object, Source::Watch(self.list));
            }
            Event::Delete(object) => self.remove(object),
        }
    }

    /// Returns the object's key if it is kept.
    fn apply(&self, object: Object<W>, source: Source) -> Option<ObjectKey> {
        if !self.wants(&object) {
            self.remove(object);
            return None;
        }
        let (identity, entry) = self.cache.to_entry(object);
        let key = identity.key.clone();
        self.cache.store.apply(identity, entry, source);
        Some(key)
    }

    fn remove(&self, object: Object<W>) {
        if self.cache.contains(&Identity::of(&object).key) {
            let (identity, last) = self.cache.to_entry(object);
            self.cache.store.remove(&identity.key, Some(last));
        }
    }

    fn wants(&self, object: &Object<W>) -> bool {
        match object {
            Ok(object) => self.wanted.matches(object),
            Err(unreadable) => self.wanted_unreadable.matches(&unreadable.metadata),
        }
    }
}
