//! Everything the operator knows of the cluster: one watch and one cache for each kind.

mod definitions;
mod exceptions;
mod family;
mod policies;
mod projection;
mod scan;
mod screened;
mod unreadable;
mod workloads;

use std::sync::{Arc, OnceLock};

use k8s_openapi::api::core::v1::{Namespace, ObjectReference};
use kube::api::{ListParams, Request};
use kube::{Client, Resource};
use scanmill_api::{
    CascadingRule, Scan, ScanPool, ScanPoolSpec, ScanSeries, ScheduledScan, StringMap, TolerationPolicy,
    TolerationPolicySpec,
};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::{Cache, Index, Slim, Watch, WatchHandle};
use scanmill_runtime::events::Events;
use scanmill_runtime::predicate::{Predicate, in_scope};
use scanmill_runtime::readiness::Readiness;
use scanmill_runtime::scope::Scope;
use serde::de::IgnoredAny;

pub use self::definitions::Definitions;
pub use self::exceptions::{CachedException, Exceptions};
pub use self::family::Families;
pub use self::policies::InForce;
pub use self::projection::{JobRecord, Owner, without_bookkeeping};
pub use self::scan::{CachedScan, Extent, ScanCache, WireScan};
pub use self::screened::{Screened, ScreenedSpec};
pub use self::unreadable::reference;
use self::unreadable::report_unreadable;
pub use self::workloads::Workloads;
use crate::api::unless_gone;
use crate::settings::Settings;

pub struct Caches {
    pub scope: Scope,
    /// What the watch on Scans lets through. The reconciler asks again before it acts.
    pub in_scope: Predicate<Scan>,
    /// Without a ClusterRole there are no `Cluster*` kinds and no pools.
    pub uses_cluster_kinds: bool,
    pub scans: ScanCache,
    pub schedules: Cache<ScheduledScan, Screened<ScheduledScan>>,
    pub series: Cache<ScanSeries, Screened<ScanSeries>>,
    /// By the name of their ScheduledScan, which another namespace may have too.
    series_by_schedule: Index<ScanSeries>,
    pub exceptions: Exceptions,
    pub families: Families,
    pub workloads: Workloads,
    pub definitions: Definitions,
    pub rules: Cache<CascadingRule, Screened<CascadingRule>>,
    pub pools: Cache<(ObjectReference, ScanPoolSpec), ScanPool>,
    /// Each namespace's labels.
    pub namespaces: Cache<StringMap, Slim>,
    pub toleration_policies: Cache<TolerationPolicySpec, TolerationPolicy>,
    watches: OnceLock<Watches>,
}

struct Watches {
    scans: WatchHandle,
    /// Set if the CRD of ScanSeries was missing at the start.
    series_listed: Option<Readiness>,
    _others: Vec<WatchHandle>,
}

impl Caches {
    pub fn new(settings: &Settings, scope: Scope) -> Self {
        let scans = Cache::new("Scan", CachedScan::from);
        let series = Cache::new("ScanSeries", |Screened(series)| without_bookkeeping::<ScanSeries>(series));
        Self {
            series_by_schedule: series.index(|series| series.spec.scheduled.then_some(&series.spec.title)),
            series,
            exceptions: Exceptions::new(settings.webhook.webhook_name.is_some(), &scope),
            in_scope: in_scope(&scope),
            scope,
            uses_cluster_kinds: settings.uses_cluster_kinds(),
            families: Families::new(&scans),
            scans,
            schedules: Cache::new("ScheduledScan", |Screened(schedule)| without_bookkeeping(schedule)),
            workloads: Workloads::new(),
            definitions: Definitions::new(settings.replace_stock_images, settings.uses_cluster_kinds()),
            rules: Cache::new("CascadingRule", |Screened(rule)| without_bookkeeping(rule)),
            pools: Cache::new("ScanPool", |pool: ScanPool| {
                (ObjectReference { resource_version: None, ..pool.object_ref(&()) }, pool.spec)
            }),
            namespaces: Cache::new("Namespace", |namespace: Slim| namespace.metadata.labels),
            toleration_policies: Cache::new("TolerationPolicy", |policy: TolerationPolicy| policy.spec),
            watches: OnceLock::new(),
        }
    }

