//! The operator: watches a cluster and carries out what `scanmill-plan` decides.
//!
//! [`run`] wires it together. Watches fill the `cache`, whose changes become keys in one queue. Workers
//! hand each key to one of the `controllers`. The `servers` answer the API server and scan pods.

mod api;
mod cache;
mod controllers;
mod error;
mod files;
mod metrics;
mod platform;
mod servers;
mod settings;
mod task;
mod token;

use std::sync::Arc;
use std::time::Duration;

use kube::Config;
use scanmill_plan::job::JobSettings;
use scanmill_runtime::events::Events;
use scanmill_runtime::lease::{Elector, Leadership};
use scanmill_runtime::predicate::Predicate;
use scanmill_runtime::queue::Queue;
use scanmill_runtime::readiness::Readiness;
use scanmill_runtime::shutdown::CancellationToken;
use scanmill_runtime::workers::{Next, Turn, Workers};
use scanmill_runtime::{ObjectKey, admin, client};

use self::cache::Caches;
use self::controllers::discovery::{Authors, Discovery};
use self::controllers::pool::Pools;
use self::controllers::room::Budgets;
use self::controllers::runners::Runners;
use self::controllers::scan::Scans;
use self::controllers::schedule::Schedules;
use self::controllers::series::Series;
use self::controllers::{Shared, exception};
pub use self::error::StartError;
use self::files::Files;
pub use self::servers::admission::await_webhook;
use self::servers::admission::{self, Reviewer};
use self::servers::grants;
pub use self::settings::Settings;
use self::task::Task;
pub use self::token::new_token;

/// secureCodeBox's operator takes the same Lease, so the two never run at once.
const LEASE: &str = "e341d981.securecodebox.io";
/// How long work may go on after SIGTERM. This fits the 30 s that a pod gets to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(20);
/// The same where a follower waits. Any work can be repeated, and until the Lease is free all Scans stand still.
const HANDOVER_LIMIT: Duration = Duration::from_millis(400);

/// Runs until `shutdown`, then finishes the work in hand and gives up the Lease.
pub async fn run(settings: Settings, shutdown: CancellationToken) -> Result<(), StartError> {
    let files = Arc::new(Files::new(&settings)?);
    let mut job_settings = settings.job_settings()?;
    let config = Config::infer().await?;
    let namespace = config.default_namespace.clone();
    let scope = settings.scope(&namespace)?;
    let replica = settings.replica();

    let lease = ObjectKey::new(namespace.as_str(), LEASE);
    let elector = Elector::new(client::direct(&config)?, &lease, replica, settings.lease_timing())?;
    let elector = settings.leader_elect.then_some(elector);
    let leadership = elector.as_ref().map_or_else(Leadership::always, Elector::leadership);
    let client = client::fenced(&config, settings.client_limits(), leadership.clone())?;

    let readiness = Readiness::default();
    let starting = readiness.pending("starting the watches");
    admin::serve(&settings.health_probe_bind_address, admin::health_routes(&readiness)).await?;
    admin::serve(&settings.metrics_bind_address, admin::metrics_routes()).await?;

    let unfenced = client::direct(&config)?;
    let Some(assigns_users) = shutdown.run_until_cancelled(platform::assigns_users(&unfenced)).await else {
        return Ok(());
    };
    job_settings.cluster_assigns_users = assigns_users;
    if let Some(role) = settings.open_role.clone() {
        tokio::spawn(platform::open_to_all(unfenced.clone(), namespace.clone(), role));
    }
    let authors =
        Arc::new(Authors::new(unfenced.clone(), &namespace, settings.webhook.webhook_name.as_deref()));
    let caches = Arc::new(Caches::new(&settings, scope));
    let events = Events::new(client.clone(), "scanmill.dev/operator", replica);
    let queue = Queue::default();
    let budgets = Arc::new(Budgets::new(settings.budget_sizes(), queue.clone())?);
    let shared = Shared { client, caches: caches.clone(), queue, events, files: files.clone(), budgets };
    metrics::follow(&caches);
    metrics::open::follow(caches.clone());
    caches.report_unreadable(&shared.events);
    let controllers =
        Controllers::start(&shared, &settings, job_settings, &namespace, authors.clone(), &leadership)?;
    let runners = controllers.runners.clone();

    grants::serve(&settings, unfenced.clone(), caches.clone(), files, runners, &readiness, shutdown.clone())
        .await?;
    let reviewer = Reviewer { client: unfenced, caches: caches.clone(), authors };
    let webhook = admission::serve(
        &settings.webhook,
        &namespace,
        reviewer,
        leadership.clone(),
        &readiness,
        shutdown.clone(),
    )
    .await?;
    let watching = async {
        caches.watch(&shared.client, &readiness).await;
        drop(starting);
        readiness.ready().await;
    };
    if shutdown.run_until_cancelled(watching).await.is_none() {
        return Ok(());
    }
    tracing::info!(namespace, "the caches are filled");

    // Only a replica that can act stands for election.
    let resign = CancellationToken::new();
    let election = elector.map(|elector| tokio::spawn(elector.run(resign.clone())));
    let (known, running) = (controllers.clone(), controllers.clone());
    let workers = Workers {
        queue: shared.queue.clone(),
        leadership: leadership.clone(),
        concurrency: settings.workers.into(),
        drain_limit: if settings.leader_elect { HANDOVER_LIMIT } else { DRAIN_LIMIT },
        exists: Predicate::new(move |task: &Task| known.knows(task, &caches)),
    };
    tokio::select! {
        () = workers.run(shutdown, move |task, turn| running.clone().run(task, turn)) => {}
        () = controllers.pools.forget_between_terms(&leadership) => {}
        () = controllers.runners.forget_between_terms() => {}
        () = controllers.discovery.forget_between_terms(&leadership) => {}
    }
    shared.events.flush(Duration::from_millis(200)).await;
    resign.cancel();
    for task in election.into_iter().chain(webhook) {
        task.await.ok();
    }
    Ok(())
}

