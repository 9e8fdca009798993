//! Keeps the leader's [`Crew`]s in step with the cluster, and joins Scans' passes with agents' calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dashmap::DashMap;
use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::batch::v1::Job;
use kube::api::DeleteParams;
use scanmill_api::Scan;
use scanmill_plan::catalog::Catalog;
use scanmill_plan::home::Origin;
use scanmill_plan::job::Badge;
use scanmill_plan::runner::{self, Berth, Census, Crew, Place, Terms};
use scanmill_protocol::{Call, LONGEST_HOLD, Order, Output, Ticket};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::lease::Leadership;
use scanmill_runtime::queue::Priority;
use scanmill_runtime::workers::Next;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::Shared;
use crate::error::{Error, Result};
use crate::task::{CrewKey, Task};
use crate::{api, metrics};

/// How often a crew's clocks are looked at.
const TICK: Duration = Duration::from_secs(1);
/// How long a runner may go without a call, unless `--start-patience` is shorter.
const SILENCE: SignedDuration = SignedDuration::from_mins(2);

pub struct Runners {
    shared: Shared,
    leadership: Leadership,
    silence: SignedDuration,
    crews: DashMap<CrewKey, Entry>,
    /// The crews have taken over what earlier leaders handed out.
    is_briefed: AtomicBool,
    briefing: tokio::sync::Mutex<()>,
}

struct Entry {
    crew: Crew,
    /// As the metrics have it.
    census: Census,
    /// The call that each runner is waiting in. Dropping one has it look again.
    calls: HashMap<String, oneshot::Sender<()>>,
}

/// Why a call gets no order.
pub enum Unanswered {
    NotLeading,
    Dismissed,
}

impl Runners {
    pub fn start(shared: Shared, leadership: Leadership, start_patience: SignedDuration) -> Arc<Self> {
        let (crews, is_briefed, briefing) = Default::default();
        let silence = SILENCE.min(start_patience);
        let runners = Arc::new(Self { shared, leadership, silence, crews, is_briefed, briefing });
        let (caches, this) = (&runners.shared.caches, runners.clone());
        caches.workloads.subscribe_to_runners(move |key, runner| {
            this.shared.queue.add(Task::Runners(key.clone()), Priority::Finish);
            this.if_known(key, |entry| entry.crew.wake_guests(runner));
        });
        let this = runners.clone();
        caches.scans.subscribe(move |change| {
            if let (Some(gone), None) = (change.old_value(), change.new_value()) {
                this.leave(gone);
            }
        });
        runners
    }

    /// Another leader may hand out Scans before this one leads again.
    pub async fn forget_between_terms(&self) {
        loop {
            self.leadership.gained().await;
            for key in self.shared.caches.workloads.crews() {
                self.shared.queue.add(Task::Runners(key), Priority::Finish);
            }
            self.leadership.lost().await;
            let _no_briefing = self.briefing.lock().await;
            self.is_briefed.store(false, Ordering::SeqCst);
            self.crews.retain(|key, entry| {
                metrics::runner_census(&key.scan_type, entry.census, Census::default());
                self.shared.queue.add(Task::Runners(key.clone()), Priority::Finish);
                false
            });
        }
    }

    /// Comes before anything is read from a crew: one that lacks a Scan says that its command is not running.
    pub async fn brief(&self) {
        if self.is_briefed.load(Ordering::SeqCst) {
            return;
        }
        let _only_one = self.briefing.lock().await;
        if self.is_briefed.load(Ordering::SeqCst) {
            return;
        }
        self.shared.caches.catch_up_on_scans().await;
        self.crews.clear();
        for scan in self.shared.caches.scans.list().into_iter().filter_map(|(_, scan)| scan.ok()) {
            if let Some(open) = scan.open_attempt().filter(|_| Origin::of(&scan) == Origin::Own) {
                let ticket = runner::ticket(&scan, open.attempt);
                self.with(&CrewKey::of(&scan), |entry| {
                    entry.crew.inherit(&open.job_name, ticket, Timestamp::now());
                });
            }
        }
        self.is_briefed.store(true, Ordering::SeqCst);
    }

    pub async fn board(&self, scan: &Scan, ticket: Ticket, badge: &Badge) -> Result<Place> {
        self.brief().await;
        let (key, name) = (CrewKey::of(scan), ObjectKey::of(scan));
        let place = self.with(&key, |Entry { crew, .. }| {
            if crew.terms().edition != badge.edition || crew.terms().max == 0 {
                crew.revise(self.terms(&key));
            }
            // Nothing would take a Scan that is gone out of the line.
            let exists =
                matches!(self.shared.caches.scans.get(&name), Some(Ok(it)) if it.uid_str() == ticket.uid);
            (exists && crew.terms().edition == badge.edition)
                .then(|| crew.board(scan, ticket, badge, Timestamp::now()))
        });
        place.ok_or(Error::Stale)
    }

