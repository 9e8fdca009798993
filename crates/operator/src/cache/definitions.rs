//! ScanTypes, ParseDefinitions and hooks. A kind and its `Cluster*` twin are cached alike.

use std::sync::Arc;

use kube::{Client, ResourceExt};
use scanmill_api::{
    ClusterParseDefinition, ClusterScanCompletionHook, ClusterScanType, Definition, ParseDefinition,
    ParseDefinitionSpec, ResourceMode, ScanCompletionHook, ScanType, ScanTypeSpec,
};
use scanmill_plan::catalog::{Catalog, Entry, HookEntry, passed_on, refers_to_objects};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::{self, Cache, Watch, WatchHandle, Wire};
use scanmill_runtime::events::Events;
use scanmill_runtime::readiness::Readiness;
use scanmill_runtime::scope::Scope;
use scanmill_steps::stock;

use super::screened::Screened;
use super::unreadable::report_unreadable;

pub struct Definitions {
    scan_types: Twins<ScanType, ClusterScanType>,
    parsers: Twins<ParseDefinition, ClusterParseDefinition>,
    hooks: Twins<ScanCompletionHook, ClusterScanCompletionHook>,
}

impl Definitions {
    pub fn new(replace_stock_images: bool, uses_cluster_kinds: bool) -> Self {
        Self {
            scan_types: Twins::new(uses_cluster_kinds, |_| true),
            parsers: Twins::new(uses_cluster_kinds, move |spec| {
                if replace_stock_images {
                    stock::replace_parser(spec);
                }
                true
            }),
            // An image finds its Secrets in the Scan's namespace, so its stand-in must run there too.
            hooks: Twins::new(uses_cluster_kinds, move |spec: &mut scanmill_api::ScanCompletionHookSpec| {
                let is_replaced =
                    replace_stock_images && stock::shows_its_settings(&spec.pod) && stock::replace_hook(spec);
                !(is_replaced && refers_to_objects(&spec.pod))
            }),
        }
    }

    pub fn watch(&self, client: &Client, scope: &Scope, readiness: &Readiness) -> Vec<WatchHandle> {
        let mut watches = self.scan_types.watch(client, scope, readiness);
        watches.extend(self.parsers.watch(client, scope, readiness));
        watches.extend(self.hooks.watch(client, scope, readiness));
        watches
    }

    pub fn report_unreadable(&self, events: &Events) {
        self.scan_types.report_unreadable(events);
        self.parsers.report_unreadable(events);
        self.hooks.report_unreadable(events);
    }

    /// Calls `wake` with the key of each ScanType or ClusterScanType that changes.
    pub fn subscribe_to_scan_types(&self, wake: impl Fn(&ObjectKey) + Clone + Send + Sync + 'static) {
        if let Some(cluster) = &self.scan_types.cluster {
            let wake = wake.clone();
            cluster.subscribe(move |change| wake(&change.key));
        }
        self.scan_types.local.subscribe(move |change| wake(&change.key));
    }

    pub fn seen_from<'a>(&'a self, namespace: &'a Arc<str>) -> impl Catalog + 'a {
        View { definitions: self, namespace }
    }
}

struct View<'a> {
    definitions: &'a Definitions,
    namespace: &'a Arc<str>,
}

impl Catalog for View<'_> {
    fn scan_type(&self, mode: ResourceMode, name: &str) -> Option<Arc<Entry<ScanTypeSpec>>> {
        self.definitions.scan_types.get(mode, self.namespace, name)
    }

    fn parser(&self, mode: ResourceMode, name: &str) -> Option<Arc<Entry<ParseDefinitionSpec>>> {
        self.definitions.parsers.get(mode, self.namespace, name)
    }

    fn hooks(&self, mode: ResourceMode) -> Vec<Arc<HookEntry>> {
        self.definitions.hooks.list(mode, self.namespace)
    }
}

struct Twins<Local: Definition, Cluster> {
    local: Cache<Entry<Local::Spec>, Screened<Local>>,
    cluster: Option<Cache<Entry<Local::Spec>, Screened<Cluster>>>,
}

impl<Spec, Local, Cluster> Twins<Local, Cluster>
where
    Spec: PartialEq + Send + Sync + 'static,
    Local: Definition<Spec = Spec> + Wire,
    Cluster: Definition<Spec = Spec> + Wire,
{
    /// `adapt` may rewrite a spec, and says whether a cluster-scoped one is still to be trusted.
    fn new(
        uses_cluster_kinds: bool,
        adapt: impl Fn(&mut Spec) -> bool + Copy + Send + Sync + 'static,
    ) -> Self {
        Self { local: entries(false, adapt), cluster: uses_cluster_kinds.then(|| entries(true, adapt)) }
    }

    fn watch(&self, client: &Client, scope: &Scope, readiness: &Readiness) -> Vec<WatchHandle> {
        let local = Watch::of::<Local>().within(scope).start(client, &self.local, readiness);
        let cluster = self.cluster.iter().map(|cache| Watch::of::<Cluster>().start(client, cache, readiness));
        cluster.chain([local]).collect()
    }

    fn report_unreadable(&self, events: &Events) {
        report_unreadable::<Local, _, _>(&self.local, events);
        self.cluster.iter().for_each(|cache| report_unreadable::<Cluster, _, _>(cache, events));
    }

    fn get(&self, mode: ResourceMode, namespace: &Arc<str>, name: &str) -> Option<Arc<Entry<Spec>>> {
        match (mode, &self.cluster) {
            (ResourceMode::NamespaceLocal, _) => {
                self.local.get(&ObjectKey::new(namespace.clone(), name)).map(entry)
            }
            (ResourceMode::ClusterWide, Some(cluster)) => cluster.get(&ObjectKey::cluster(name)).map(entry),
            (ResourceMode::ClusterWide, None) => {
                let cause = "this operator is limited to namespaces, and was not given --cluster-resources";
                Some(Arc::new(Entry {
                    name: name.into(),
                    labels: [].into(),
                    annotations: [].into(),
                    trusted: false,
                    spec: Err(cause.into()),
                }))
            }
        }
    }

    fn list(&self, mode: ResourceMode, namespace: &str) -> Vec<Arc<Entry<Spec>>> {
        let cached = match mode {
            ResourceMode::NamespaceLocal => self.local.list_in(namespace),
            ResourceMode::ClusterWide => self.cluster.as_ref().map(Cache::list).unwrap_or_default(),
        };
        cached.into_iter().map(|(_, cached)| entry(cached)).collect()
    }
}

fn entries<K>(
    is_cluster_scoped: bool,
    adapt: impl Fn(&mut K::Spec) -> bool + Send + Sync + 'static,
) -> Cache<Entry<K::Spec>, Screened<K>>
where
    K: Definition<Spec: PartialEq + Send + Sync + 'static> + Wire,
{
    Cache::new(&K::kind(&()), move |Screened(object): Screened<K>| {
        let (name, labels, annotations) =
            (object.name_any(), object.labels().clone(), passed_on(object.annotations()));
        let mut spec = object.into_spec();
        let trusted = adapt(&mut spec) && is_cluster_scoped;
        Entry { name, labels, annotations, trusted, spec: Ok(spec) }
    })
}

fn entry<Spec>(cached: cache::Entry<Entry<Spec>>) -> Arc<Entry<Spec>> {
    cached.unwrap_or_else(|unreadable| {
        let (name, labels) = (unreadable.metadata.name.clone(), unreadable.metadata.labels.clone());
        Arc::new(Entry {
            name,
            labels,
            annotations: [].into(),
            trusted: false,
            spec: Err(unreadable.reason.clone()),
        })
    })
}
