//! The watches on the kinds that policies look at. Each lasts while some policy holds it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use dashmap::DashMap;
use kube::Client;
use kube::api::ApiResource;
use kube::core::GroupVersion;
use parking_lot::Mutex;
use scanmill_api::ScanSpec;
use scanmill_plan::catalog::Catalog;
use scanmill_plan::discovery::{Source, Surroundings};
use scanmill_plan::job::JobSettings;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::{Cache, Entry, Watch, WatchHandle, Wire};
use scanmill_runtime::readiness::Readiness;
use scanmill_runtime::scope::Scope;

use super::Discovery;
use super::{projection, wake};
use crate::api::unless_gone;
use crate::error::Result;

#[derive(Default)]
pub struct Sources {
    kinds: DashMap<(String, String), Kind>,
    watches: Mutex<HashMap<Wanted, Weak<Watched>>>,
}

#[derive(Clone)]
pub struct Kind {
    pub resource: ApiResource,
    pub is_namespaced: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub resource: ApiResource,
    pub extent: Extent,
    /// Pods for their images, which takes far less than their spec.
    pub images_only: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Extent {
    ClusterScoped,
    AllNamespaces,
    Namespace(Arc<str>),
}

pub struct Watched {
    pub listed: Readiness,
    objects: Box<dyn Objects>,
    readers: Arc<Mutex<HashSet<ObjectKey>>>,
    _watch: WatchHandle,
}

/// A cache of sources, whatever they were decoded from.
trait Objects: Send + Sync {
    fn one(&self, key: &ObjectKey) -> Option<Entry<Source>>;
    fn all(&self) -> Vec<(ObjectKey, Entry<Source>)>;
}

impl<W: Wire> Objects for Cache<Source, W> {
    fn one(&self, key: &ObjectKey) -> Option<Entry<Source>> {
        self.get(key)
    }

    fn all(&self) -> Vec<(ObjectKey, Entry<Source>)> {
        self.list()
    }
}

impl Sources {
    /// `None` for a kind that the cluster does not serve.
    pub async fn kind(&self, client: &Client, api_version: &str, kind: &str) -> Result<Option<Kind>> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.kinds.get(&key) {
            return Ok(Some(known.clone()));
        }
        let is_plain = api_version.splitn(2, '/').all(is_path_segment);
        let Some(version) = api_version.parse::<GroupVersion>().ok().filter(|_| is_plain) else {
            return Ok(None);
        };
        let found = match kube::discovery::pinned_kind(client, &version.with_kind(kind)).await {
            Err(kube::Error::Discovery(_)) => None,
            found => unless_gone(found)?,
        };
        Ok(found.map(|(resource, traits)| {
            let is_namespaced = traits.scope == kube::discovery::Scope::Namespaced;
            self.kinds.entry(key).or_insert(Kind { resource, is_namespaced }).clone()
        }))
    }

    /// Joins or starts a watch, whose changes then wake `policy`.
    pub fn watch(&self, discovery: &Discovery, wanted: Wanted, policy: &ObjectKey) -> Arc<Watched> {
        let mut open = self.watches.lock();
        open.retain(|_, watched| watched.strong_count() > 0);
        let watched = open.get(&wanted).and_then(Weak::upgrade).unwrap_or_else(|| {
            let watched = Arc::new(if wanted.images_only {
                Watched::start(discovery, &wanted, projection::pods())
            } else {
                Watched::start(discovery, &wanted, projection::object)
            });
            open.insert(wanted, Arc::downgrade(&watched));
            watched
        });
        watched.readers.lock().insert(policy.clone());
        watched
    }
}

impl Watched {
    fn start<W: Wire>(
        discovery: &Discovery,
        wanted: &Wanted,
        project: impl Fn(W) -> Source + Send + Sync + 'static,
    ) -> Self {
        let cache = Cache::new("discovered", project);
        let (readers, listed) = (Arc::<Mutex<HashSet<ObjectKey>>>::default(), Readiness::default());
        let (queue, to_wake) = (discovery.shared.queue.clone(), readers.clone());
        cache.subscribe(move |_| to_wake.lock().iter().for_each(|policy| wake(&queue, policy.clone())));
        let scope = match &wanted.extent {
            Extent::ClusterScoped => Scope::all(),
            Extent::AllNamespaces => discovery.shared.caches.scope.clone(),
            Extent::Namespace(name) => Scope::only(name).expect("the API server took it as a namespace"),
        };
        let watch = Watch::of_resource(wanted.resource.clone()).within(&scope);
        Self {
            _watch: watch.start(&discovery.shared.client, &cache, &listed),
            objects: Box::new(cache),
            readers,
            listed,
        }
    }

    pub fn get(&self, key: &ObjectKey) -> Option<Arc<Source>> {
        self.objects.one(key)?.ok()
    }

    pub fn list(&self) -> Vec<Arc<Source>> {
        self.objects.all().into_iter().filter_map(|(_, entry)| entry.ok()).collect()
    }

    pub fn leave(&self, policy: &ObjectKey) {
        self.readers.lock().remove(policy);
    }
}

/// What a survey needs besides its own objects.
pub struct View<'a> {
    pub discovery: &'a Discovery,
    pub namespaces: Option<&'a Watched>,
}

impl Surroundings for View<'_> {
    fn namespace(&self, name: &str) -> Option<Arc<Source>> {
        let found =
            self.namespaces.map_or_else(|| Some(Arc::default()), |it| it.get(&ObjectKey::cluster(name)));
        found.filter(|_| self.discovery.shared.caches.scope.contains(name))
    }

    fn has_scan_type(&self, namespace: &str, scan: &ScanSpec) -> bool {
        let namespace = namespace.into();
        let catalog = self.discovery.shared.caches.definitions.seen_from(&namespace);
        catalog.scan_type(scan.resource_mode, &scan.scan_type).is_some()
    }

    fn job_settings(&self) -> &JobSettings {
        &self.discovery.job_settings
    }
}

/// Whether the text can stand in a URL's path and lead nowhere else.
pub fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:@".contains(c))
}
