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
    failures: Cell<u32>,
    report: Report<'static>,
}

impl Calls {
    pub fn new(grants: Grants) -> Self {
        let (made, failures, report) = Default::default();
        Self { grants, made, failures, report }
    }

    /// Calls until a leader answers. `Err` says why it has dismissed the runner.
    pub async fn call(&self, work: impl Fn() -> Option<Work>, is_spent: bool) -> Result<Order, String> {
        loop {
            self.made.set(self.made.get() + 1);
            let call = Call { number: self.made.get(), work: work(), is_spent };
            match self.grants.call(&call).await {
                Ok(order) => {
                    self.failures.set(0);
                    return Ok(order);
                }
                Err(NotGranted::Final(cause)) => return Err(cause),
                Err(NotGranted::Passing(cause)) => {
                    self.failures.set(self.failures.get().saturating_add(1));
                    if self.is_cut_off() {
                        self.report.note(&cause);
                    }
                    sleep(RETRY.delay(self.failures.get())).await;
                }
            }
        }
    }

    pub fn is_cut_off(&self) -> bool {
        self.failures.get() >= FAILURES_WORTH_TELLING
    }
}
