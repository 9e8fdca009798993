//! The scan, parse and hook reconcilers. They share a Scan's key, and one pass of its lifecycle.

mod accounts;
mod call_out;
mod effects;
mod findings;
mod hook;
mod hook_settings;
mod kin;
mod launch;
mod memory;
mod output;
mod parse;
mod series;
mod status;
mod stored;
mod unreadable;

use std::sync::Arc;

use dashmap::DashMap;
use jiff::Timestamp;
use kube::{Api, Resource};
use scanmill_api::{Scan, ScanState};
use scanmill_plan::home::Place;
use scanmill_plan::job::{File, JobSettings};
use scanmill_plan::lifecycle::{self, Action, Answer, Excess, Limits, Pass, World};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::events::EventType;
use scanmill_runtime::queue::Priority;
use scanmill_runtime::shutdown::CancellationToken;
use scanmill_runtime::workers::{Next, Turn};
use scanmill_transfer::Spool;
use tokio::sync::Semaphore;

use self::accounts::Accounts;
use self::kin::Relatives;
use self::memory::Memory;
use super::Shared;
use super::pool::Pools;
use super::room::Room;
use super::runners::Runners;
use super::series::Series;
use crate::api::stale_if_changed;
use crate::cache::{CachedScan, Extent, InForce, WireScan};
use crate::controllers::next::{next_at, settled};
use crate::error::{Error, Result, StartError};
use crate::settings::Settings;
use crate::task::{CrewKey, Task};

pub struct Scans {
    shared: Shared,
    /// The operator's own.
    namespace: String,
    pools: Arc<Pools>,
    runners: Arc<Runners>,
    accounts: Accounts,
    memory: Arc<Memory>,
    series: Arc<Series>,
    log_reads: Semaphore,
    /// For each Scan whose pass is under way, what ends its slow work.
    cancellations: DashMap<ObjectKey, CancellationToken>,
    job_settings: JobSettings,
    limits: Limits,
}

impl Scans {
    pub fn start(
        shared: Shared,
        settings: &Settings,
        job_settings: JobSettings,
        namespace: &str,
        pools: Arc<Pools>,
        runners: Arc<Runners>,
        series: Arc<Series>,
    ) -> Result<Arc<Self>, StartError> {
        let scans = Arc::new(Self {
            namespace: namespace.into(),
            accounts: Accounts::default(),
            memory: Memory::following(&shared.caches.scans),
            series,
            log_reads: Semaphore::new(output::LOG_READS_AT_ONCE),
            cancellations: DashMap::new(),
            job_settings,
            limits: settings.limits()?,
            shared,
            pools,
            runners,
        });
        scans.subscribe();
        Ok(scans)
    }

    fn subscribe(self: &Arc<Self>) {
        let Shared { caches, queue, .. } = &self.shared;
        let this = self.clone();
        caches.scans.subscribe(move |change| {
            let scan = change.new_value();
            if scan.is_none_or(|scan| scan.metadata.deletion_timestamp.is_some()) {
                this.cancellations.get(&change.key).inspect(|work| work.cancel());
            }
            if change.new.is_none() {
                this.forget(&change.key, change.latest_value());
            } else if !change.is_own_write() {
                let is_new = scan.is_some_and(|scan| scan.state() == ScanState::Init);
                let priority = if is_new { Priority::Start } else { Priority::Finish };
                this.shared.queue.add(Task::Scan(change.key.clone()), priority);
            }
        });
        kin::subscribe(caches, queue);
        let queue = queue.clone();
        caches.workloads.subscribe(&caches.scans, move |scan| queue.add(Task::Scan(scan), Priority::Finish));
    }

    /// For a Scan that is gone.
    fn forget(&self, key: &ObjectKey, last: Option<&Arc<CachedScan>>) {
        self.shared.budgets.forget(&Task::Scan(key.clone()));
        // One that is too large has had to give up its finalizer.
        if let Some(last) =
            last.filter(|it| matches!(&it.extent, Extent::Excessive(it) if **it == Excess::Size))
        {
            let (files, scan) = (self.shared.files.clone(), last.scan.clone());
            tokio::spawn(async move {
                if let Err(error) = files.delete(&Place::own(&scan)).await {
                    tracing::warn!(scan = scan.name(), %error, "cannot delete the files of a Scan that was too large");
                }
            });
        }
    }

