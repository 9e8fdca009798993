//! The keys of the work queue.

use std::fmt;
use std::sync::{Arc, LazyLock};

use scanmill_runtime::ObjectKey;
use scanmill_runtime::queue::Key;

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
