//! Keeps a cache in step with the API server.

use std::{sync::LazyLock, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Client,
    core::ApiResource,
    runtime::watcher::{self, Event},
};
use prometheus::IntCounterVec;
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{Cache, Feed, Wire, wire::Decoded};
use crate::{
    Backoff,
    client::WATCH_SECONDS,
    metrics,
    predicate::Predicate,
    readiness::{Pending, Readiness},
    scope::Scope,
    with_causes,
};

/// Only one page is decoded at a time, which bounds the memory a relist takes. An object may have 1.5 MiB.
const PAGE_SIZE: u32 = 100;
const RETRY: Backoff = Backoff { first: Duration::from_millis(100), limit: Duration::from_secs(3) };
/// A watch that ran this long before failing starts its back-off anew.
const STEADY: Duration = Duration::from_secs(10);
/// After this many failures in a row, resuming is given up for a fresh list.
const RESUME_ATTEMPTS: u32 = 10;

static ERRORS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counters("scanmill_watch_errors_total", "Failed lists and watches.", &["kind"])
});

/// Which objects of a kind to cache.
pub struct Watch<W> {
    resource: ApiResource,
    scope: Scope,
    config: watcher::Config,
    filter: Option<Predicate<W>>,
}

/// Dropping it stops the watch.
#[must_use = "the watch stops when its handle is dropped"]
pub struct WatchHandle {
    _tasks: JoinSet<()>,
    relists: Vec<UnboundedSender<Pending>>,
}

impl WatchHandle {
    /// Lists afresh, and returns once the cache holds everything written before the call. A new
    /// leader that enforces a limit needs this: its watch may trail the old leader's last writes.
    pub async fn relist(&self) {
        let listed = Readiness::default();
        for watch in &self.relists {
            // Cannot fail: the tasks live as long as the handle.
            let _ = watch.send(listed.pending("listing again"));
        }
        listed.ready().await;
    }
}

impl<W: Wire> Watch<W> {
    /// Every object of kind `K`, which need not be the type it is decoded to.
    pub fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self::of_resource(ApiResource::erase::<K>(&()))
    }

    /// Every object of a kind known only at run time.
    pub fn of_resource(resource: ApiResource) -> Self {
        let config = watcher::Config::default().page_size(PAGE_SIZE).timeout(WATCH_SECONDS);
        Self { resource, scope: Scope::all(), config, filter: None }
    }

    /// Limits a namespaced kind to a scope. Named namespaces are watched one by one, which needs
    /// only a Role in each.
    pub fn within(self, scope: &Scope) -> Self {
        Self { scope: scope.clone(), ..self }
    }

    pub fn labels(self, selector: &str) -> Self {
        Self { config: self.config.labels(selector), ..self }
    }

    pub fn fields(self, selector: &str) -> Self {
        Self { config: self.config.fields(selector), ..self }
    }

    /// Caches only matching objects. One that stops matching is removed.
    pub fn filter(self, predicate: Predicate<W>) -> Self {
        Self { filter: Some(predicate), ..self }
    }

    /// Starts filling `cache`, which no other watch may fill. `readiness` waits for the first list.
    pub fn start<V>(self, client: &Client, cache: &Cache<V, W>, readiness: &Readiness) -> WatchHandle
    where
        V: PartialEq + Send + Sync + 'static,
    {
        let namespaces = match self.scope.namespaces() {
            Some(names) => names.iter().cloned().map(Some).collect(),
            None => vec![None],
        };
        let (mut tasks, mut relists) = (JoinSet::new(), Vec::new());
        for namespace in namespaces {
            let api = match &namespace {
                Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource),
                None => Api::all_with(client.clone(), &self.resource),
            };
            let target = Target { resource: self.resource.clone(), namespace: namespace.clone() };
            let mut feed = Feed::filtered(cache, &self.scope, self.filter.clone());
            feed.namespace = namespace;
            let first_list = readiness.pending(format!("listing {target}"));
            let (relist, requests) = unbounded_channel();
            relists.push(relist);
            tasks.spawn(follow(api, self.config.clone(), target, feed, first_list, requests));
        }
        WatchHandle { _tasks: tasks, relists }
    }
}

async fn follow<V: PartialEq + Send + Sync + 'static, W: Wire>(
    api: Api<Decoded<W>>,
    config: watcher::Config,
    target: Target,
    mut feed: Feed<V, W>,
    first_list: Pending,
    mut relists: UnboundedReceiver<Pending>,
) {
    let errors = ERRORS.with_label_values(&[&target.resource.kind]);
    let mut awaiting_list = vec![first_list];
    let (mut failures, mut last_failure) = (0u32, Instant::now());
    loop {
        let mut events = watcher::watcher(api.clone(), config.clone()).boxed();
        loop {
            let event = tokio::select! {
                Some(event) = events.next() => event,
                Some(waiter) = relists.recv() => {
                    awaiting_list.push(waiter);
                    break;
                }
            };
            let error = match event {
                Ok(event) => {
                    let listed = matches!(event, Event::InitDone);
                    feed.handle(unwrapped(event));
                    if listed {
                        awaiting_list.clear();
                    }
                    // A page of a list, or a burst of events, is ready all at once.
                    tokio::task::consume_budget().await;
                    continue;
                }
                Err(error) => error,
            };
            failures = if last_failure.elapsed() > STEADY { 1 } else { failures.saturating_add(1) };
            last_failure = Instant::now();
            errors.inc();
            let explanation = target.explain(&error);
            if failures.is_power_of_two() {
                tracing::warn!(failures, "{explanation}");
            }
            for waiter in &awaiting_list {
                waiter.explain(explanation.clone());
            }
            sleep(RETRY.delay(failures)).await;
            if status_code(&error) == Some(410) || failures.is_multiple_of(RESUME_ATTEMPTS) {
                break;
            }
        }
    }
}

fn unwrapped<W>(event: Event<Decoded<W>>) -> Event<Result<W, Box<super::Unreadable>>> {
    match event {
        Event::Init => Event::Init,
        Event::InitApply(decoded) => Event::InitApply(decoded.object),
        Event::InitDone => Event::InitDone,
        Event::Apply(decoded) => Event::Apply(decoded.object),
        Event::Delete(decoded) => Event::Delete(decoded.object),
    }
}

fn status_code(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status.code),
        _ => None,
    }
}

/// What one connection watches, for messages.
struct Target {
    resource: ApiResource,
    namespace: Option<String>,
}

impl Target {
    fn explain(&self, error: &watcher::Error) -> String {
        let role = if self.namespace.is_some() { "Role" } else { "ClusterRole" };
        let ApiResource { kind, api_version, .. } = &self.resource;
        match status_code(error) {
            Some(403) => {
                format!("not allowed to watch {self}: bind a {role} with list and watch to this account")
            }
            Some(404) => format!("the cluster does not serve {kind} in {api_version}: install its CRD"),
            Some(410) => format!("the watch on {self} expired, so it is listed again"),
            _ => format!("cannot watch {self}: {}", with_causes(error)),
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.resource.plural, self.resource.api_version)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in namespace {namespace}"))
    }
}
