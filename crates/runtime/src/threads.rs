//! Threads for long computations, away from those that serve watches and renew the Lease.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam_channel::Sender;
use tokio::sync::oneshot;

use crate::budget::{Budget, Permit};

type Work = Box<dyn FnOnce() + Send>;

pub struct Threads {
    /// Never holds more than the budget has let through.
    work: Sender<Work>,
    budget: Budget,
}

/// The right to one thread.
pub struct Thread {
    work: Sender<Work>,
    permit: Arc<Permit>,
}

/// The same input would cause the same panic again, so it is no error to retry.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("scanmill has a bug, which its log describes")]
pub struct Panicked;

impl Threads {
    /// `name` is that of their budget. `niceness` is as with `nice`.
    pub fn start(name: &str, count: u64, niceness: i32) -> io::Result<Self> {
        let (work, queue) = crossbeam_channel::unbounded::<Work>();
        for _ in 0..count {
            let queue = queue.clone();
            std::thread::Builder::new().name(name.into()).spawn(move || {
                // Only Linux keeps it for each thread.
                if cfg!(target_os = "linux") {
                    rustix::process::nice(niceness).ok();
                }
                queue.iter().for_each(|work| work());
            })?;
        }
        Ok(Self { work, budget: Budget::new(name, count) })
    }

    /// Waits for the tenant's turn.
    pub async fn take(&self, tenant: Arc<str>) -> Thread {
        Thread { work: self.work.clone(), permit: Arc::new(self.budget.clone().take(tenant, 1).await) }
    }
}

impl Thread {
    /// If this future is dropped, the thread stays taken until `work` returns.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Panicked> {
        let ((reply, result), permit) = (oneshot::channel(), self.permit.clone());
        let work = move || {
            let outcome = catch_unwind(AssertUnwindSafe(work));
            drop(permit);
            reply.send(outcome).ok();
        };
        self.work.send(Box::new(work)).ok();
        result.await.ok().and_then(Result::ok).ok_or(Panicked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_costs_no_thread() {
        let thread = Threads::start("test", 1, 10).unwrap().take("team".into()).await;
        assert_eq!(thread.run::<()>(|| panic!("a bug in a parser")).await, Err(Panicked));
        assert_eq!(thread.run(|| 7).await, Ok(7));
    }
}
