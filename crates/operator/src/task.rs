//! The keys of the work queue.

use std::fmt;
use std::sync::{Arc, LazyLock};

use scanmill_api::{ResourceMode, Scan};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::queue::Key;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    /// The scan, parse and hook reconcilers share this key, so no two of them ever hold one Scan.
    Scan(ObjectKey),
    Schedule(ObjectKey),
    Series(ObjectKey),
    /// The statuses of one namespace's exceptions. The cluster-scoped ones have no namespace.
    Exceptions(Arc<str>),
    /// Count the ScanPools' slots anew.
    Pools,
    Runners(CrewKey),
    /// A discovery policy. A cluster-scoped one has no namespace.
    Policy(ObjectKey),
    Request {
        policy: ObjectKey,
        request: ObjectKey,
    },
}

/// Names the runners that one ScanType has in one namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CrewKey {
    pub namespace: Arc<str>,
    pub mode: ResourceMode,
    pub scan_type: Arc<str>,
}

impl CrewKey {
    pub fn new(namespace: Arc<str>, mode: ResourceMode, scan_type: &str) -> Self {
        Self { namespace, mode, scan_type: scan_type.into() }
    }

    pub fn of(scan: &Scan) -> Self {
        Self::new(scan.namespace_name().into(), scan.spec.resource_mode, &scan.spec.scan_type)
    }
}

impl Key for Task {
    fn namespace(&self) -> &Arc<str> {
        static CLUSTER: LazyLock<Arc<str>> = LazyLock::new(Arc::default);
        match self {
            Self::Scan(key)
            | Self::Schedule(key)
            | Self::Series(key)
            | Self::Policy(key)
            | Self::Request { policy: key, .. } => &key.namespace,
            Self::Runners(key) => &key.namespace,
            Self::Exceptions(namespace) => namespace,
            Self::Pools => &CLUSTER,
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scan(key) => write!(f, "Scan {key}"),
            Self::Schedule(key) => write!(f, "ScheduledScan {key}"),
            Self::Series(key) => write!(f, "ScanSeries {key}"),
            Self::Exceptions(namespace) => write!(f, "exceptions in {namespace:?}"),
            Self::Policy(key) => write!(f, "discovery policy {key}"),
            Self::Request { request, .. } => write!(f, "UpdateRequest {request}"),
            Self::Runners(key) => write!(f, "runners of {} in {}", key.scan_type, key.namespace),
            Self::Pools => f.write_str("ScanPools"),
        }
    }
}
