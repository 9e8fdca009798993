//! Who holds the slots of the ScanPools, and who gets the next one.
//!
//! A Scan needs a slot in every pool that selects it, and takes them all at once or none. It waits in
//! the line of one pool that is full, so freeing a slot looks only at that pool's line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use scanmill_api::{Scan, ScanPoolSpec, ScanState, StringMap};

use crate::catalog::selects;
use crate::job::Role;
use crate::lifecycle::other_finalizers;
use crate::workload::Workload;

/// A Scan's namespace and name.
pub type ScanKey = (Arc<str>, Arc<str>);

/// Higher priority first, then older, then by name.
type Rank = (Reverse<i32>, Timestamp, ScanKey);

#[derive(Debug, Default)]
pub struct Ledger {
    pools: Vec<Pool>,
    claims: HashMap<ScanKey, Claim>,
}

#[derive(Debug)]
struct Pool {
    name: String,
    spec: ScanPoolSpec,
    running: usize,
    running_in: HashMap<Arc<str>, usize>,
    lines: BTreeMap<Arc<str>, BTreeSet<Rank>>,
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

/// What a Scan needs from the pools, as far as it and its known Jobs tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Its scanner runs.
    Running,
    /// Its status says that its scanner runs, but no such Job is known.
    Unproven,
    /// It may start.
    Wanting,
    /// It may not start now. If it was about to, a Job may exist that is not known yet.
    Paused,
    Over,
}

pub fn demand(scan: &Scan, workloads: &[Workload]) -> Demand {
    match (workloads.iter().find(|workload| workload.job.role == Role::Scanner), scan.state()) {
        (Some(scanner), _) if scanner.is_scanning() => Demand::Running,
        (None, ScanState::Scanning) => Demand::Unproven,
        (None, ScanState::Init) if scan.spec.suspend || scan.metadata.deletion_timestamp.is_some() => {
            Demand::Paused
        }
        (None, ScanState::Init) => Demand::Wanting,
        _ => Demand::Over,
    }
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
        let empty = |(name, spec)| Pool {
            name,
            spec,
            running: 0,
            running_in: HashMap::new(),
            lines: BTreeMap::new(),
        };
        let mut pools: Vec<_> = pools.into_iter().map(empty).collect();
        pools.sort_by(|a, b| a.name.cmp(&b.name));
        Self { pools, claims: HashMap::new() }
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
        self.withdraw(key);
        let claim = self.claim(key, scan, namespace_labels);
        self.place(claim);
        self.holdup(key).map_or(Ok(()), Err)
    }

    /// [`Self::request`] for many, best first. Before them all come Scans with our finalizer, which is
    /// written just before the Job: an earlier leader may have made one that is not known yet.
    pub fn request_all<'a>(&mut self, scans: impl IntoIterator<Item = (ScanKey, &'a Scan, &'a StringMap)>) {
        let claim = |(key, scan, labels): (ScanKey, &Scan, &StringMap)| {
            (other_finalizers(&scan.metadata).is_none(), self.claim(&key, scan, labels))
        };
        let mut claims: Vec<_> = scans.into_iter().map(claim).collect();
        claims.sort_by(|a, b| (a.0, &a.1.rank).cmp(&(b.0, &b.1.rank)));
        for (_, claim) in claims {
            self.place(claim);
        }
    }

    /// Forgets a Scan, and hands on its slots.
    pub fn release(&mut self, key: &ScanKey) -> Moves {
        let mut moves = Moves::default();
        let Some(freed) = self.withdraw(key).filter(|claim| claim.line.is_none()) else { return moves };
        while let Some((.., next)) =
            freed.pools.iter().filter_map(|&pool| self.pools[pool].next_in_line()).min().cloned()
        {
            if let Some(claim) = self.withdraw(&next) {
                self.place(claim);
            }
            if self.holds(&next) { &mut moves.seated } else { &mut moves.redirected }.push(next);
        }
        moves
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
            running: pool.running,
            waiting: pool.lines.values().map(BTreeSet::len).sum(),
            limit: pool.spec.max_running,
        })
    }

    fn claim(&self, key: &ScanKey, scan: &Scan, namespace_labels: &StringMap) -> Claim {
        let no_labels = StringMap::new();
        let labels = scan.metadata.labels.as_ref().unwrap_or(&no_labels);
        let selected = |spec: &ScanPoolSpec| {
            selects(spec.scan_selector.as_ref(), labels) == Ok(true)
                && selects(spec.namespace_selector.as_ref(), namespace_labels) == Ok(true)
        };
        let created = scan.metadata.creation_timestamp.as_ref().map_or(Timestamp::MIN, |time| time.0);
        Claim {
            rank: (Reverse(scan.spec.priority.unwrap_or_default()), created, key.clone()),
            pools: (0..self.pools.len()).filter(|&pool| selected(&self.pools[pool].spec)).collect(),
            line: None,
        }
    }

    /// Seats a claim, or lines it up at the first pool that is full.
    fn place(&mut self, mut claim: Claim) {
        let key = claim.rank.2.clone();
        claim.line = claim.pools.iter().copied().find(|&pool| !self.pools[pool].has_room(&key.0));
        let Some(full) = claim.line else { return self.seat(claim) };
        self.pools[full].lines.entry(key.0.clone()).or_default().insert(claim.rank.clone());
        self.claims.insert(key, claim);
    }

    fn seat(&mut self, claim: Claim) {
        let key = claim.rank.2.clone();
        for &pool in &claim.pools {
            self.pools[pool].running += 1;
            *self.pools[pool].running_in.entry(key.0.clone()).or_default() += 1;
        }
        self.claims.insert(key, claim);
    }

    fn withdraw(&mut self, key: &ScanKey) -> Option<Claim> {
        let claim = self.claims.remove(key)?;
        match claim.line {
            Some(pool) => self.pools[pool].leave_line(&claim.rank),
            None => claim.pools.iter().for_each(|&pool| self.pools[pool].vacate(&key.0)),
        }
        Some(claim)
    }
}

