//! Who holds the slots of the ScanPools, and who gets the next one.
//!
//! A Scan needs a slot in every pool that selects it, and takes them all at once or none. It waits in
//! the line of one pool that is full, so freeing a slot looks only at that pool's line.
//!
//! Tenants choose their own priorities, so a priority counts only within its namespace. Between
//! namespaces, a slot goes to the one that holds the fewest, and equals take turns.

mod demand;
mod slots;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::Timestamp;
use scanmill_api::{Scan, ScanPoolSpec, StringMap};

pub use self::demand::{Demand, demand};
pub use self::slots::ScanKey;
use self::slots::{Pool, Rank, Tickets};
use crate::catalog::selects;
use crate::finalizer::has_finalizer;

#[derive(Debug, Default)]
pub struct Ledger {
    pools: Vec<Pool>,
    claims: HashMap<ScanKey, Claim>,
    tickets: Tickets,
}

#[derive(Debug)]
struct Claim {
    rank: Rank,
    pools: Vec<usize>,
    /// The pool in whose line it waits. `None` once it holds its slots.
    line: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage<'a> {
    pub pool: &'a str,
    pub running: usize,
    pub waiting: usize,
    pub limit: Option<i32>,
}

/// Says why a pool's selectors cannot be used.
pub fn check(pool: &ScanPoolSpec) -> Result<(), String> {
    let selectors = [("scanSelector", &pool.scan_selector), ("namespaceSelector", &pool.namespace_selector)];
    selectors.into_iter().try_for_each(|(field, selector)| {
        selects(selector.as_ref(), &StringMap::new())
            .map(drop)
            .map_err(|cause| format!("spec.{field}: {cause}"))
    })
}

/// What became of the waiting Scans when slots were freed.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Moves {
    pub seated: Vec<ScanKey>,
    /// These now wait for another pool.
    pub redirected: Vec<ScanKey>,
}

impl Ledger {
    pub fn new(pools: impl IntoIterator<Item = (String, ScanPoolSpec)>) -> Self {
        let mut pools: Vec<_> = pools.into_iter().map(|(name, spec)| Pool::new(name, spec)).collect();
        pools.sort_by(|a, b| a.name.cmp(&b.name));
        Self { pools, ..Self::default() }
    }

    /// Records a Scan that already runs, whatever the limits say.
    pub fn occupy(&mut self, key: &ScanKey, scan: &Scan, namespace_labels: &StringMap) {
        if self.holds(key) {
            return;
        }
        self.withdraw(key);
        let claim = self.claim(key, scan, namespace_labels);
        self.seat(claim);
    }

    /// Gives a Scan its slots, or puts it in line and says which pool holds it. Asking again is safe,
    /// and takes in a changed priority or labels.
    pub fn request(
        &mut self,
        key: &ScanKey,
        scan: &Scan,
        namespace_labels: &StringMap,
    ) -> Result<(), String> {
        if self.holds(key) {
            return Ok(());
        }
        let claim = self.claim(key, scan, namespace_labels);
        match self.claims.get_mut(key) {
            // Leaving the line to join it again could cost the namespace its turn.
            Some(Claim { rank, pools, line: Some(full) }) if claim.pools.contains(full) => {
                self.pools[*full].rerank(rank, claim.rank.clone());
                (*rank, *pools) = (claim.rank, claim.pools);
            }
            _ => {
                self.withdraw(key);
                self.place(claim);
            }
        }
        self.holdup(key).map_or(Ok(()), Err)
    }

