//! Lets a key wait for a budget without a reconcile to hold its place.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use dashmap::DashMap;
use tokio_util::task::AbortOnDropHandle;

use crate::queue::{Key, Priority, Queue};

/// Keys that wait for room, each for one `Purpose` or several. Clones share them.
///
/// A parked key costs a few hundred bytes and makes no request. When its `Room` is there, that is kept for
/// it, and the key is added to the queue.
pub struct Parking<K, Purpose, Room> {
    queue: Queue<K>,
    spots: Arc<DashMap<K, Spots<Purpose, Room>>>,
}

type Spots<Purpose, Room> = Vec<(Purpose, Spot<Room>)>;

enum Spot<Room> {
    Waiting { _task: AbortOnDropHandle<()> },
    Ready(Room),
}

impl<K, Purpose, Room> Parking<K, Purpose, Room>
where
    K: Key,
    Purpose: Clone + PartialEq + Send + Sync + 'static,
    Room: Send + Sync + 'static,
{
    pub fn new(queue: Queue<K>) -> Self {
        Self { queue, spots: Arc::default() }
    }

    /// The room, if it is there at once. Otherwise the key is parked, or keeps the place that it has.
    pub fn take_or_park(
        &self,
        key: &K,
        purpose: &Purpose,
        room: impl Future<Output = Room> + Send + 'static,
    ) -> Option<Room> {
        if self.spots.get(key).is_some_and(|spots| spots.iter().any(|(parked, _)| parked == purpose)) {
            return None;
        }
        // Tokio would otherwise make a busy task wait for what is there.
        let mut room = Box::pin(tokio::task::unconstrained(room));
        if let Poll::Ready(room) = room.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return Some(room);
        }
        // Held until the spot is in place, so that the task cannot look for it sooner.
        let mut spots = self.spots.entry(key.clone()).or_default();
        let (this, key, wanted) = (self.clone(), key.clone(), purpose.clone());
        let task = tokio::spawn(async move { this.arrive(key, &wanted, room.await) });
        spots.push((purpose.clone(), Spot::Waiting { _task: AbortOnDropHandle::new(task) }));
        None
    }

    /// Takes all the room that was kept for the key. Each of its reconciles must, or that room stays taken.
    pub fn collect(&self, key: &K) -> Vec<(Purpose, Room)> {
        let mut ready = Vec::new();
        self.spots.remove_if_mut(key, |_, spots| {
            for (purpose, spot) in std::mem::take(spots) {
                match spot {
                    Spot::Ready(room) => ready.push((purpose, room)),
                    waiting @ Spot::Waiting { .. } => spots.push((purpose, waiting)),
                }
            }
            spots.is_empty()
        });
        ready
    }

    /// For a reconcile that is about to wait: room that arrives meanwhile would lie unused, and it may be
    /// the very room that it waits for. The key runs again, and asks anew for what it still needs.
    pub fn give_up(&self, key: &K, which: impl Fn(&Purpose) -> bool) {
        let mut given_up = Vec::new();
        self.spots.remove_if_mut(key, |_, spots| {
            given_up.extend(spots.extract_if(.., |(purpose, _)| which(purpose)));
            spots.is_empty()
        });
        if !given_up.is_empty() {
            self.queue.add(key.clone(), Priority::Finish);
        }
    }

    /// For a key that will not run again.
    pub fn forget(&self, key: &K) {
        self.spots.remove(key);
    }

    fn arrive(&self, key: K, wanted: &Purpose, room: Room) {
        if let Some(mut spots) = self.spots.get_mut(&key)
            && let Some((_, spot)) = spots.iter_mut().find(|(purpose, _)| purpose == wanted)
        {
            *spot = Spot::Ready(room);
        }
        self.queue.add(key, Priority::Finish);
    }
}

impl<K: Clone, Purpose, Room> Clone for Parking<K, Purpose, Room> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), spots: self.spots.clone() }
    }
}
