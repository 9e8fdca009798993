//! The budgets that slow work draws on, and what one pass holds of them.
//!
//! A pass that cannot have what it needs is parked: it ends, and its key is woken with that room kept for it.
//! Needs have an order. A pass that already holds an earlier one waits in place for a later one, which
//! keeps its turn at the first and cannot form a circle.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use dashmap::DashMap;
use scanmill_plan::cascade::MAX_CHILDREN_BYTES;
use scanmill_runtime::budget::{Budget, Parking, Permit};
use scanmill_runtime::queue::{Key, Queue};
use scanmill_runtime::shutdown::CancellationToken;
use scanmill_runtime::threads::{Thread, Threads};
use scanmill_runtime::workers::Turn;

use crate::error::{Error, Result};
use crate::settings::BudgetSizes;
use crate::task::Task;

/// Call-outs under way to one receiver. One namespace gets two thirds of them.
const PLACES_AT_A_RECEIVER: u64 = 48;
/// When the cores are full, reconciles, admission and small files come first.
const NICENESS: i32 = 10;
/// A pass with this little spool has a report of up to 60 KiB, or findings of up to 768 KiB.
const SMALL_SPOOL_BYTES: u64 = 4 << 20;
const DELETIONS: u64 = 48;
/// The pass, the Job that it builds, and a hook's own copy.
const COPIES_OF_A_SPEC: u64 = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// By the name of its hook.
    Receiver(Arc<str>),
    LargeSpec,
    Spool,
    Transfer,
    Deletion,
}

/// The last permit is the one whose amount varies.
pub type Permits = Vec<Permit>;

pub struct Budgets {
    receivers: DashMap<Arc<str>, Budget>,
    /// These two are shared between receivers, as the others are between namespaces.
    call_outs: Budget,
    call_out_spool: Budget,
    large_specs: Budget,
    spool: Budget,
    transfers: Budget,
    deletions: Budget,
    children: Budget,
    records: Budget,
    threads: Threads,
    /// So that a step of a millisecond does not wait behind steps of seconds.
    small_threads: Threads,
    parking: Parking<Task, Need, Permits>,
}

impl Budgets {
    pub fn new(sizes: BudgetSizes, queue: Queue<Task>) -> io::Result<Self> {
        Ok(Self {
            receivers: DashMap::new(),
            call_outs: Budget::new("call_outs", sizes.call_outs),
            call_out_spool: Budget::new("call_out_spool_bytes", sizes.spool / 2),
            large_specs: Budget::new("large_spec_bytes", sizes.large_specs),
            spool: Budget::new("spool_bytes", sizes.spool),
            transfers: Budget::new("transfers", sizes.transfers),
            deletions: Budget::new("deletions", DELETIONS),
            children: Budget::new("follow_up_bytes", sizes.follow_ups),
            records: Budget::new("record_bytes", sizes.spool / 2),
            threads: Threads::start("threads", sizes.threads, NICENESS)?,
            small_threads: Threads::start("small_threads", sizes.threads, 0)?,
            parking: Parking::new(queue),
        })
    }

    /// Starts with whatever was kept for the task while it was parked.
    pub fn room_of<'a>(&'a self, task: Task, turn: &'a Turn, cancelled: CancellationToken) -> Room<'a> {
        let held = self.parking.collect(&task).into_iter().collect();
        Room { budgets: self, turn, tenant: task.namespace().clone(), task, held, cancelled }
    }

    pub fn forget(&self, task: &Task) {
        self.parking.forget(task);
    }
}

pub struct Room<'a> {
    budgets: &'a Budgets,
    pub turn: &'a Turn,
    tenant: Arc<str>,
    task: Task,
    held: BTreeMap<Need, Permits>,
    /// Cancelled when the Scan is deleted.
    pub cancelled: CancellationToken,
}

