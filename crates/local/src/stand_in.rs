//! Holds the objects of some manifests, as the API server would.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use scanmill_api::{
    CascadingRule, Definition, ParseDefinitionSpec, Resource, ResourceMode, Scan, ScanCompletionHookSpec,
    ScanTypeSpec,
};
use scanmill_plan::catalog::{Catalog, Entry, HookEntry};
use scanmill_plan::exception::{Exception, Terms};
use scanmill_plan::schedule;
use scanmill_steps::stock;

use crate::needs;

const DEFAULT_NAMESPACE: &str = "default";

/// By namespace, which is `None` for the `Cluster*` kinds, and by name.
type Shelf<Spec> = BTreeMap<(Option<String>, String), Arc<Entry<Spec>>>;

#[derive(Default)]
pub struct StandIn {
    pub scans: Vec<Scan>,
    pub exceptions: Vec<Arc<Exception>>,
    /// The lowest limit of any ScanPool.
    pub(crate) pool_limit: usize,
    scan_types: Shelf<ScanTypeSpec>,
    parsers: Shelf<ParseDefinitionSpec>,
    hooks: Shelf<ScanCompletionHookSpec>,
    rules: BTreeMap<(Option<String>, String), CascadingRule>,
}

/// Why a resource cannot be used here. `origin` is what the caller gave with it.
pub struct Refusal<Origin> {
    pub origin: Origin,
    pub cause: String,
}

impl StandIn {
    /// Takes the resources in order, so a later one replaces an earlier one of its name. The refusals
    /// are all that is wrong with them, or else all that keeps their Scans from running here.
    pub fn new<Origin: Copy>(
        resources: impl IntoIterator<Item = (Origin, Resource)>,
    ) -> Result<Self, Vec<Refusal<Origin>>> {
        let mut cluster = Self { pool_limit: usize::MAX, ..Self::default() };
        let (mut scans, mut refusals) = (BTreeMap::new(), Vec::new());
        for (position, (origin, resource)) in resources.into_iter().enumerate() {
            match cluster.take(resource) {
                Err(cause) => refusals.push(Refusal { origin, cause }),
                Ok(None) => {}
                Ok(Some(scan)) => drop(scans.insert(key(&scan.metadata), (position, scan, origin))),
            }
        }
        let mut scans: Vec<_> = scans.into_values().collect();
        scans.sort_by_key(|(position, scan, _)| (-i64::from(scan.spec.priority.unwrap_or(0)), *position));
        if refusals.is_empty() {
            for &(_, ref scan, origin) in &scans {
                let obstacles = needs::obstacles(scan, &cluster.seen_from(scan));
                refusals.extend(obstacles.into_iter().map(|cause| Refusal { origin, cause }));
            }
        }
        cluster.scans = scans.into_iter().map(|(_, scan, _)| scan).collect();
        if refusals.is_empty() { Ok(cluster) } else { Err(refusals) }
    }

    /// Keeps a definition, or gives the Scan that is to run.
    fn take(&mut self, resource: Resource) -> Result<Option<Scan>, String> {
        use ResourceMode::{ClusterWide, NamespaceLocal};
        const NO_TARGETS: &str = "it finds its targets only in a cluster";
        let replace_hook = |spec: &mut _| _ = stock::replace_hook(spec);
        match resource {
            Resource::Scan(mut scan) => {
                admit(&mut scan.metadata);
                return Ok(Some(*scan));
            }
            Resource::ScheduledScan(mut schedule) => {
                admit(&mut schedule.metadata);
                let mut scan = schedule::new_scan(&schedule, Timestamp::now().as_second());
                scan.metadata.name = schedule.metadata.name;
                scan.spec.suspend |= schedule.spec.suspend;
                admit(&mut scan.metadata);
                return Ok(Some(scan));
            }
            Resource::ScanType(it) => shelve(&mut self.scan_types, NamespaceLocal, *it, |_| ()),
            Resource::ClusterScanType(it) => shelve(&mut self.scan_types, ClusterWide, *it, |_| ()),
            Resource::ParseDefinition(it) => {
                shelve(&mut self.parsers, NamespaceLocal, *it, stock::replace_parser);
            }
            Resource::ClusterParseDefinition(it) => {
                shelve(&mut self.parsers, ClusterWide, *it, stock::replace_parser);
            }
            Resource::ScanCompletionHook(it) => shelve(&mut self.hooks, NamespaceLocal, *it, replace_hook),
            Resource::ClusterScanCompletionHook(it) => {
                shelve(&mut self.hooks, ClusterWide, *it, replace_hook);
            }
            Resource::CascadingRule(mut rule) => {
                admit(&mut rule.metadata);
                self.rules.insert(key(&rule.metadata), *rule);
            }
            Resource::FindingException(_) | Resource::ClusterFindingException(_) => {
                let compiled = Terms::of(&resource).map(Exception::compile).transpose();
                self.exceptions.extend(compiled.map_err(|fault| fault.to_string())?.map(Arc::new));
            }
            // This machine has no taints.
            Resource::TolerationPolicy(_) => {}
            Resource::DiscoveryPolicy(_) | Resource::ClusterDiscoveryPolicy(_) => {
                return Err(NO_TARGETS.into());
            }
            Resource::ScanPool(pool) => {
                for limit in pool.spec.max_running.into_iter().chain(pool.spec.max_running_per_namespace) {
                    let limit = usize::try_from(limit).ok().filter(|&limit| limit > 0);
                    self.pool_limit = self.pool_limit.min(limit.ok_or("it lets no Scan start")?);
                }
            }
        }
        Ok(None)
    }