impl Pool {
    fn has_room(&self, namespace: &str) -> bool {
        let in_namespace = self.running_in.get(namespace).copied().unwrap_or_default();
        is_below(self.running, self.spec.max_running)
            && is_below(in_namespace, self.spec.max_running_per_namespace)
    }

    fn next_in_line(&self) -> Option<&Rank> {
        if !is_below(self.running, self.spec.max_running) {
            return None;
        }
        self.lines
            .iter()
            .filter(|(namespace, _)| self.has_room(namespace))
            .filter_map(|(_, line)| line.first())
            .min()
    }

    fn leave_line(&mut self, rank: &Rank) {
        let namespace = &rank.2.0;
        if self.lines.get_mut(namespace).is_some_and(|line| line.remove(rank) && line.is_empty()) {
            self.lines.remove(namespace);
        }
    }

    fn vacate(&mut self, namespace: &str) {
        self.running -= 1;
        match self.running_in.get_mut(namespace) {
            Some(running) if *running > 1 => *running -= 1,
            _ => drop(self.running_in.remove(namespace)),
        }
    }
}

fn is_below(count: usize, limit: Option<i32>) -> bool {
    limit.is_none_or(|limit| count < usize::try_from(limit).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn ledger(pools: &Value) -> Ledger {
        let pools = pools.as_object().unwrap().iter();
        Ledger::new(pools.map(|(name, spec)| (name.clone(), serde_json::from_value(spec.clone()).unwrap())))
    }

    fn key(text: &str) -> ScanKey {
        let (namespace, name) = text.split_once('/').unwrap();
        (namespace.into(), name.into())
    }

    fn request(ledger: &mut Ledger, scan_key: &str, priority: i32, kind: &str) -> Result<(), String> {
        let mut scan = Scan::default();
        scan.spec.priority = Some(priority);
        scan.metadata.labels = Some([("kind".into(), kind.into())].into());
        ledger.request(&key(scan_key), &scan, &[("name".into(), key(scan_key).0.to_string())].into())
    }

    #[test]
    fn a_freed_slot_goes_to_the_highest_priority() {
        let mut ledger = ledger(&json!({"all": {"maxRunning": 1}}));
        assert_eq!(request(&mut ledger, "a/first", 0, ""), Ok(()));
        assert_eq!(request(&mut ledger, "a/low", 0, ""), Err("waiting for a slot in ScanPool all".into()));
        assert!(request(&mut ledger, "b/high", 5, "").is_err());
        assert_eq!(ledger.release(&key("a/first")).seated, [key("b/high")]);
        assert_eq!(ledger.release(&key("b/high")).seated, [key("a/low")]);
    }

    #[test]
    fn a_namespace_at_its_limit_does_not_hold_up_the_others() {
        let mut ledger = ledger(&json!({"all": {"maxRunning": 2, "maxRunningPerNamespace": 1}}));
        let granted = ["a/1", "a/2", "b/1", "c/1"].map(|scan| request(&mut ledger, scan, 0, "").is_ok());
        assert_eq!(granted, [true, false, true, false]);
        assert_eq!(ledger.release(&key("b/1")).seated, [key("c/1")]);
    }

    #[test]
    fn a_scan_that_another_pool_holds_back_moves_to_that_line() {
        let heavy = json!({"maxRunning": 0, "scanSelector": {"matchLabels": {"kind": "heavy"}}});
        let mut ledger = ledger(&json!({"all": {"maxRunning": 1}, "heavy": heavy}));
        for (scan, priority, kind) in [("a/first", 0, ""), ("a/big", 9, "heavy"), ("a/small", 0, "")] {
            request(&mut ledger, scan, priority, kind).ok();
        }
        let moves = Moves { seated: vec![key("a/small")], redirected: vec![key("a/big")] };
        assert_eq!(ledger.release(&key("a/first")), moves);
        assert_eq!(ledger.holdup(&key("a/big")).unwrap(), "waiting for a slot in ScanPool heavy");
    }

    #[test]
    fn scans_that_were_about_to_start_go_first_but_not_past_the_limit() {
        let mut ledger = ledger(&json!({"all": {"maxRunning": 1}}));
        let (mut begun, mut urgent, labels) = (Scan::default(), Scan::default(), StringMap::new());
        begun.metadata.finalizers = Some(vec![scanmill_api::labels::FINALIZER.into()]);
        urgent.spec.priority = Some(9);
        let scans = [("a/urgent", &urgent), ("a/begun", &begun), ("a/restored", &begun)];
        ledger.request_all(scans.map(|(name, scan)| (key(name), scan, &labels)));
        assert_eq!(scans.map(|(name, _)| ledger.holds(&key(name))), [false, true, false]);
        assert_eq!(ledger.release(&key("a/begun")).seated, [key("a/urgent")]);
    }

    #[test]
    fn no_pool_is_ever_over_its_limit_and_no_slot_idles_while_a_scan_could_use_it() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut ledger = ledger(&json!({
            "all": {"maxRunning": 6, "maxRunningPerNamespace": 3},
            "heavy": {"maxRunning": 2, "scanSelector": {"matchLabels": {"kind": "heavy"}}},
            "team": {"maxRunning": 1, "namespaceSelector": {"matchLabels": {"name": "0"}}},
        }));
        let scans: Vec<_> =
            (0..40).map(|n| (format!("{}/{n}", n % 4), if n % 3 == 0 { "heavy" } else { "" })).collect();
        for _ in 0..400 {
            let (scan, kind) = &scans[random.usize(..scans.len())];
            if random.bool() {
                request(&mut ledger, scan, random.i32(0..3), kind).ok();
            } else {
                ledger.release(&key(scan));
            }
            let running = |wanted: &dyn Fn(&str, &str) -> bool| {
                scans
                    .iter()
                    .filter(|(scan, kind)| ledger.holds(&key(scan)) && wanted(&scan[..1], kind))
                    .count()
            };
            for (scan, kind) in &scans {
                let mut uses = vec![(running(&|_, _| true), 6), (running(&|ns, _| ns == &scan[..1]), 3)];
                uses.extend((*kind == "heavy").then(|| (running(&|_, kind| kind == "heavy"), 2)));
                uses.extend(scan.starts_with('0').then(|| (running(&|ns, _| ns == "0"), 1)));
                assert!(uses.iter().all(|(running, limit)| running <= limit));
                if ledger.claims.get(&key(scan)).is_some_and(|claim| claim.line.is_some()) {
                    assert!(uses.iter().any(|(running, limit)| running == limit), "{scan} waits for nothing");
                }
            }
        }
    }
}
