//! The Scans that wait for a runner: higher priority first, then older, then by name.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};
use scanmill_api::Scan;
use scanmill_protocol::Ticket;

use crate::job::Badge;

/// To spare a new pod, a Scan may pass one of its own priority that is at most this much older.
const HEAD_START: SignedDuration = SignedDuration::from_mins(1);
/// A line is slow if fewer than [`BRISK`] Scans leave it in this time.
const ROUND: SignedDuration = SignedDuration::from_secs(5);
const BRISK: usize = 25;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    priority: Reverse<i32>,
    created: Timestamp,
    scan: String,
}

#[derive(Debug)]
struct Waiter {
    rank: Rank,
    ticket: Ticket,
    shape: String,
}

#[derive(Debug, Default)]
pub(super) struct Line {
    /// By the Scan's name.
    waiters: HashMap<String, Waiter>,
    order: BTreeSet<Rank>,
    by_shape: HashMap<String, (Badge, BTreeSet<Rank>)>,
    /// When the present round began, and how many have left since.
    round: Option<(Timestamp, usize)>,
    pub is_slow: bool,
}

impl Line {
    pub fn len(&self) -> usize {
        self.waiters.len()
    }

    pub fn has(&self, scan: &str) -> bool {
        self.waiters.contains_key(scan)
    }

    pub fn wants(&self, shape: &str) -> bool {
        self.by_shape.contains_key(shape)
    }

    pub fn scans(&self) -> impl Iterator<Item = String> {
        self.order.iter().map(|rank| rank.scan.clone())
    }

    /// Joining again takes in a changed priority or shape.
    pub fn join(&mut self, scan: &Scan, ticket: Ticket, badge: &Badge) {
        self.leave(scan.name());
        let rank = Rank {
            priority: Reverse(scan.spec.priority.unwrap_or_default()),
            created: scan.metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0),
            scan: ticket.scan.clone(),
        };
        self.order.insert(rank.clone());
        let alike =
            self.by_shape.entry(badge.shape.clone()).or_insert_with(|| (badge.clone(), BTreeSet::new()));
        alike.1.insert(rank.clone());
        self.waiters.insert(ticket.scan.clone(), Waiter { rank, ticket, shape: badge.shape.clone() });
    }

    pub fn leave(&mut self, scan: &str) -> Option<Ticket> {
        let Waiter { rank, ticket, shape } = self.waiters.remove(scan)?;
        self.order.remove(&rank);
        if self.by_shape.get_mut(&shape).is_some_and(|(_, alike)| alike.remove(&rank) && alike.is_empty()) {
            self.by_shape.remove(&shape);
        }
        Some(ticket)
    }

    /// The badge of the runners that the first Scan needs, but for the shapes that are to be passed over.
    pub fn head(&self, is_passed_over: impl Fn(&str) -> bool) -> Option<&Badge> {
        let mut shape = &self.waiters.get(&self.order.first()?.scan)?.shape;
        if is_passed_over(shape) {
            let others = self.by_shape.iter().filter(|(shape, _)| !is_passed_over(shape));
            shape = others.min_by_key(|(_, (_, ranks))| ranks.first())?.0;
        }
        Some(&self.by_shape.get(shape)?.0)
    }

    /// Whether the first Scan of this shape may go next.
    pub fn lets_pass(&self, shape: &str) -> bool {
        let ranks = self.order.first().zip(self.first_of(shape));
        ranks.is_some_and(|(head, next)| {
            next.priority == head.priority && next.created.duration_since(head.created) <= HEAD_START
        })
    }

    /// Takes out the first Scan of this shape.
    pub fn take(&mut self, shape: &str) -> Option<Ticket> {
        let scan = self.first_of(shape)?.scan.clone();
        self.round.iter_mut().for_each(|(_, left)| *left += 1);
        self.leave(&scan)
    }

    fn first_of(&self, shape: &str) -> Option<&Rank> {
        self.by_shape.get(shape)?.1.first()
    }

    /// Says whether the line has become slow just now.
    pub fn take_pace(&mut self, now: Timestamp) -> bool {
        let was_slow = self.is_slow;
        match self.round {
            _ if self.waiters.is_empty() => (self.round, self.is_slow) = (None, false),
            Some((began, _)) if now.duration_since(began) < ROUND => {}
            over => (self.round, self.is_slow) = (Some((now, 0)), over.is_some_and(|(_, left)| left < BRISK)),
        }
        self.is_slow && !was_slow
    }
}
