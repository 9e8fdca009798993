//! The agent's calls to the leader.

use std::{cell::Cell, time::Duration};

use scanmill_protocol::{Call, Order, Work};
use scanmill_transfer::Backoff;
use tokio::time::sleep;

use crate::{
    grants::{Grants, NotGranted},
    report::Report,
};

/// A follower hangs up, and the next connection may reach the leader. So the first tries come quickly.
const RETRY: Backoff = Backoff { first: Duration::from_millis(5), limit: Duration::from_secs(1) };
/// Fewer failures in a row than this may only be followers.
const FAILURES_WORTH_TELLING: u32 = 8;

pub struct Calls {
    grants: Grants,
    made: Cell<u64>,
    served: Cell<u32>,
    /// In a row.
    failures: Cell<u32>,
    was_cut_off: Cell<bool>,
    report: Report<'static>,
}

impl Calls {
    pub fn new(grants: Grants) -> Self {
        let (made, served, failures, was_cut_off, report) = Default::default();
        Self { grants, made, served, failures, was_cut_off, report }
    }

    /// Calls until a leader answers. `Err` says why it has dismissed the runner.
    pub async fn call(&self, work: impl Fn() -> Option<Work>, is_spent: bool) -> Result<Order, String> {
        loop {
            self.made.set(self.made.get() + 1);
            let call = Call { number: self.made.get(), served: self.served.get(), work: work(), is_spent };
            match self.grants.call(&call).await {
                Ok(order) => {
                    self.failures.set(0);
                    self.served.update(|served| served + u32::from(matches!(order, Order::Run(_))));
                    return Ok(order);
                }
                Err(NotGranted::Final(cause)) => return Err(cause),
                Err(NotGranted::Passing(cause)) => {
                    self.failures.set(self.failures.get().saturating_add(1));
                    if self.failures.get() >= FAILURES_WORTH_TELLING {
                        self.was_cut_off.set(true);
                        self.report.note(&cause);
                    }
                    sleep(RETRY.delay(self.failures.get())).await;
                }
            }
        }
    }

    /// Whether no leader has answered for a while, at some time since this was last asked.
    pub fn was_cut_off(&self) -> bool {
        self.was_cut_off.take()
    }
}