    pub async fn reconcile(&self, key: &ObjectKey, turn: &Turn) -> Result<Next> {
        // In place before the Scan is read, so that no deletion goes unnoticed.
        let cancellation = Cancellation::new(&self.cancellations, key);
        let (caches, room) = (
            &self.shared.caches,
            self.shared.budgets.room_of(Task::Scan(key.clone()), turn, cancellation.token.clone()),
        );
        let result = match caches.scans.get_versioned(key) {
            Some((Ok(entry), version)) if caches.in_scope.matches(&entry.scan) => {
                self.drive(key, &entry, version, room).await
            }
            Some((Err(unreadable), _)) => unreadable::handle(self, &unreadable, room).await,
            _ => Ok(Next::Done),
        };
        match settled(result) {
            Err(Error::Storage(error)) => {
                if let Some(Ok(scan)) = caches.scans.get(key) {
                    self.tell_of_wait(&scan, "StorageFailed", &error);
                }
                Err(error.into())
            }
            result => result,
        }
    }

    /// Whoever waits for the Scan may not be able to read the operator's log.
    fn tell_of_wait(&self, scan: &Scan, reason: &str, error: &dyn std::error::Error) {
        let message = format!("The Scan waits, and will try again: {error}");
        self.shared.events.publish(scan.object_ref(&()), EventType::Warning, reason, &message);
    }

    async fn drive<'a>(
        &'a self,
        key: &'a ObjectKey,
        cached: &CachedScan,
        version: String,
        mut room: Room<'a>,
    ) -> Result<Next> {
        room.turn.label(match cached.state() {
            ScanState::ScanCompleted | ScanState::Parsing => "parse",
            ScanState::ParseCompleted | ScanState::HookProcessing => "hook",
            _ => "scan",
        });
        let mut scan = Scan::clone(cached);
        scan.metadata.resource_version = Some(version);
        // A follow-up's series goes by its spec.
        let is_unplaced =
            cached.owner("Scan").is_some() && scan.status.as_ref().is_some_and(|it| it.series.is_none());
        let is_idle = scan.spec.suspend
            || scan.metadata.deletion_timestamp.is_some()
            || (scan.state() == ScanState::Done && !is_unplaced);
        let pass = match &cached.extent {
            Extent::Excessive(excess) => Pass::of_excessive(scan, Excess::clone(excess)),
            Extent::Abridged { bytes } if !is_idle => {
                room.large_spec(*bytes).await?;
                Pass::new(Box::pin(self.with_whole_spec(key, scan)).await?)
            }
            Extent::Abridged { .. } | Extent::Whole => Pass::new(scan),
        };
        let is_applied = cached.is_applied;
        Reconcile { scans: self, key, pass, is_applied, room, findings: None, digests: Vec::new() }
            .drive()
            .await
    }

    async fn with_whole_spec(&self, key: &ObjectKey, abridged: Scan) -> Result<Scan> {
        let scans = Api::<WireScan<true>>::namespaced(self.shared.client.clone(), &key.namespace);
        let Scan { metadata, spec, .. } = stale_if_changed(scans.get(&key.name).await)?.scan;
        let is_same =
            (&metadata.uid, metadata.generation) == (&abridged.metadata.uid, abridged.metadata.generation);
        is_same.then_some(Scan { spec, ..abridged }).ok_or(Error::Stale)
    }
}

/// A pass's entry among the cancellations, for as long as it lasts.
struct Cancellation<'a> {
    all: &'a DashMap<ObjectKey, CancellationToken>,
    key: &'a ObjectKey,
    token: CancellationToken,
}

impl<'a> Cancellation<'a> {
    fn new(all: &'a DashMap<ObjectKey, CancellationToken>, key: &'a ObjectKey) -> Self {
        let token = CancellationToken::new();
        all.insert(key.clone(), token.clone());
        Self { all, key, token }
    }
}

impl Drop for Cancellation<'_> {
    /// A pass that is dropped, as when the Lease is lost, leaves no work running.
    fn drop(&mut self) {
        self.token.cancel();
        self.all.remove(self.key);
    }
}

/// One pass over one Scan.
struct Reconcile<'a> {
    scans: &'a Scans,
    key: &'a ObjectKey,
    pass: Pass,
    is_applied: bool,
    /// The findings at hand. They come before the room that they take, and so go first.
    findings: Option<Spool>,
    room: Room<'a>,
    /// Of the stored files that this pass has read or written whole.
    digests: Vec<(File, String)>,
}

