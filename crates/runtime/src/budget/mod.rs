//! Shares something scarce between tenants: threads, bytes of spool, places at a receiver.
//!
//! A tenant is served in the order it asked, and among tenants the one that holds least comes first. None
//! may hold more than twice what it leaves free. So a greedy tenant always leaves room for another, and when
//! many have filled the budget, one that holds nothing gets the first room that comes free.

mod ledger;
mod parking;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use prometheus::{IntGauge, IntGaugeVec};
use tokio::sync::oneshot;

use self::ledger::Ledger;
pub use self::parking::Parking;
use crate::metrics;

static USED: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauges("scanmill_budget_used", "How much of a budget is handed out.", &["budget"])
});
static WAITING: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauges("scanmill_budget_waiting", "Requests that wait for a budget.", &["budget"])
});

/// Clones share the budget.
#[derive(Clone)]
pub struct Budget(Arc<Shared>);

struct Shared {
    ledger: Mutex<Ledger<oneshot::Sender<Permit>>>,
    capacity: u64,
    used: IntGauge,
    waiting: IntGauge,
}

/// Dropping it gives its amount back.
pub struct Permit {
    budget: Budget,
    tenant: Arc<str>,
    amount: u64,
}

impl Budget {
    /// `name` labels the metrics, in which budgets of one name add up.
    pub fn new(name: &str, capacity: u64) -> Self {
        Self(Arc::new(Shared {
            ledger: Mutex::new(Ledger::new(capacity)),
            capacity,
            used: USED.with_label_values(&[name]),
            waiting: WAITING.with_label_values(&[name]),
        }))
    }

    /// Waits for `amount`, or for the whole budget if that is less. Safe to cancel.
    pub async fn take(self, tenant: Arc<str>, amount: u64) -> Permit {
        let (reply, permit) = oneshot::channel();
        let ticket = self.0.ledger.lock().ask(&tenant, amount.min(self.0.capacity), reply);
        self.0.waiting.inc();
        let _in_line = InLine { budget: &self, tenant: &tenant, ticket };
        self.hand_out();
        match permit.await {
            Ok(permit) => permit,
            Err(_) => unreachable!("only this future withdraws its request"),
        }
    }

    fn hand_out(&self) {
        let granted = self.0.ledger.lock().grant();
        // Without the lock, since a permit that nobody takes is dropped here.
        for (tenant, amount, reply) in granted {
            self.0.used.add(amount.cast_signed());
            reply.send(Permit { budget: self.clone(), tenant, amount }).ok();
        }
    }
}

struct InLine<'a> {
    budget: &'a Budget,
    tenant: &'a Arc<str>,
    ticket: u64,
}

impl Drop for InLine<'_> {
    fn drop(&mut self) {
        self.budget.0.waiting.dec();
        let was_waiting = self.budget.0.ledger.lock().withdraw(self.tenant, self.ticket);
        if was_waiting {
            self.budget.hand_out();
        }
    }
}

impl Permit {
    pub fn amount(&self) -> u64 {
        self.amount
    }

    /// Gives back what is beyond `amount`.
    pub fn shrink_to(&mut self, amount: u64) {
        let spare = self.amount.saturating_sub(amount);
        self.amount -= spare;
        self.budget.0.used.sub(spare.cast_signed());
        self.budget.0.ledger.lock().give_back(&self.tenant, spare);
        self.budget.hand_out();
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
