//! The operator: watches a cluster and carries out what `scanmill-plan` decides.
//!
//! [`run`] wires it together. Watches fill the caches, whose changes become keys in one queue. Workers
//! hand each key to its reconciler, which asks the plan what to do and does it.

mod accounts;
mod admission;
mod api;
mod cache;
mod children;
mod discovery;
mod error;
mod files;
mod hook_settings;
mod lanes;
mod metrics;
mod pools;
mod reconcile;
mod renewal;
mod schedule;
mod settings;
mod task;
mod threads;

use std::sync::Arc;
use std::time::Duration;

use kube::{Client, Config};
use scanmill_plan::job::JobSettings;
use scanmill_plan::lifecycle::Limits;
use scanmill_runtime::events::Events;
use scanmill_runtime::lease::{Elector, Leadership};
use scanmill_runtime::predicate::Predicate;
use scanmill_runtime::queue::Queue;
use scanmill_runtime::readiness::Readiness;
use scanmill_runtime::shutdown::CancellationToken;
use scanmill_runtime::workers::Workers;
use scanmill_runtime::{ObjectKey, admin, client};

use self::accounts::Accounts;
pub use self::admission::await_webhook;
pub use self::api::merge_patch;
use self::cache::Caches;
use self::children::Children;
use self::discovery::{Authors, Discovery};
pub use self::error::StartError;
use self::files::Files;
use self::lanes::Lanes;
use self::pools::Pools;
pub use self::renewal::new_token;
pub use self::settings::Settings;
use self::task::Task;
use self::threads::Threads;

/// secureCodeBox's operator takes the same Lease, so the two never run at once.
const LEASE: &str = "e341d981.securecodebox.io";
/// How long work may go on after SIGTERM. This fits the 30 s that a pod gets to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(20);
/// The same where a follower waits. Any work can be repeated, and until the Lease is free all Scans stand still.
const HANDOVER_LIMIT: Duration = Duration::from_millis(400);

/// What every reconciler shares.
struct Operator {
    client: Client,
    /// The operator's own namespace.
    namespace: String,
    caches: Caches,
    queue: Queue<Task>,
    events: Events,
    files: Files,
    accounts: Accounts,
    pools: Pools,
    children: Children,
    discovery: Discovery,
    lanes: Lanes,
    threads: Threads,
    job_settings: JobSettings,
    limits: Limits,
}

/// Runs until `shutdown`, then finishes the work in hand and gives up the Lease.
pub async fn run(settings: Settings, shutdown: CancellationToken) -> Result<(), StartError> {
    let files = Files::new(&settings)?;
    let job_settings = settings.job_settings()?;
    let config = Config::infer().await?;
    let namespace = config.default_namespace.clone();
    let scope = settings.scope(&namespace)?;
    let replica = settings.replica.as_deref().unwrap_or("scanmill");

    let lease = ObjectKey::new(namespace.as_str(), LEASE);
    let elector = Elector::new(client::direct(&config)?, &lease, replica, settings.lease_timing())?;
    let elector = settings.leader_elect.then_some(elector);
    let leadership = elector.as_ref().map_or_else(Leadership::always, Elector::leadership);
    let client = client::fenced(&config, settings.client_limits(), leadership.clone())?;

    let threads = Threads::start()?;
    let unfenced = client::direct(&config)?;
    let authors = Authors::new(unfenced.clone(), &namespace, settings.webhook.webhook_name.as_deref());
    let (caches, queue) = (Caches::new(&settings, scope), Queue::default());
    let operator = Arc::new(Operator {
        events: Events::new(client.clone(), "scanmill.dev/operator", replica),
        children: Children::follow(&caches.scans, queue.clone()),
        discovery: Discovery::new(&caches, authors, replica),
        limits: settings.limits(),
        lanes: Lanes::new(threads.count()),
        accounts: Accounts::default(),
        pools: Pools::default(),
        caches,
        queue,
        client,
        namespace,
        files,
        threads,
        job_settings,
    });

    let readiness = Readiness::default();
    let starting = readiness.pending("starting the watches");
    admin::serve(&settings.health_probe_bind_address, admin::health_routes(&readiness)).await?;
    admin::serve(&settings.metrics_bind_address, admin::metrics_routes()).await?;
    if settings.renewal_url.is_some() {
        admin::serve(&settings.renewal_bind_address, renewal::routes(operator.clone(), readiness.clone()))
            .await?;
    }
    let webhook = admission::serve(
        &settings.webhook,
        &operator,
        unfenced,
        leadership.clone(),
        &readiness,
        shutdown.clone(),
    )
    .await?;
    metrics::follow(&operator.caches);
    task::subscribe(&operator);
    let watching = async {
        operator.caches.watch(&operator.client, &readiness).await;
        drop(starting);
        readiness.ready().await;
    };
    if shutdown.run_until_cancelled(watching).await.is_none() {
        return Ok(());
    }
    tracing::info!(namespace = operator.namespace, "the caches are filled");

    // Only a replica that can act stands for election.
    let resign = CancellationToken::new();
    let election = elector.map(|elector| tokio::spawn(elector.run(resign.clone())));
    tokio::select! {
        () = work(&operator, &leadership, &settings, shutdown) => {}
        () = pools::forget_between_terms(&operator, &leadership) => {}
        () = discovery::forget_between_terms(&operator, &leadership) => {}
    }
    operator.events.flush(Duration::from_millis(200)).await;
    resign.cancel();
    for task in election.into_iter().chain(webhook) {
        task.await.ok();
    }
    Ok(())
}

async fn work(
    operator: &Arc<Operator>,
    leadership: &Leadership,
    settings: &Settings,
    shutdown: CancellationToken,
) {
    let (known, shared) = (operator.clone(), operator.clone());
    let workers = Workers {
        queue: operator.queue.clone(),
        leadership: leadership.clone(),
        concurrency: settings.workers.into(),
        drain_limit: if settings.leader_elect { HANDOVER_LIMIT } else { DRAIN_LIMIT },
        exists: Predicate::new(move |task: &Task| task.exists(&known)),
    };
    workers.run(shutdown, move |task, turn| task.run(shared.clone(), turn)).await;
}