impl Room<'_> {
    pub async fn large_spec(&mut self, bytes: u64) -> Result {
        // The size follows from the spec, so room that was kept is right even if it is the whole budget.
        let amount = if self.held.contains_key(&Need::LargeSpec) { 0 } else { bytes * COPIES_OF_A_SPEC };
        self.take(Need::LargeSpec, &self.budgets.large_specs, amount).await
    }

    /// For any request to storage about the Scan's files.
    pub async fn transfer(&mut self) -> Result {
        self.take(Need::Transfer, &self.budgets.transfers, 1).await
    }

    pub async fn deletion(&mut self) -> Result {
        self.take(Need::Deletion, &self.budgets.deletions, 1).await
    }

    /// For all the files that the pass holds at once. Ask before it holds any.
    pub async fn spool(&mut self, bytes: u64) -> Result {
        self.take(Need::Spool, &self.budgets.spool, bytes).await
    }

    pub fn spool_bytes(&self) -> u64 {
        self.amount(&Need::Spool).unwrap_or_default()
    }

    pub fn shrink_spool(&mut self, bytes: u64) {
        self.held.get_mut(&Need::Spool).into_iter().flatten().for_each(|permit| permit.shrink_to(bytes));
    }

    /// For a pass that has nothing left to do but wait for its receivers.
    pub fn keep_only_receivers(&mut self) {
        self.held.retain(|need, _| *need < Need::Spool);
        self.budgets.parking.give_up(&self.task, |_| true);
    }

    /// Takes a place at the hook's receiver, with spool for a message of `bytes`. If there is none, the key
    /// gets in line for one, and the pass goes on.
    pub fn receiver(&mut self, hook: &str, bytes: u64) -> bool {
        let name = Arc::<str>::from(hook);
        let need = Need::Receiver(name.clone());
        if self.amount(&need).is_some_and(|held| held >= bytes) {
            return true;
        }
        self.held.remove(&need);
        let Budgets { receivers, call_outs, call_out_spool, parking, .. } = self.budgets;
        let places =
            receivers.entry(name.clone()).or_insert_with(|| Budget::new("receivers", PLACES_AT_A_RECEIVER));
        let place = places.clone().take(self.tenant.clone(), 1);
        drop(places);
        let (call, spool) =
            (call_outs.clone().take(name.clone(), 1), call_out_spool.clone().take(name, bytes));
        let permits =
            parking.take_or_park(&self.task, &need, async { vec![place.await, call.await, spool.await] });
        permits.map(|permits| self.held.insert(need, permits)).is_some()
    }

    /// Hands over the place at a receiver, so that it can be given back when that call ends.
    pub fn hand_over(&mut self, hook: &str) -> Permits {
        self.held.remove(&Need::Receiver(hook.into())).unwrap_or_default()
    }

    /// Memory for the most follow-up Scans that a cascade can find. Only a thread comes after it.
    pub async fn children(&self) -> Result<Permit> {
        self.wait_for(self.budgets.children.clone().take(self.tenant.clone(), MAX_CHILDREN_BYTES as u64))
            .await
    }

    /// Spool for the records of a series. Only a thread comes after it.
    pub async fn records(&self, bytes: u64) -> Result<Permit> {
        self.wait_for(self.budgets.records.clone().take(self.tenant.clone(), bytes)).await
    }

    /// The last of all needs, so it is always waited for in place.
    pub async fn thread(&self) -> Result<Thread> {
        self.thread_for(self.spool_bytes()).await
    }

    /// The same for work on `bytes` that are not in the spool.
    pub async fn thread_for(&self, bytes: u64) -> Result<Thread> {
        let Budgets { threads, small_threads, .. } = self.budgets;
        let threads = if bytes <= SMALL_SPOOL_BYTES { small_threads } else { threads };
        self.wait_for(threads.take(self.tenant.clone())).await
    }

    /// Waits without a worker, unless the Scan is deleted first.
    pub async fn wait_for<T>(&self, slow: impl Future<Output = T>) -> Result<T> {
        self.turn.step_aside();
        self.cancelled.run_until_cancelled(slow).await.ok_or(Error::Stale)
    }

    fn amount(&self, need: &Need) -> Option<u64> {
        self.held.get(need)?.last().map(Permit::amount)
    }

    async fn take(&mut self, need: Need, budget: &Budget, amount: u64) -> Result {
        // Whatever follows may be slow, and another key can use the worker.
        self.turn.step_aside();
        if self.amount(&need).is_some_and(|held| held >= amount) {
            return Ok(());
        }
        self.held.remove(&need);
        let permit = budget.clone().take(self.tenant.clone(), amount);
        let permits = if self.held.range(..&need).next().is_some() {
            drop(self.held.split_off(&need));
            self.budgets.parking.give_up(&self.task, |parked| *parked >= need);
            vec![self.wait_for(permit).await?]
        } else {
            let taken = self.budgets.parking.take_or_park(&self.task, &need, async { vec![permit.await] });
            taken.ok_or(Error::Parked)?
        };
        self.held.insert(need, permits);
        Ok(())
    }
}
