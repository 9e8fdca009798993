//! Turns one watch's events into applies and removals.

use std::collections::HashSet;

use kube::runtime::watcher::Event;

use super::{Cache, Unreadable, Wire, store::Source, wire::Identity};
use crate::{ObjectKey, predicate::Predicate, scope::Scope};

type Object<W> = Result<W, Box<Unreadable>>;

/// The writing end of a cache, for one namespace or the whole cluster. A [`Watch`](super::Watch)
/// drives one from the API server; tests and benchmarks can drive one by hand.
pub struct Feed<V, W> {
    cache: Cache<V, W>,
    pub(super) namespace: Option<String>,
    pub(super) scope: Scope,
    pub(super) filter: Option<Predicate<W>>,
    list: u64,
    listed: HashSet<ObjectKey>,
}

impl<V: PartialEq + Send + Sync + 'static, W: Wire> Feed<V, W> {
    pub fn new(cache: &Cache<V, W>) -> Self {
        let (cache, scope) = (cache.clone(), Scope::all());
        Self { cache, namespace: None, scope, filter: None, list: 0, listed: HashSet::new() }
    }

    pub fn handle(&mut self, event: Event<Object<W>>) {
        match event {
            Event::Init => {
                self.list = self.cache.store.begin_list();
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
            Ok(object) => {
                self.scope.contains(object.namespace())
                    && self.filter.as_ref().is_none_or(|filter| filter.matches(object))
            }
            Err(unreadable) => self.scope.contains(&unreadable.metadata.namespace),
        }
    }
}