    /// [`Self::request`] for many, as if all had been waiting. First come Scans with our finalizer, which is
    /// written just before the Job: an earlier leader may have made one that is not known yet.
    pub fn request_all<'a>(&mut self, scans: impl IntoIterator<Item = (ScanKey, &'a Scan, &'a StringMap)>) {
        let (begun, others): (Vec<_>, _) =
            scans.into_iter().partition(|(_, scan, _)| has_finalizer(&scan.metadata));
        let every_pool: Vec<_> = (0..self.pools.len()).collect();
        for scans in [begun, others] {
            let mut claims: Vec<_> =
                scans.iter().map(|(key, scan, labels)| self.claim(key, scan, labels)).collect();
            // The namespace with the oldest Scan gets the first turn.
            claims.sort_by(|a, b| (a.rank.created, &a.rank.key).cmp(&(b.rank.created, &b.rank.key)));
            for claim in claims {
                match self.tightest_pool(&claim) {
                    Some((_, pool)) => self.line_up(claim, pool),
                    None => self.seat(claim),
                }
            }
            self.hand_out(&every_pool);
        }
    }

    /// Forgets a Scan, and hands on its slots.
    pub fn release(&mut self, key: &ScanKey) -> Moves {
        let freed = self.withdraw(key).filter(|claim| claim.line.is_none());
        freed.map(|claim| self.hand_out(&claim.pools)).unwrap_or_default()
    }

    /// Says which pool a Scan waits for.
    pub fn holdup(&self, key: &ScanKey) -> Option<String> {
        let full = self.claims.get(key)?.line?;
        Some(format!("waiting for a slot in ScanPool {}", self.pools[full].name))
    }

    /// Whether the Scan holds a slot that another might want.
    pub fn is_limited(&self, key: &ScanKey) -> bool {
        self.claims.get(key).is_some_and(|claim| claim.line.is_none() && !claim.pools.is_empty())
    }

    pub fn holds(&self, key: &ScanKey) -> bool {
        self.claims.get(key).is_some_and(|claim| claim.line.is_none())
    }

    pub fn usage(&self) -> impl Iterator<Item = Usage<'_>> {
        self.pools.iter().map(|pool| Usage {
            pool: &pool.name,
            running: pool.running(),
            waiting: pool.waiting(),
            limit: pool.spec.max_running,
        })
    }

    fn claim(&self, key: &ScanKey, scan: &Scan, namespace_labels: &StringMap) -> Claim {
        let no_labels = StringMap::new();
        let labels = scan.metadata.labels.as_ref().unwrap_or(&no_labels);
        let selected = |spec: &ScanPoolSpec| {
            // A selector that cannot be used takes all, so that a mistake lifts no limit.
            selects(spec.scan_selector.as_ref(), labels) != Ok(false)
                && selects(spec.namespace_selector.as_ref(), namespace_labels) != Ok(false)
        };
        let created = scan.metadata.creation_timestamp.as_ref().map_or(Timestamp::MIN, |time| time.0);
        Claim {
            rank: Rank {
                priority: Reverse(scan.spec.priority.unwrap_or_default()),
                created,
                key: key.clone(),
            },
            pools: (0..self.pools.len()).filter(|&pool| selected(&self.pools[pool].spec)).collect(),
            line: None,
        }
    }

    /// Serves the lines of these pools until none has room for a Scan that waits in it.
    fn hand_out(&mut self, pools: &[usize]) -> Moves {
        let mut moves = Moves::default();
        while let Some(next) = self.next_in_line(pools) {
            if let Some(claim) = self.withdraw(&next) {
                self.place(claim);
            }
            if self.holds(&next) { &mut moves.seated } else { &mut moves.redirected }.push(next);
        }
        moves
    }

    /// The namespace is chosen first and then its best Scan, which may wait in another of the pools.
    fn next_in_line(&self, pools: &[usize]) -> Option<ScanKey> {
        let pools = pools.iter().map(|&pool| &self.pools[pool]);
        let turn = pools.clone().filter_map(Pool::next_turn).min()?;
        pools.filter_map(|pool| pool.next_of(&turn.namespace)).min().map(|rank| rank.key.clone())
    }

    /// How much room the claim has in the first of its pools that has the least, and that pool.
    fn tightest_pool(&self, claim: &Claim) -> Option<(usize, usize)> {
        claim.pools.iter().map(|&pool| (self.pools[pool].room_for(claim.rank.namespace()), pool)).min()
    }

    /// Seats a claim, or lines it up at the first pool that is full.
    fn place(&mut self, claim: Claim) {
        match self.tightest_pool(&claim) {
            Some((0, full)) => self.line_up(claim, full),
            _ => self.seat(claim),
        }
    }

    fn line_up(&mut self, claim: Claim, pool: usize) {
        self.pools[pool].join_line(claim.rank.clone(), &mut self.tickets);
        self.claims.insert(claim.rank.key.clone(), Claim { line: Some(pool), ..claim });
    }

    fn seat(&mut self, claim: Claim) {
        for &pool in &claim.pools {
            self.pools[pool].take_slot(claim.rank.namespace(), &mut self.tickets);
        }
        self.claims.insert(claim.rank.key.clone(), Claim { line: None, ..claim });
    }

    fn withdraw(&mut self, key: &ScanKey) -> Option<Claim> {
        let claim = self.claims.remove(key)?;
        if let Some(pool) = claim.line {
            self.pools[pool].leave_line(&claim.rank);
        } else {
            for &pool in &claim.pools {
                self.pools[pool].free_slot(claim.rank.namespace(), &mut self.tickets);
            }
        }
        Some(claim)
    }
}