impl Reconcile<'_> {
    async fn drive(mut self) -> Result<Next> {
        let (scans, key) = (self.scans, self.key);
        let caches = &scans.shared.caches;
        let workloads = caches.workloads.of(key, self.scan().uid_str());
        let (catalog, kin) = (caches.definitions.seen_from(&key.namespace), Relatives { caches, key });
        let in_force = caches.policies_in(&key.namespace);
        let policies = in_force.as_ref().map(InForce::policies);
        if self.scan().open_attempt().is_some() {
            scans.runners.brief().await;
        }
        let crew = CrewKey::of(self.scan());
        loop {
            let (now, seat) = (Timestamp::now(), scans.pools.seat_of(key));
            let runner =
                self.scan().open_attempt().map(|it| ObjectKey::new(key.namespace.clone(), &*it.job_name));
            let runner = runner.and_then(|job| caches.workloads.runner(&job));
            let next = self.pass.next(&World {
                now,
                workloads: &workloads,
                catalog: &catalog,
                kin: &kin,
                seat,
                berth: scans.runners.berth_of(&crew, self.pass.scan()),
                runner: runner.as_ref().map(|sighting| &sighting.workload),
                policies: policies.as_ref(),
                limits: &scans.limits,
            });
            match next {
                lifecycle::Next::Act(action) => {
                    // Boxed, so that the many passes with nothing to do stay small.
                    let answer = Box::pin(self.perform(action)).await?;
                    self.pass.observe(answer);
                }
                lifecycle::Next::Rest(until) => {
                    let until = until.into_iter().chain(self.renew_links(now).await?).min();
                    return Ok(next_at(until, now));
                }
                lifecycle::Next::Outdated => return Err(Error::Stale),
            }
        }
    }

    async fn perform(&mut self, action: Action) -> Result<Answer> {
        match action {
            Action::Do(ask) => self.carry_out(&ask).await.map(|()| ask.answer(())),
            Action::Reserve(ask) => {
                self.scans.pools.reserve(self.key, self.scan()).await.map(|it| ask.answer(it))
            }
            Action::Board(ask) => self.board(&ask).await.map(|it| ask.answer(it)),
            Action::Mark(ask) => self.mark(&ask).await.map(|it| ask.answer(it)),
            Action::Reclaim(ask) => self.reclaim(&ask).await.map(|it| ask.answer(it)),
            Action::Launch(ask) => self.launch(&ask).await.map(|it| ask.answer(it)),
            Action::Confirm(ask) => self.exists(&ask).await.map(|it| ask.answer(it)),
            Action::Verify(ask) => self.stored_version().await.map(|it| ask.answer(it)),
            Action::Save(ask) => self.save(&ask).await.map(|it| ask.answer(it)),
            Action::Inspect(ask) => self.inspect(*ask).await.map(|it| ask.answer(it)),
            Action::Digest(ask) => self.digest(*ask).await.map(|it| ask.answer(it)),
            Action::Recall(ask) => self.recall(&ask).await.map(|it| ask.answer(it)),
            Action::Store(ask) => self.store(&ask).await.map(|it| ask.answer(it)),
            Action::Parse(ask) => self.parse(&ask).await.map(|it| ask.answer(it)),
            Action::Count(ask) => self.count().await.map(|it| ask.answer(it)),
            Action::Transform(ask) => self.transform(&ask).await.map(|it| ask.answer(it)),
            Action::Cascade(ask) => self.cascade(&ask).await.map(|it| ask.answer(it)),
            Action::Enter(ask) => self.enter(&ask).await.map(|it| ask.answer(it)),
            Action::CallOut(ask) => self.call_out(&ask).await.map(|it| ask.answer(it)),
        }
    }

    fn scan(&self) -> &Scan {
        self.pass.scan()
    }

    /// A pass asks for nothing about the files of a Scan that has none.
    fn place(&self) -> Result<Place<'_>> {
        self.pass.place().ok_or(Error::Stale)
    }

    fn client(&self) -> &kube::Client {
        &self.scans.shared.client
    }

    fn api(&self) -> Api<WireScan> {
        Api::namespaced(self.client().clone(), &self.key.namespace)
    }
}
