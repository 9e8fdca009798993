//! One pool's slots and its line, by namespace. No change costs more than a few lookups.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use scanmill_api::ScanPoolSpec;

/// A Scan's namespace and name.
pub type ScanKey = (Arc<str>, Arc<str>);

/// Orders the Scans of one namespace: higher priority first, then older, then by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub priority: Reverse<i32>,
    pub created: Timestamp,
    pub key: ScanKey,
}

impl Rank {
    pub fn namespace(&self) -> &Arc<str> {
        &self.key.0
    }
}

/// Orders the namespaces that wait: fewer slots first, then the earlier ticket.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    running: usize,
    ticket: u64,
    pub namespace: Arc<str>,
}

/// A namespace draws a ticket when it starts to wait, takes a slot or frees one, and so goes behind its
/// equals. All pools draw from one roll, so that their turns can be compared.
#[derive(Debug, Default)]
pub(super) struct Tickets(u64);

impl Tickets {
    fn draw(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

#[derive(Debug)]
pub(super) struct Pool {
    pub name: String,
    pub spec: ScanPoolSpec,
    running: usize,
    waiting: usize,
    shares: HashMap<Arc<str>, Share>,
    turns: BTreeSet<Turn>,
}

/// What one namespace has in a pool.
#[derive(Debug, Default)]
struct Share {
    running: usize,
    ticket: u64,
    line: BTreeSet<Rank>,
}

impl Share {
    fn turn(&self, namespace: &Arc<str>) -> Option<Turn> {
        let Self { running, ticket, .. } = *self;
        (!self.line.is_empty()).then(|| Turn { running, ticket, namespace: namespace.clone() })
    }
}

impl Pool {
    pub fn new(name: String, spec: ScanPoolSpec) -> Self {
        Self { name, spec, running: 0, waiting: 0, shares: HashMap::new(), turns: BTreeSet::new() }
    }

    pub fn running(&self) -> usize {
        self.running
    }

    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// How many more slots the namespace could take.
    pub fn room_for(&self, namespace: &str) -> usize {
        let held = self.shares.get(namespace).map_or(0, |share| share.running);
        room(self.running, self.spec.max_running).min(room(held, self.spec.max_running_per_namespace))
    }

    /// The first holds the fewest, so if it has no room then none has.
    pub fn next_turn(&self) -> Option<&Turn> {
        self.turns.first().filter(|turn| self.room_for(&turn.namespace) > 0)
    }

    /// The namespace's best waiting Scan, if there is room for it.
    pub fn next_of(&self, namespace: &str) -> Option<&Rank> {
        self.shares.get(namespace)?.line.first().filter(|_| self.room_for(namespace) > 0)
    }

    pub fn join_line(&mut self, rank: Rank, tickets: &mut Tickets) {
        self.waiting += 1;
        self.change_share(&rank.namespace().clone(), |share| {
            if share.line.is_empty() {
                share.ticket = tickets.draw();
            }
            share.line.insert(rank);
        });
    }

    pub fn leave_line(&mut self, rank: &Rank) {
        self.waiting -= 1;
        self.change_share(rank.namespace(), |share| {
            share.line.remove(rank);
        });
    }

    pub fn rerank(&mut self, old: &Rank, new: Rank) {
        self.change_share(old.namespace(), |share| {
            share.line.remove(old);
            share.line.insert(new);
        });
    }

    pub fn take_slot(&mut self, namespace: &Arc<str>, tickets: &mut Tickets) {
        self.running += 1;
        self.change_share(namespace, |share| {
            share.running += 1;
            share.ticket = tickets.draw();
        });
    }

    pub fn free_slot(&mut self, namespace: &Arc<str>, tickets: &mut Tickets) {
        self.running -= 1;
        self.change_share(namespace, |share| {
            share.running -= 1;
            share.ticket = tickets.draw();
        });
    }

    /// Keeps the turns in step with the shares.
    fn change_share(&mut self, namespace: &Arc<str>, change: impl FnOnce(&mut Share)) {
        let share = self.shares.entry(namespace.clone()).or_default();
        if let Some(turn) = share.turn(namespace) {
            self.turns.remove(&turn);
        }
        change(share);
        self.turns.extend(share.turn(namespace));
        if share.running == 0 && share.line.is_empty() {
            self.shares.remove(namespace);
        }
    }
}

fn room(taken: usize, limit: Option<i32>) -> usize {
    limit.map_or(usize::MAX, |limit| usize::try_from(limit).unwrap_or_default()).saturating_sub(taken)
}
