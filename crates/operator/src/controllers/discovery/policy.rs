//! The policy reconciler: finds out whose policy it is and what it selects, and hands out the work.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ApiResource;
use scanmill_api::{ScheduledScan, TargetType, labels};
use scanmill_plan::discovery::{self, Author, Decision, Existing, Origin, Policy, PolicyId, Subject, Survey};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::queue::Priority;
use scanmill_runtime::workers::Next;

use super::Discovery;
use super::coverage;
use super::projection::StoredPolicy;
use super::request::Errand;
use super::rights;
use super::sources::{Extent, View, Wanted, Watched};
use super::status::{self, Halt, Tally};
use crate::api::{self, unless_gone};
use crate::controllers::Shared;
use crate::controllers::next::next_at;
use crate::error::{Error, Result};
use crate::task::Task;

const WHILE_LISTING: Duration = Duration::from_millis(500);

/// A policy that may run.
struct Running {
    policy: Policy,
    author: Author,
    objects: Arc<Watched>,
    /// `None` for an operator without a ClusterRole.
    namespaces: Option<Arc<Watched>>,
}

/// Why a policy does not run.
enum Stop {
    Halted(Halt),
    Listing,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

fn halt(reason: &'static str, message: impl std::fmt::Display) -> Stop {
    Stop::Halted(Halt { reason, message: message.to_string() })
}

pub async fn run(discovery: &Discovery, key: &ObjectKey) -> Result<Next> {
    if !discovery.listed.reasons().is_empty() {
        return Ok(Next::After(WHILE_LISTING));
    }
    let version = discovery.version_of(key);
    let stored = discovery.cache_of(key).get(key).filter(|_| version.is_some());
    let uid = version.as_ref().map(|(uid, _)| uid.as_str());
    let mut schedules = discovery.schedules_by_policy.get(&key.to_string());
    let is_orphan = |it: &Arc<ScheduledScan>| Origin::of(it).is_some_and(|it| Some(&*it.policy_uid) != uid);
    // The cache of policies may trail that of schedules, so only the API server can say that one is gone.
    if schedules.iter().any(is_orphan) && live_uid(discovery, key).await?.as_deref() != uid {
        return Err(Error::Stale);
    }

    let mut watches = Vec::new();
    let prepared = match &stored {
        Some(Ok(stored)) => prepare(discovery, key, stored, &mut watches).await.map(Some),
        Some(Err(unreadable)) => Err(halt("InvalidPolicy", &unreadable.reason)),
        None => Ok(None),
    };
    if !matches!(prepared, Err(Stop::Failed(_))) {
        hold(discovery, key, watches);
    }
    let decided = prepared.and_then(|running| {
        let Some(running) = running else {
            return Ok((decide(discovery, key, None, &schedules, true), None));
        };
        let decision = tokio::task::block_in_place(|| {
            let view = View { discovery, namespaces: running.namespaces.as_deref() };
            let survey = discovery::survey(&running.policy, running.objects.list(), &view)?;
            Ok(decide(discovery, key, Some((&survey, &running.author)), &schedules, true))
        });
        let decision = decision.map_err(|error: discovery::TooManyTargets| halt("TooManyTargets", error))?;
        Ok((decision, Some(running.author)))
    });
    let (mut decision, author, halted) = match decided {
        Ok((decision, author)) => (decision, author, None),
        Err(Stop::Listing) => return Ok(Next::After(WHILE_LISTING)),
        Err(Stop::Failed(error)) => return Err(error),
        Err(Stop::Halted(halt)) => {
            schedules.retain(is_orphan);
            (decide(discovery, key, None, &schedules, false), None, Some(halt))
        }
    };

    let (tally, look_again) = (Tally::of(&decision), decision.look_again);
    let counts = tally.0.clone();
    let reports = std::mem::take(&mut decision.reports);
    hand_out(discovery, key, decision, tally, author.as_ref(), version.as_ref());
    match (&stored, &halted) {
        (Some(Ok(stored)), _) => status::write(discovery, key, stored, counts, halted.as_ref()).await?,
        (Some(Err(unreadable)), Some(halt)) => status::warn(discovery, key, &unreadable.metadata.uid, halt),
        _ => {}
    }
    coverage::publish(discovery, key, reports, halted.as_ref()).await?;
    Ok(match halted.map(|halt| halt.reason) {
        // Nothing tells us when a right is granted or a kind is installed.
        Some("Forbidden" | "UnknownKind" | "CannotWatch") => Next::After(rights::MEMORY),
        _ => next_at(look_again, Timestamp::now()),
    })
}

async fn live_uid(discovery: &Discovery, key: &ObjectKey) -> Result<Option<String>> {
    let policies = api::untyped(&discovery.shared.client, &status::kind_of(key), &key.namespace);
    let live = unless_gone(policies.get_metadata(&key.name).await)?.map(|policy| policy.metadata);
    Ok(live.filter(|live| live.deletion_timestamp.is_none()).and_then(|live| live.uid))
}

/// Adds to `watches` those that the policy needs. It starts none that its author could not.
async fn prepare(
    discovery: &Discovery,
    key: &ObjectKey,
    stored: &StoredPolicy,
    watches: &mut Vec<Arc<Watched>>,
) -> Result<Running, Stop> {
    let Shared { client, caches, .. } = &discovery.shared;
    let (namespace, name) = (&*key.namespace, &*key.name);
    let spec = stored.spec.as_ref().ok_or_else(|| halt("InvalidPolicy", "it has no spec"))?;
    let id = PolicyId { namespace: namespace.into(), name: name.into(), uid: stored.uid.clone() };
    let policy = Policy::compile(id, spec).map_err(|faults| halt("InvalidPolicy", &faults[0]))?;
    let author = discovery.authors.of(stored.stamp.as_deref(), Subject { namespace, name, spec }).await?;
    let author = author.ok_or_else(|| {
        let remedy = format!("to run it with your rights, annotate it with {}=me", labels::AUTHOR);
        halt("AuthorUnknown", format!("the webhook has not signed this version of the policy: {remedy}"))
    })?;

    let (api_version, kind_name) = policy.source_kind();
    let kind = discovery.sources.kind(client, api_version, kind_name).await?;
    let kind = kind.ok_or_else(|| halt("UnknownKind", format!("{api_version} has no kind {kind_name}")))?;
    if let Some(central) = spec.scan_namespace.as_ref().filter(|it| !caches.scope.contains(it)) {
        return Err(halt(
            "InvalidPolicy",
            format!("spec.scanNamespace: the operator does not serve {central}"),
        ));
    }
    let extent = match (kind.is_namespaced, namespace.is_empty()) {
        (true, true) => Extent::AllNamespaces,
        (true, false) => Extent::Namespace(key.namespace.clone()),
        (false, true) if spec.scan_namespace.is_some() => Extent::ClusterScoped,
        (false, _) => {
            let needs = "needs a ClusterDiscoveryPolicy with a scanNamespace";
            return Err(halt("InvalidPolicy", format!("{kind_name} is cluster-scoped, and {needs}")));
        }
    };
    if let Some(refusal) =
        discovery.rights.refusal(client, &author, "list", &kind.resource, namespace).await?
    {
        return Err(halt("Forbidden", refusal));
    }

    let mut watch = |resource, extent, images_only| {
        let joined = discovery.sources.watch(discovery, Wanted { resource, extent, images_only }, key);
        watches.push(joined.clone());
        joined
    };
    let objects = watch(kind.resource, extent, spec.targets.target_type == TargetType::Image);
    let namespaces = (caches.uses_cluster_kinds)
        .then(|| watch(ApiResource::erase::<Namespace>(&()), Extent::ClusterScoped, false));
    match watches.iter().flat_map(|watched| watched.listed.reasons()).next() {
        None => Ok(Running { policy, author, objects, namespaces }),
        Some(reason) if reason.starts_with("listing") => Err(Stop::Listing),
        Some(reason) => Err(halt("CannotWatch", format!("the operator: {reason}"))),
    }
}

/// Keeps these watches running for the policy, and no others.
fn hold(discovery: &Discovery, key: &ObjectKey, watches: Vec<Arc<Watched>>) {
    let mut held = discovery.held.lock();
    let held = held.entry(key.clone()).or_default();
    for old in std::mem::replace(&mut held.watches, watches) {
        if !held.watches.iter().any(|kept| Arc::ptr_eq(kept, &old)) {
            old.leave(key);
        }
    }
}

fn decide(
    discovery: &Discovery,
    key: &ObjectKey,
    survey: Option<(&Survey, &Author)>,
    schedules: &[Arc<ScheduledScan>],
    with_requests: bool,
) -> Decision {
    let policy = key.to_string();
    let requests = if with_requests { discovery.requests_by_policy.get(&policy) } else { Vec::new() };
    let runs = |schedule: &ScheduledScan| coverage::runs_of(&discovery.shared.caches, schedule);
    let existing = Existing {
        policy: &policy,
        home: if key.namespace.is_empty() { &discovery.namespace } else { &key.namespace },
        schedules,
        requests: &requests,
        runs: &runs,
    };
    let missing = discovery.held.lock().get(key).map(|held| held.missing.clone()).unwrap_or_default();
    let context = survey.map(|(_, author)| author.context());
    let survey = survey.map(|(survey, _)| survey).zip(context.as_ref());
    discovery::decide(survey, &existing, &missing, Timestamp::now())
}

/// Work that is already handed out is left alone, so that it keeps its back-off.
fn hand_out(
    discovery: &Discovery,
    key: &ObjectKey,
    decision: Decision,
    tally: Tally,
    author: Option<&Author>,
    version: Option<&(String, Option<i64>)>,
) {
    let mut all = discovery.held.lock();
    if version.is_none() && decision.work.is_empty() {
        all.remove(key);
        return;
    }
    let held = all.entry(key.clone()).or_default();
    (held.missing, held.tally) = (decision.missing, tally);
    let mut earlier = std::mem::take(&mut held.errands);
    for ((namespace, name), work) in decision.work {
        let request = ObjectKey::new(namespace, name);
        let errand = Errand::new(work, author.cloned(), version.cloned());
        let errand = earlier.remove(&request).filter(|it| it.is_same_as(&errand)).unwrap_or_else(|| {
            let task = Task::Request { policy: key.clone(), request: request.clone() };
            discovery.shared.queue.add(task, Priority::Start);
            Arc::new(errand)
        });
        held.errands.insert(request, errand);
    }
}