    /// Starts the watches. `readiness` then waits for their first lists.
    pub async fn watch(&self, client: &Client, readiness: &Readiness) {
        let scope = &self.scope;
        let scans = Watch::of::<Scan>().within(scope).start(client, &self.scans, readiness);
        let mut others =
            vec![Watch::of::<CascadingRule>().within(scope).start(client, &self.rules, readiness)];
        others.push(Watch::of::<ScheduledScan>().within(scope).start(client, &self.schedules, readiness));
        others.extend(self.workloads.watch(client, scope, readiness));
        others.extend(self.definitions.watch(client, scope, readiness));
        let series_listed = unless_served::<ScanSeries>(client, scope).await;
        let listed = series_listed.as_ref().unwrap_or(readiness);
        others.push(Watch::of::<ScanSeries>().within(scope).start(client, &self.series, listed));
        others.extend(self.exceptions.watch(client, scope, self.uses_cluster_kinds, listed));
        if self.uses_cluster_kinds {
            others.push(Watch::of::<Namespace>().start(client, &self.namespaces, readiness));
            let pools = unless_served::<ScanPool>(client, &Scope::all()).await;
            others.push(Watch::of::<ScanPool>().start(
                client,
                &self.pools,
                pools.as_ref().unwrap_or(readiness),
            ));
            let policies = unless_served::<TolerationPolicy>(client, &Scope::all()).await;
            others.push(Watch::of::<TolerationPolicy>().start(
                client,
                &self.toleration_policies,
                policies.as_ref().unwrap_or(readiness),
            ));
        }
        self.watches.get_or_init(|| Watches { scans, series_listed, _others: others });
    }

    pub fn keeps_series(&self) -> bool {
        let listed = self.watches.get().and_then(|watches| watches.series_listed.as_ref());
        listed.is_none_or(|listed| listed.reasons().is_empty())
    }

    /// The series of a ScheduledScan's runs, and those of their follow-ups.
    pub fn series_of(&self, schedule: &ObjectKey) -> Vec<Arc<ScanSeries>> {
        let mut all = self.series_by_schedule.get(&schedule.name);
        all.retain(|series| series.namespace_name() == &*schedule.namespace);
        all
    }

    /// `None` if that depends on a namespace that the cache lacks.
    pub fn policies_in(&self, namespace: &str) -> Option<InForce> {
        if self.toleration_policies.is_empty() {
            return Some(InForce::default());
        }
        let labels = self.namespaces.get(&ObjectKey::cluster(namespace))?.ok()?;
        Some(InForce { labels, all: self.toleration_policies.list() })
    }

    /// Returns once the cache shows every write to a Scan that was made before the call.
    pub async fn catch_up_on_scans(&self) {
        if let Some(watches) = self.watches.get() {
            watches.scans.relist().await;
        }
    }

    /// Gives each definition that cannot be decoded an Event. A Scan gets its own when it is reconciled.
    pub fn report_unreadable(&self, events: &Events) {
        self.definitions.report_unreadable(events);
        self.exceptions.report_unreadable(events);
        report_unreadable::<CascadingRule, _, _>(&self.rules, events);
        report_unreadable::<ScheduledScan, _, _>(&self.schedules, events);
        report_unreadable::<ScanPool, _, _>(&self.pools, events);
        report_unreadable::<TolerationPolicy, _, _>(&self.toleration_policies, events);
    }
}

/// A cluster that has only secureCodeBox's CRDs can hold none of scanmill's own kinds, so the operator
/// need not wait for them. Their watch gets a readiness of its own, and begins to work when the CRD is installed.
async fn unless_served<K: Resource<DynamicType = ()>>(client: &Client, scope: &Scope) -> Option<Readiness> {
    let namespace = scope.namespaces().and_then(|names| names.first());
    let request = Request::new(K::url_path(&(), namespace.map(AsRef::as_ref)));
    let request = request.list_metadata(&ListParams::default().limit(1)).ok()?;
    matches!(unless_gone(client.request::<IgnoredAny>(request).await), Ok(None)).then(Readiness::default)
}
