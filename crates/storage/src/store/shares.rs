//! What each namespace holds of the volume, so that none can take the last of it.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

/// A namespace may hold this many times what is left free. So one stops at four fifths of the volume, and a
/// second at four fifths of the rest.
const TIMES_THE_FREE: u64 = 4;
/// What a file takes beyond its content: a part of a block, its folder and the note of its owner.
pub(super) const OVERHEAD_BYTES: u64 = 12 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Space {
    pub total: u64,
    pub free: u64,
}

#[derive(Clone)]
pub(super) struct Shares(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    /// For a volume whose file system is larger than the store's part of it.
    capacity: Option<u64>,
    /// Stored or reserved.
    held: HashMap<String, u64>,
    held_by_all: u64,
    reserved: u64,
}

/// Room for an upload under way, until it is dropped.
pub(super) struct Reservation {
    shares: Shares,
    owner: String,
    bytes: u64,
}

impl Shares {
    pub fn new(capacity: Option<u64>) -> Self {
        Self(Arc::new(Mutex::new(Ledger { capacity, ..Ledger::default() })))
    }

    pub fn reservation(&self, owner: &str) -> Reservation {
        Reservation { shares: self.clone(), owner: owner.into(), bytes: 0 }
    }

    pub fn add_file(&self, owner: &str, size: u64) {
        self.0.lock().add(owner, size + OVERHEAD_BYTES);
    }

    pub fn remove_file(&self, owner: &str, size: u64) {
        self.0.lock().remove(owner, size + OVERHEAD_BYTES);
    }

    /// What the store has of the space on its `disk`.
    pub fn space(&self, disk: Space) -> Space {
        self.0.lock().space(disk)
    }

    pub fn largest(&self) -> u64 {
        self.0.lock().held.values().copied().max().unwrap_or_default()
    }
}

impl Reservation {
    pub fn covers(&self, size: u64) -> bool {
        size + OVERHEAD_BYTES <= self.bytes
    }

    /// Makes room for a file of `size`, or else gives the namespace that may not have it.
    pub fn grow_to(&mut self, size: u64, disk: Space) -> Result<(), String> {
        let (mut ledger, more) = (self.shares.0.lock(), (size + OVERHEAD_BYTES).saturating_sub(self.bytes));
        let held = ledger.held.get(&self.owner).copied().unwrap_or_default();
        if held + more > ledger.space(disk).free.saturating_sub(more).saturating_mul(TIMES_THE_FREE) {
            return Err(self.owner.clone());
        }
        ledger.add(&self.owner, more);
        ledger.reserved += more;
        self.bytes += more;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut ledger = self.shares.0.lock();
        ledger.remove(&self.owner, self.bytes);
        ledger.reserved -= self.bytes;
    }
}

impl Ledger {
    fn space(&self, disk: Space) -> Space {
        let capacity = self.capacity.unwrap_or(u64::MAX);
        Space {
            total: disk.total.min(capacity),
            free: disk.free.saturating_sub(self.reserved).min(capacity.saturating_sub(self.held_by_all)),
        }
    }

    fn add(&mut self, owner: &str, bytes: u64) {
        *self.held.entry(owner.into()).or_default() += bytes;
        self.held_by_all += bytes;
    }

    /// Just after a start, a file may go before it has been counted.
    fn remove(&mut self, owner: &str, bytes: u64) {
        let Some(held) = self.held.get_mut(owner) else { return };
        let bytes = bytes.min(*held);
        *held -= bytes;
        self.held_by_all -= bytes;
        if *held == 0 {
            self.held.remove(owner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uploads_under_way_count_and_each_namespace_leaves_a_fifth_of_what_it_found() {
        const MIB: u64 = 1 << 20;
        let (shares, disk) = (Shares::new(None), Space { total: 1000 * MIB, free: 1000 * MIB });
        let fill = |owner| {
            let reserve = || {
                let mut reservation = shares.reservation(owner);
                reservation.grow_to(MIB - OVERHEAD_BYTES, disk).ok().map(|()| reservation)
            };
            std::iter::from_fn(reserve).collect::<Vec<_>>()
        };
        let held = ["a", "b", "c"].map(fill);
        assert_eq!(held.each_ref().map(Vec::len), [800, 160, 32]);
        drop(held);
        assert_eq!((shares.space(disk), shares.largest()), (disk, 0));
    }
}
