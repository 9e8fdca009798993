//! FindingExceptions and their cluster twins, compiled.

use std::sync::Arc;

use kube::Client;
use scanmill_api::{
    ClusterFindingException, FindingException, FindingExceptionSpec, FindingExceptionStatus, labels,
};
use scanmill_plan::exception::{Exception, Terms};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::{Cache, Entry, Slim, Watch, WatchHandle};
use scanmill_runtime::events::Events;
use scanmill_runtime::readiness::Readiness;
use scanmill_runtime::scope::Scope;

use super::screened::ScreenedSpec;
use super::unreadable::report_unreadable;

type Wire = Slim<ScreenedSpec<FindingExceptionSpec>, FindingExceptionStatus>;

#[derive(PartialEq)]
pub struct CachedException {
    /// `Err` says why it covers nothing.
    pub compiled: Result<Arc<Exception>, String>,
    pub status: Option<FindingExceptionStatus>,
}

#[derive(Clone)]
pub struct Exceptions {
    local: Cache<CachedException, Wire>,
    cluster: Cache<CachedException, Wire>,
}

impl Exceptions {
    /// Where no webhook sees the writes, the annotation that names the author is anybody's text.
    pub fn new(has_webhook: bool, scope: &Scope) -> Self {
        let sees_cluster = has_webhook && scope.namespaces().is_none();
        Self {
            local: Cache::new("FindingException", move |wire| compile(wire, has_webhook)),
            cluster: Cache::new("ClusterFindingException", move |wire| compile(wire, sees_cluster)),
        }
    }

    pub fn watch(
        &self,
        client: &Client,
        scope: &Scope,
        with_cluster: bool,
        listed: &Readiness,
    ) -> Vec<WatchHandle> {
        let local = Watch::of::<FindingException>().within(scope).start(client, &self.local, listed);
        let cluster =
            with_cluster.then(|| Watch::of::<ClusterFindingException>().start(client, &self.cluster, listed));
        cluster.into_iter().chain([local]).collect()
    }

    pub fn report_unreadable(&self, events: &Events) {
        report_unreadable::<FindingException, _, _>(&self.local, events);
        report_unreadable::<ClusterFindingException, _, _>(&self.cluster, events);
    }

    /// Calls `wake` with the namespace of each that changes, which is empty for a cluster-scoped one.
    pub fn subscribe(&self, wake: impl Fn(&Arc<str>) + Clone + Send + Sync + 'static) {
        for (cache, wake) in [(&self.local, wake.clone()), (&self.cluster, wake)] {
            cache.subscribe(move |change| wake(&change.key.namespace));
        }
    }

    /// Those that are in this namespace, or with none the cluster's.
    pub fn of(&self, namespace: &str) -> Vec<(ObjectKey, Entry<CachedException>)> {
        if namespace.is_empty() { self.cluster.list() } else { self.local.list_in(namespace) }
    }

    /// Those that hold in this namespace, lapsed ones too.
    pub fn seen_from(&self, namespace: &str) -> Vec<Arc<Exception>> {
        usable([self.local.list_in(namespace), self.cluster.list()])
    }

    pub fn all(&self) -> Vec<Arc<Exception>> {
        usable([self.local.list(), self.cluster.list()])
    }
}

fn usable(lists: [Vec<(ObjectKey, Entry<CachedException>)>; 2]) -> Vec<Arc<Exception>> {
    lists.into_iter().flatten().filter_map(|(_, entry)| entry.ok()?.compiled.clone().ok()).collect()
}

fn compile(Slim { mut metadata, spec, status }: Wire, knows_authors: bool) -> CachedException {
    let author = metadata.annotations.remove(labels::AUTHOR).filter(|_| knows_authors);
    let namespace = Some(metadata.namespace).filter(|namespace| !namespace.is_empty());
    let name = if namespace.is_some() { metadata.name } else { Terms::cluster_name(&metadata.name) };
    let compiled = spec.ok_or_else(|| "it has no spec".to_owned()).and_then(|ScreenedSpec(spec)| {
        Exception::compile(Terms { name, namespace, author, spec }).map_err(|fault| fault.to_string())
    });
    CachedException { compiled: compiled.map(Arc::new), status }
}