struct Controllers {
    scans: Arc<Scans>,
    schedules: Schedules,
    pools: Arc<Pools>,
    runners: Arc<Runners>,
    series: Arc<Series>,
    discovery: Arc<Discovery>,
    shared: Shared,
}

impl Controllers {
    /// Call it before the caches fill. `namespace` is the operator's own.
    fn start(
        shared: &Shared,
        settings: &Settings,
        jobs: JobSettings,
        namespace: &str,
        authors: Arc<Authors>,
        leadership: &Leadership,
    ) -> Result<Arc<Self>, StartError> {
        let (pools, series) = (Pools::start(shared.clone()), Series::start(shared.clone(), settings));
        let runners = Runners::start(shared.clone(), leadership.clone(), settings.limits()?.start_patience);
        exception::subscribe(shared);
        Ok(Arc::new(Self {
            scans: Scans::start(
                shared.clone(),
                settings,
                jobs.clone(),
                namespace,
                pools.clone(),
                runners.clone(),
                series.clone(),
            )?,
            schedules: Schedules::start(shared.clone()),
            discovery: Discovery::start(shared.clone(), authors, namespace, settings.replica(), jobs),
            shared: shared.clone(),
            pools,
            runners,
            series,
        }))
    }

    async fn run(self: Arc<Self>, task: Task, turn: Turn) -> error::Result<Next> {
        match task {
            Task::Scan(key) => self.scans.reconcile(&key, &turn).await,
            Task::Schedule(key) => {
                turn.label("schedule");
                self.schedules.reconcile(&key).await
            }
            Task::Series(key) => {
                turn.label("series");
                self.series.reconcile(&key, &turn).await
            }
            Task::Exceptions(namespace) => {
                turn.label("exception");
                exception::reconcile(&self.shared, &namespace).await
            }
            Task::Policy(key) => {
                turn.label("discovery");
                self.discovery.reconcile_policy(&key).await
            }
            Task::Request { policy, request } => {
                turn.label("request");
                self.discovery.reconcile_request(&policy, &request).await
            }
            Task::Runners(key) => {
                turn.label("runners");
                self.runners.tend(&key).await
            }
            Task::Pools => {
                turn.label("pool");
                self.pools.recount().await;
                Ok(Next::Done)
            }
        }
    }

    /// Whether the task's object still exists.
    fn knows(&self, task: &Task, caches: &Caches) -> bool {
        match task {
            Task::Scan(key) => caches.scans.contains(key),
            Task::Schedule(key) => caches.schedules.contains(key),
            Task::Series(key) => caches.series.contains(key),
            Task::Pools | Task::Runners(_) | Task::Exceptions(_) => true,
            Task::Policy(key) => self.discovery.knows(key),
            // Its policy hands it out again.
            Task::Request { .. } => false,
        }
    }
}