    pub(crate) fn seen_from(&self, scan: &Scan) -> Namespace<'_> {
        Namespace { cluster: self, name: scan.namespace_name().into() }
    }
}

/// Fills in what the API server would.
pub fn admit(metadata: &mut ObjectMeta) {
    let prefix = metadata.generate_name.as_deref().unwrap_or_default();
    metadata.name.get_or_insert_with(|| format!("{prefix}{:05x}", fastrand::u32(..1 << 20)));
    metadata.namespace.get_or_insert_with(|| DEFAULT_NAMESPACE.into());
    metadata.uid = Some(format!("{:032x}", fastrand::u128(..)));
    metadata.creation_timestamp = Some(Time(Timestamp::now()));
    metadata.resource_version = Some("1".into());
    metadata.deletion_timestamp = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(scanmill_api::labels::FILES);
    }
}

fn key(metadata: &ObjectMeta) -> (Option<String>, String) {
    (metadata.namespace.clone(), metadata.name.clone().unwrap_or_default())
}

fn shelve<D: Definition>(
    shelf: &mut Shelf<D::Spec>,
    mode: ResourceMode,
    mut definition: D,
    adapt: impl FnOnce(&mut D::Spec),
) {
    admit(definition.meta_mut());
    let (namespace, name) = key(definition.meta());
    let labels = definition.meta().labels.clone().unwrap_or_default();
    let mut spec = definition.into_spec();
    adapt(&mut spec);
    // Whoever runs the command wrote the manifests, and it is their own network.
    let entry = Entry { name: name.clone(), labels, annotations: [].into(), trusted: true, spec: Ok(spec) };
    shelf.insert((namespace.filter(|_| mode == ResourceMode::NamespaceLocal), name), Arc::new(entry));
}

/// What the Scans of one namespace can use.
pub struct Namespace<'a> {
    cluster: &'a StandIn,
    name: String,
}

impl Namespace<'_> {
    pub fn rules(&self) -> impl Iterator<Item = &CascadingRule> {
        self.cluster.rules.values().filter(|rule| rule.metadata.namespace.as_ref() == Some(&self.name))
    }

    pub fn exceptions(&self) -> Vec<Arc<Exception>> {
        self.cluster.exceptions.iter().filter(|it| it.holds_in(Some(&self.name))).cloned().collect()
    }

    fn scope(&self, mode: ResourceMode) -> Option<String> {
        (mode == ResourceMode::NamespaceLocal).then(|| self.name.clone())
    }
}

impl Catalog for Namespace<'_> {
    fn scan_type(&self, mode: ResourceMode, name: &str) -> Option<Arc<Entry<ScanTypeSpec>>> {
        self.cluster.scan_types.get(&(self.scope(mode), name.into())).cloned()
    }

    fn parser(&self, mode: ResourceMode, name: &str) -> Option<Arc<Entry<ParseDefinitionSpec>>> {
        self.cluster.parsers.get(&(self.scope(mode), name.into())).cloned()
    }

    fn hooks(&self, mode: ResourceMode) -> Vec<Arc<HookEntry>> {
        let scope = self.scope(mode);
        let hooks = self.cluster.hooks.iter().filter(|((namespace, _), _)| *namespace == scope);
        hooks.map(|(_, hook)| hook.clone()).collect()
    }
}
