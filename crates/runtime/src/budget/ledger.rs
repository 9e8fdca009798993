//! Who holds how much of a budget, and who is next. It has no lock, and wakes nobody.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

/// A request for up to this share of the budget may pass a larger one that does not fit yet.
const SMALL_SHARE: u64 = 16;

pub(super) struct Ledger<Waiter> {
    capacity: u64,
    free: u64,
    tenants: HashMap<Arc<str>, Tenant<Waiter>>,
    /// The tenants that wait: by what they hold, then by when they were last served.
    order: BTreeSet<(u64, u64, Arc<str>)>,
    tickets: u64,
}

struct Tenant<Waiter> {
    held: u64,
    turn: u64,
    /// Each request's amount, by its ticket.
    line: BTreeMap<u64, (u64, Waiter)>,
}

impl<Waiter> Ledger<Waiter> {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, free: capacity, tenants: HashMap::new(), order: BTreeSet::new(), tickets: 0 }
    }

    /// Puts a request in line, and gives its ticket.
    pub fn ask(&mut self, tenant: &Arc<str>, amount: u64, waiter: Waiter) -> u64 {
        self.tickets += 1;
        let ticket = self.tickets;
        self.edit(tenant, |tenant| tenant.line.insert(ticket, (amount, waiter)));
        ticket
    }

    /// Says whether the request was still in line.
    pub fn withdraw(&mut self, tenant: &Arc<str>, ticket: u64) -> bool {
        self.edit(tenant, |tenant| tenant.line.remove(&ticket).is_some())
    }

    pub fn give_back(&mut self, tenant: &Arc<str>, amount: u64) {
        self.free += amount;
        self.edit(tenant, |tenant| tenant.held -= amount);
    }

    /// Grants all that can be granted now.
    pub fn grant(&mut self) -> Vec<(Arc<str>, u64, Waiter)> {
        let mut granted = Vec::new();
        while let Some(name) = self.next() {
            self.tickets += 1;
            let turn = self.tickets;
            let request = self.edit(&name, |tenant| {
                let (_, (amount, waiter)) = tenant.line.pop_first()?;
                (tenant.held, tenant.turn) = (tenant.held + amount, turn);
                Some((amount, waiter))
            });
            if let Some((amount, waiter)) = request {
                self.free -= amount;
                granted.push((name, amount, waiter));
            }
        }
        granted
    }

    fn next(&self) -> Option<Arc<str>> {
        // Once a tenant that holds nothing has to wait, large requests must not keep taking its room.
        let mut largest = self.free;
        for (held, _, name) in self.order.iter().take_while(|_| self.free > 0) {
            let (_, &(amount, _)) = self.tenants.get(name)?.line.first_key_value()?;
            if amount <= largest && (*held == 0 || held + amount <= 2 * (self.free - amount)) {
                return Some(name.clone());
            }
            if *held == 0 {
                largest = largest.min(self.capacity / SMALL_SHARE);
            }
        }
        None
    }

    /// Changes a tenant, and keeps the order in step. One that neither holds nor waits is forgotten.
    fn edit<T>(&mut self, name: &Arc<str>, edit: impl FnOnce(&mut Tenant<Waiter>) -> T) -> T {
        let newcomer = || Tenant { held: 0, turn: self.tickets, line: BTreeMap::new() };
        let tenant = self.tenants.entry(name.clone()).or_insert_with(newcomer);
        self.order.remove(&(tenant.held, tenant.turn, name.clone()));
        let result = edit(tenant);
        if !tenant.line.is_empty() {
            self.order.insert((tenant.held, tenant.turn, name.clone()));
        } else if tenant.held == 0 {
            self.tenants.remove(name);
        }
        result
    }
}
