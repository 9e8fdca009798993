//! Discovery: the policy reconciler decides what is left to do, and the request reconciler does it.
//!
//! Work passes from one to the other in memory. A new leader derives it again from the same objects, and so
//! takes over whatever requests the last one left unfinished.

mod authors;
mod coverage;
mod effects;
mod policy;
mod projection;
mod request;
mod rights;
mod sources;
mod status;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kube::api::ListParams;
use kube::{Api, Client};
use parking_lot::Mutex;
use scanmill_api::{ClusterDiscoveryPolicy, CoverageReport, DiscoveryPolicy, ScheduledScan, UpdateRequest};
use scanmill_plan::discovery::{Missing, policy_of};
use scanmill_plan::job::JobSettings;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::{Cache, Index, Watch};
use scanmill_runtime::lease::Leadership;
use scanmill_runtime::predicate::{in_namespace, in_scope};
use scanmill_runtime::queue::{Priority, Queue};
use scanmill_runtime::readiness::{Pending, Readiness};
use scanmill_runtime::scope::Scope;
use scanmill_runtime::workers::Next;

pub use self::authors::Authors;
use self::projection::{StoredPolicy, WirePolicy};
use self::request::Errand;
use self::rights::Rights;
use self::sources::{Sources, Watched};
use self::status::Tally;
use super::Shared;
use crate::cache::without_bookkeeping;
use crate::error::Result;
use crate::task::Task;

/// A rollout changes many pods, and one look after it does for all.
const SETTLING: Duration = Duration::from_secs(1);
const AVAILABILITY_CHECK: Duration = Duration::from_mins(1);

pub struct Discovery {
    shared: Shared,
    authors: Arc<Authors>,
    /// The operator's own.
    namespace: String,
    job_settings: JobSettings,
    replica: String,
    policies: Cache<StoredPolicy, WirePolicy>,
    cluster_policies: Cache<StoredPolicy, WirePolicy>,
    requests: Cache<UpdateRequest>,
    reports: Cache<CoverageReport>,
    /// All by the policy's key.
    reports_by_policy: Index<CoverageReport>,
    requests_by_policy: Index<UpdateRequest>,
    schedules_by_policy: Index<ScheduledScan>,
    /// Ready once those caches are filled. The operator's own readiness never waits for them.
    listed: Readiness,
    /// Apart from the rest, so that policies work where CoverageReports are not installed.
    reports_listed: Readiness,
    rights: Rights,
    sources: Sources,
    held: Mutex<HashMap<ObjectKey, Held>>,
}

/// What the leader remembers of one policy.
#[derive(Default)]
struct Held {
    watches: Vec<Arc<Watched>>,
    missing: Missing,
    /// By the request's key.
    errands: HashMap<ObjectKey, Arc<Errand>>,
    tally: Tally,
}

impl Discovery {
    /// Call it before the caches fill.
    pub fn start(
        shared: Shared,
        authors: Arc<Authors>,
        namespace: &str,
        replica: &str,
        job_settings: JobSettings,
    ) -> Arc<Self> {
        let requests = Cache::new("UpdateRequest", without_bookkeeping::<UpdateRequest>);
        let reports = Cache::new("CoverageReport", without_bookkeeping::<CoverageReport>);
        let discovery = Arc::new(Self {
            reports_by_policy: reports.index(|report| Some(&report.spec.policy)),
            reports,
            authors,
            job_settings,
            namespace: namespace.into(),
            replica: replica.into(),
            policies: Cache::new("DiscoveryPolicy", projection::policy),
            cluster_policies: Cache::new("ClusterDiscoveryPolicy", projection::policy),
            requests_by_policy: requests.index(|request| Some(&request.spec.policy)),
            schedules_by_policy: shared.caches.schedules.index(policy_of),
            requests,
            listed: Readiness::default(),
            reports_listed: Readiness::default(),
            rights: Rights::default(),
            sources: Sources::default(),
            held: Mutex::default(),
            shared,
        });
        subscribe(&discovery);
        tokio::spawn(watch(discovery.clone(), discovery.listed.pending("starting")));
        discovery
    }

    pub async fn reconcile_policy(&self, key: &ObjectKey) -> Result<Next> {
        policy::run(self, key).await
    }

    pub async fn reconcile_request(&self, policy: &ObjectKey, key: &ObjectKey) -> Result<Next> {
        request::run(self, policy, key).await
    }

    /// Only the leader watches targets. Never returns.
    pub async fn forget_between_terms(&self, leadership: &Leadership) {
        loop {
            leadership.gained().await;
            leadership.lost().await;
            let held = std::mem::take(&mut *self.held.lock());
            for policy in held.into_keys() {
                wake(&self.shared.queue, policy);
            }
        }
    }

    /// Whether the policy, or anything that claims to be from it, exists.
    pub fn knows(&self, policy: &ObjectKey) -> bool {
        let name = policy.to_string();
        self.cache_of(policy).contains(policy)
            || !self.requests_by_policy.keys(&name).is_empty()
            || !self.reports_by_policy.keys(&name).is_empty()
            || !self.schedules_by_policy.keys(&name).is_empty()
    }

    fn cache_of(&self, policy: &ObjectKey) -> &Cache<StoredPolicy, WirePolicy> {
        if policy.namespace.is_empty() { &self.cluster_policies } else { &self.policies }
    }

