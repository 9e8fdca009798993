//! The order in which waiting keys are served.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

use super::{Key, Priority};

/// Finishing keys served in a row before a starting one gets a turn. Above the number of
/// reconciles that one piece of work takes to finish, so that the backlog drains.
const FINISHING_STREAK: u8 = 8;

/// One namespace's waiting keys by ticket number, so first come is first served.
struct Lanes<K> {
    starting: BTreeMap<u64, K>,
    finishing: BTreeMap<u64, K>,
    streak: u8,
}

impl<K> Lanes<K> {
    fn pop(&mut self) -> Option<K> {
        let start =
            self.finishing.is_empty() || (self.streak >= FINISHING_STREAK && !self.starting.is_empty());
        self.streak = if start { 0 } else { self.streak.saturating_add(1) };
        let lane = if start { &mut self.starting } else { &mut self.finishing };
        lane.pop_first().map(|(_, key)| key)
    }

    fn is_empty(&self) -> bool {
        self.starting.is_empty() && self.finishing.is_empty()
    }
}

/// Round robin over the namespaces that have keys waiting.
pub(super) struct Rotation<K> {
    lanes: HashMap<Arc<str>, Lanes<K>>,
    turns: VecDeque<Arc<str>>,
}

impl<K: Key> Rotation<K> {
    pub fn new() -> Self {
        Self { lanes: HashMap::new(), turns: VecDeque::new() }
    }

    /// Pushing a starting key's ticket again as finishing moves it to that lane.
    pub fn push(&mut self, key: K, priority: Priority, ticket: u64) {
        let lanes = self.lanes.entry(key.namespace().clone()).or_insert_with_key(|namespace| {
            self.turns.push_back(namespace.clone());
            Lanes { starting: BTreeMap::new(), finishing: BTreeMap::new(), streak: 0 }
        });
        match priority {
            Priority::Start => lanes.starting.insert(ticket, key),
            Priority::Finish => {
                lanes.starting.remove(&ticket);
                lanes.finishing.insert(ticket, key)
            }
        };
    }

    pub fn pop(&mut self) -> Option<K> {
        let namespace = self.turns.pop_front()?;
        let lanes = self.lanes.get_mut(&namespace)?;
        let key = lanes.pop();
        if lanes.is_empty() {
            self.lanes.remove(&namespace);
        } else {
            self.turns.push_back(namespace);
        }
        key
    }

    pub fn retain(&mut self, keep: impl Fn(&K) -> bool) {
        self.lanes.retain(|_, lanes| {
            lanes.starting.retain(|_, key| keep(key));
            lanes.finishing.retain(|_, key| keep(key));
            !lanes.is_empty()
        });
        self.turns.retain(|namespace| self.lanes.contains_key(namespace));
    }
}
