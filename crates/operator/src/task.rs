//! The keys of the work queue, and which change wakes which.

use std::fmt;
use std::sync::{Arc, LazyLock};

use scanmill_api::ScanState;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::queue::{Key, Priority};
use scanmill_runtime::workers::{Next, Turn};

use crate::error::Result;
use crate::{Operator, discovery, pools, reconcile, schedule};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    /// The scan, parse and hook reconcilers share this key, so no two of them ever hold one Scan.
    Scan(ObjectKey),
    Schedule(ObjectKey),
    /// Count the ScanPools' slots anew.
    Pools,
    /// A discovery policy. A cluster-scoped one has no namespace.
    Policy(ObjectKey),
    Request {
        policy: ObjectKey,
        request: ObjectKey,
    },
}

impl Task {
    pub async fn run(self, operator: Arc<Operator>, turn: Turn) -> Result<Next> {
        match self {
            Self::Scan(key) => reconcile::run(&operator, &key, &turn).await,
            Self::Schedule(key) => {
                turn.label("schedule");
                schedule::run(&operator, &key).await
            }
            Self::Policy(key) => {
                turn.label("discovery");
                discovery::run_policy(&operator, &key).await
            }
            Self::Request { policy, request } => {
                turn.label("request");
                discovery::run_request(&operator, &policy, &request).await
            }
            Self::Pools => {
                turn.label("pool");
                pools::recount(&operator).await;
                Ok(Next::Done)
            }
        }
    }

    pub fn exists(&self, operator: &Operator) -> bool {
        match self {
            Self::Scan(key) => operator.caches.scans.contains(key),
            Self::Schedule(key) => operator.caches.schedules.contains(key),
            Self::Pools => true,
            Self::Policy(key) => operator.discovery.knows(key),
            // Its policy hands it out again.
            Self::Request { .. } => false,
        }
    }
}

/// Connects the caches to the queue.
pub fn subscribe(operator: &Arc<Operator>) {
    let caches = &operator.caches;
    caches.report_unreadable(&operator.events);
    pools::subscribe(operator);
    schedule::subscribe(operator);
    discovery::start(operator);

    let queue = operator.queue.clone();
    caches.scans.subscribe(move |change| {
        if change.new.is_some() && !change.is_own_write() {
            let is_new = change.new_value().is_some_and(|scan| scan.state() == ScanState::Init);
            queue
                .add(Task::Scan(change.key.clone()), if is_new { Priority::Start } else { Priority::Finish });
        }
    });
    let queue = operator.queue.clone();
    caches.workloads.subscribe(&caches.scans, move |scan| queue.add(Task::Scan(scan), Priority::Finish));
}

impl Key for Task {
    fn namespace(&self) -> &Arc<str> {
        static CLUSTER: LazyLock<Arc<str>> = LazyLock::new(Arc::default);
        match self {
            Self::Scan(key) | Self::Schedule(key) | Self::Policy(key) | Self::Request { policy: key, .. } => {
                &key.namespace
            }
            Self::Pools => &CLUSTER,
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scan(key) => write!(f, "Scan {key}"),
            Self::Schedule(key) => write!(f, "ScheduledScan {key}"),
            Self::Policy(key) => write!(f, "discovery policy {key}"),
            Self::Request { request, .. } => write!(f, "UpdateRequest {request}"),
            Self::Pools => f.write_str("ScanPools"),
        }
    }
}
