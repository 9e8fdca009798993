//! Whether this replica may act now.

use std::{future::poll_fn, pin::pin, sync::LazyLock, task::Poll};

use prometheus::IntGauge;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::metrics;

pub(crate) static LEADER: LazyLock<IntGauge> =
    LazyLock::new(|| metrics::gauge("scanmill_leader", "1 while this replica leads, else 0."));

#[derive(Clone, Copy, Debug)]
pub(crate) enum Term {
    Following,
    /// Leading until the renew deadline.
    Until(Instant),
    Unlimited,
}

impl Term {
    fn is_running(self) -> bool {
        match self {
            Self::Following => false,
            Self::Until(deadline) => Instant::now() < deadline,
            Self::Unlimited => true,
        }
    }
}

/// A view of the election, cheap to clone and to ask.
#[derive(Clone, Debug)]
pub struct Leadership(watch::Sender<Term>);

impl Leadership {
    /// For a single replica that holds no election.
    pub fn always() -> Self {
        LEADER.set(1);
        Self(watch::Sender::new(Term::Unlimited))
    }

    pub(crate) fn following() -> Self {
        Self(watch::Sender::new(Term::Following))
    }

    pub(crate) fn set(&self, term: Term) {
        self.0.send_replace(term);
    }

    /// Reads the monotonic clock, so it is right in the first instant after a process is unfrozen.
    pub fn is_leader(&self) -> bool {
        self.0.borrow().is_running()
    }

    /// Returns once this replica leads.
    pub async fn gained(&self) {
        // Cannot fail: `self` is a sender.
        let _ = self.0.subscribe().wait_for(|term| term.is_running()).await;
    }

    /// Returns once this replica does not lead.
    pub async fn lost(&self) {
        let mut terms = self.0.subscribe();
        loop {
            let term = *terms.borrow_and_update();
            match term {
                _ if !term.is_running() => return,
                Term::Until(deadline) => tokio::select! {
                    () = sleep_until(deadline) => {}
                    _ = terms.changed() => {}
                },
                _ => drop(terms.changed().await),
            }
        }
    }

    /// Runs `work`, checking leadership each time it resumes. `None` if it was cut off.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|cx| if self.is_leader() { work.as_mut().poll(cx).map(Some) } else { Poll::Ready(None) })
            .await
    }
}
