//! The state of every key in the queue. It has no lock and reads no clock.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use prometheus::{Histogram, HistogramVec, IntGauge, IntGaugeVec};
use tokio::time::Instant;

use super::{Key, Outcome, Priority, later, rotation::Rotation};
use crate::{Backoff, metrics};

static DEPTH: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauges("scanmill_queue_depth", "Keys waiting for a worker.", &[]));
static WAIT: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time a key waited for a worker.";
    metrics::histograms("scanmill_queue_wait_seconds", help, &[], metrics::SECONDS)
});

/// A time, and a ticket number that makes it unique.
type Stamp = (Instant, u64);

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    /// Only its timer keeps the key here.
    #[default]
    Idle,
    Waiting(Stamp),
    Running {
        again: bool,
    },
}

#[derive(Default)]
struct State {
    phase: Phase,
    priority: Priority,
    timer: Option<Stamp>,
    failures: u32,
}

pub(super) struct Keys<K> {
    states: HashMap<K, State>,
    waiting: Rotation<K>,
    timers: BTreeMap<Stamp, K>,
    tickets: u64,
    depth: IntGauge,
    wait: Histogram,
}

impl<K: Key> Keys<K> {
    pub fn new() -> Self {
        Self {
            states: HashMap::new(),
            waiting: Rotation::new(),
            timers: BTreeMap::new(),
            tickets: 0,
            depth: DEPTH.with_label_values::<&str>(&[]),
            wait: WAIT.with_label_values::<&str>(&[]),
        }
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first_key_value().map(|((due, _), _)| *due)
    }

    pub fn add(&mut self, key: K, priority: Priority, now: Instant) {
        let state = self.states.entry(key.clone()).or_default();
        let promoted = priority > state.priority;
        state.priority = state.priority.max(priority);
        match state.phase {
            Phase::Idle => {
                self.tickets += 1;
                state.phase = Phase::Waiting((now, self.tickets));
                self.waiting.push(key, state.priority, self.tickets);
                self.depth.inc();
            }
            Phase::Waiting((_, ticket)) if promoted => self.waiting.push(key, priority, ticket),
            Phase::Waiting(_) => {}
            Phase::Running { .. } => state.phase = Phase::Running { again: true },
        }
    }

    pub fn add_at(&mut self, key: K, priority: Priority, due: Instant) {
        let state = self.states.entry(key.clone()).or_default();
        if matches!(state.phase, Phase::Waiting(_)) {
            return;
        }
        state.priority = state.priority.max(priority);
        if state.timer.is_none_or(|(set, _)| due < set) {
            self.tickets += 1;
            if let Some(replaced) = state.timer.replace((due, self.tickets)) {
                self.timers.remove(&replaced);
            }
            self.timers.insert((due, self.tickets), key);
        }
    }

    pub fn take(&mut self, now: Instant) -> Option<K> {
        while let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 <= now) {
            let ((due, _), key) = timer.remove_entry();
            self.states.get_mut(&key)?.timer = None;
            self.add(key, Priority::Start, due);
        }
        let key = self.waiting.pop()?;
        let state = self.states.get_mut(&key)?;
        if let Phase::Waiting((since, _)) = state.phase {
            self.wait.observe((now - since).as_secs_f64());
        }
        self.depth.dec();
        state.phase = Phase::Running { again: false };
        if let Some(timer) = state.timer.take() {
            self.timers.remove(&timer);
        }
        Some(key)
    }

    pub fn finish(&mut self, key: &K, outcome: Outcome, backoff: &Backoff, now: Instant) {
        let Some(state) = self.states.get_mut(key) else { return };
        let again = std::mem::take(&mut state.phase) == Phase::Running { again: true };
        state.failures = if outcome == Outcome::Failed { state.failures.saturating_add(1) } else { 0 };
        let delay = match outcome {
            Outcome::Done => None,
            Outcome::After(delay) => Some(delay),
            Outcome::Failed => Some(backoff.delay(state.failures)),
        };
        let priority = state.priority;
        if again {
            self.add(key.clone(), priority, now);
        } else if let Some(delay) = delay {
            self.add_at(key.clone(), priority, later(now, delay));
        } else if state.timer.is_none() {
            self.states.remove(key);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&K) -> bool) {
        self.states.retain(|key, state| {
            let kept = matches!(state.phase, Phase::Running { .. }) || keep(key);
            if !kept && matches!(state.phase, Phase::Waiting(_)) {
                self.depth.dec();
            }
            kept
        });
        self.waiting.retain(|key| self.states.contains_key(key));
        self.timers.retain(|_, key| self.states.contains_key(key));
    }
}