    /// The UID and generation of the policy, unless it is gone or going.
    fn version_of(&self, policy: &ObjectKey) -> Option<(String, Option<i64>)> {
        match self.cache_of(policy).get(policy)? {
            Ok(policy) => (!policy.is_terminating).then(|| (policy.uid.clone(), policy.generation)),
            Err(unreadable) => Some((unreadable.metadata.uid.clone(), unreadable.metadata.generation)),
        }
    }
}

/// Installations for a few namespaces would fight over a cluster-wide policy, so they leave it alone.
fn serves(scope: &Scope, policy: &ObjectKey) -> bool {
    if policy.namespace.is_empty() { scope.namespaces().is_none() } else { scope.contains(&policy.namespace) }
}

fn wake(queue: &Queue<Task>, policy: ObjectKey) {
    queue.add_after(Task::Policy(policy), Priority::Start, SETTLING);
}

/// Wakes a policy when it, or anything that it made or uses, changes.
fn subscribe(discovery: &Discovery) {
    let caches = &discovery.shared.caches;
    let (queue, scope) = (discovery.shared.queue.clone(), caches.scope.clone());
    let wake_named = move |policy: &str| {
        let (namespace, name) = policy.split_once('/').unwrap_or(("", policy));
        let key = ObjectKey::new(namespace, name);
        // The text may be anybody's, and goes into a URL.
        if serves(&scope, &key) && sources::is_path_segment(name) && !namespace.contains(['?', '#', '%', '.'])
        {
            wake(&queue, key);
        }
    };
    for policies in [&discovery.policies, &discovery.cluster_policies] {
        let wake = wake_named.clone();
        policies.subscribe(move |change| wake(&change.key.to_string()));
    }
    let wake = wake_named.clone();
    discovery.requests.subscribe(move |change| {
        let versions = [change.old_value(), change.new_value()].into_iter().flatten();
        versions.for_each(|request| wake(&request.spec.policy));
    });
    let wake = wake_named.clone();
    caches.schedules.subscribe(move |change| {
        let versions = [change.old_value(), change.new_value()].into_iter().flatten();
        versions.filter_map(|schedule| policy_of(schedule)).for_each(&wake);
    });
    let (wake, schedules) = (wake_named.clone(), caches.schedules.clone());
    caches.scans.subscribe(move |change| {
        let finished = change.latest_value().filter(|scan| scan.state().is_finished());
        if let Some(owner) = finished.and_then(|scan| scan.schedule())
            && let Some(Ok(schedule)) =
                schedules.get(&ObjectKey::new(change.key.namespace.clone(), owner.name.as_str()))
        {
            policy_of(&schedule).into_iter().for_each(&wake);
        }
    });
    let wake = wake_named.clone();
    discovery.reports.subscribe(move |change| {
        change
            .latest_value()
            .filter(|_| !change.is_own_write())
            .into_iter()
            .for_each(|it| wake(&it.spec.policy));
    });
    let (wake, schedules) = (wake_named.clone(), caches.schedules.clone());
    caches.series.subscribe(move |change| {
        let title = change.latest_value().filter(|it| it.spec.scheduled).map(|it| &*it.spec.title);
        let schedule =
            title.and_then(|title| schedules.get(&ObjectKey::new(change.key.namespace.clone(), title))?.ok());
        schedule.as_deref().and_then(policy_of).into_iter().for_each(&wake);
    });
    let (local, cluster) = (discovery.policies.clone(), discovery.cluster_policies.clone());
    caches.definitions.subscribe_to_scan_types(move |_| {
        local.list().iter().chain(&cluster.list()).for_each(|(key, _)| wake_named(&key.to_string()));
    });
}

async fn watch(discovery: Arc<Discovery>, starting: Pending) {
    let (client, scope) = (&discovery.shared.client, &discovery.shared.caches.scope);
    wait_until_available(client, scope).await;
    let Discovery { policies, cluster_policies, requests, reports, listed, reports_listed, .. } = &*discovery;
    let spans_cluster = scope.namespaces().is_none();
    // A cluster-wide policy's requests are in the operator's namespace, even if that is excluded.
    let wanted = in_scope(scope).or(in_namespace(&discovery.namespace));
    let places = if spans_cluster { &Scope::all() } else { scope };
    let _watches = (
        Watch::of::<DiscoveryPolicy>().within(scope).start(client, policies, listed),
        Watch::of::<UpdateRequest>().within(places).filter(wanted).start(client, requests, listed),
        Watch::of::<CoverageReport>().within(scope).start(client, reports, reports_listed),
        spans_cluster.then(|| Watch::of::<ClusterDiscoveryPolicy>().start(client, cluster_policies, listed)),
    );
    drop(starting);
    listed.ready().await;
    reports_listed.ready().await;
    let known = policies.list().into_iter().chain(cluster_policies.list()).map(|(key, _)| key);
    known.for_each(|policy| wake(&discovery.shared.queue, policy));
    std::future::pending::<()>().await;
}

/// Going without discovery is no fault, so it must not keep failing watches that alerts count.
async fn wait_until_available(client: &Client, scope: &Scope) {
    let policies: Api<DiscoveryPolicy> = match scope.namespaces().and_then(|names| names.first()) {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let mut has_told = false;
    while let Err(kube::Error::Api(status)) = policies.list_metadata(&ListParams::default().limit(1)).await
        && matches!(status.code, 403 | 404)
    {
        if !std::mem::replace(&mut has_told, true) {
            tracing::info!("discovery is off until its CRDs and rights are installed");
        }
        tokio::time::sleep(AVAILABILITY_CHECK).await;
    }
}