    pub fn offer(&self, scan: &Scan, runner: &str, task: scanmill_protocol::Task) {
        self.if_known(&CrewKey::of(scan), |entry| {
            entry.crew.offer(runner, task, Timestamp::now());
            entry.calls.remove(runner);
        });
    }

    pub fn leave(&self, scan: &Scan) {
        self.if_known(&CrewKey::of(scan), |entry| entry.crew.leave(scan.name(), Timestamp::now()));
    }

    pub fn berth_of(&self, key: &CrewKey, scan: &Scan) -> Berth {
        self.crews.get(key).map(|entry| entry.crew.berth(scan)).unwrap_or_default()
    }

    /// The attempt that a runner has in hand, and what it has printed from `offset` on.
    pub fn output_of(&self, scan: &Scan, offset: u64) -> Option<(u32, Output)> {
        let entry = self.crews.get(&CrewKey::of(scan))?;
        entry.crew.output(scan).map(|(attempt, output)| (attempt, output.since(offset)))
    }

    pub fn is_leading(&self) -> bool {
        self.leadership.is_leader()
    }

    /// Answers the call of the pod with this UID. An idle runner waits here for its next task.
    pub async fn answer(
        &self,
        key: &CrewKey,
        job: &ObjectKey,
        pod: &str,
        call: Call,
    ) -> Result<Order, Unanswered> {
        let deadline = Instant::now() + LONGEST_HOLD.min((self.silence / 4).unsigned_abs());
        let number = call.number;
        let answer = async {
            self.brief().await;
            let is_welcome = self.with(key, |entry| {
                let sighting = self.shared.caches.workloads.runner(job).filter(|it| it.workload.is_running());
                sighting.is_some_and(|sighting| entry.crew.hear(&sighting, pod, call, Timestamp::now()))
            });
            if !is_welcome {
                return Err(Unanswered::Dismissed);
            }
            loop {
                let (sender, woken) = oneshot::channel();
                let order = self.with(key, |entry| {
                    // A later call of the same runner has taken this one's place.
                    if !entry.crew.is_latest(&job.name, number) {
                        return Some(Order::CarryOn { heard: 0 });
                    }
                    entry.calls.insert(job.name.to_string(), sender);
                    entry.crew.order(&job.name, Instant::now() >= deadline)
                });
                match order {
                    Some(order) => return Ok(order),
                    None => _ = timeout_at(deadline, woken).await,
                }
            }
        };
        tokio::select! {
            answer = self.leadership.guard(answer) => answer.unwrap_or(Err(Unanswered::NotLeading)),
            () = self.leadership.lost() => Err(Unanswered::NotLeading),
        }
    }

    pub async fn tend(&self, key: &CrewKey) -> Result<Next> {
        self.brief().await;
        let retired = self.with(key, |Entry { crew, census, calls }| {
            crew.revise(self.terms(key));
            let retired =
                crew.tend(&self.shared.caches.workloads.runners(key), self.silence, Timestamp::now());
            calls.retain(|runner, call| !call.is_closed() && !retired.contains(runner));
            metrics::runner_census(&key.scan_type, std::mem::replace(census, crew.census()), *census);
            retired
        });
        let (client, params) = (&self.shared.client, DeleteParams::background());
        try_join_all(retired.iter().map(|job| api::delete::<Job>(client, &key.namespace, job, &params)))
            .await?;
        let is_over =
            self.crews.remove_if(key, |_, entry| entry.crew.is_empty() && entry.census == Census::default());
        Ok(if is_over.is_some() { Next::Done } else { Next::After(TICK) })
    }

    fn terms(&self, CrewKey { namespace, mode, scan_type }: &CrewKey) -> Terms {
        let entry = self.shared.caches.definitions.seen_from(namespace).scan_type(*mode, scan_type);
        entry.and_then(|entry| entry.spec.as_ref().ok().map(Terms::of)).unwrap_or_default()
    }

    fn with<T>(&self, key: &CrewKey, act: impl FnOnce(&mut Entry) -> T) -> T {
        let mut entry = self.crews.entry(key.clone()).or_insert_with(|| {
            self.shared.queue.add(Task::Runners(key.clone()), Priority::Finish);
            let mut crew = Crew::new(fastrand::u64(..).to_string());
            crew.revise(self.terms(key));
            crew.adopt(&self.shared.caches.workloads.runners(key), Timestamp::now());
            Entry { crew, census: Census::default(), calls: HashMap::new() }
        });
        self.act(key, &mut entry, act)
    }

    fn if_known(&self, key: &CrewKey, act: impl FnOnce(&mut Entry)) {
        if let Some(mut entry) = self.crews.get_mut(key) {
            self.act(key, &mut entry, act);
        }
    }

    /// A runner stands idle until the Scans that it wakes have had their pass, so those go first.
    fn act<T>(&self, key: &CrewKey, entry: &mut Entry, act: impl FnOnce(&mut Entry) -> T) -> T {
        let result = act(entry);
        for scan in entry.crew.take_news() {
            self.shared.queue.add(Task::Scan(ObjectKey::new(key.namespace.clone(), scan)), Priority::Finish);
        }
        result
    }
}
