//! Everything besides the Scan that a pass's decisions depend on.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use scanmill_api::{Scan, ScheduledScan};

use crate::admission::Policies;
use crate::catalog::Catalog;
use crate::home::{KeyFields, Owner};
use crate::job::Role;
use crate::runner::Berth;
use crate::series::Membership;
use crate::workload::Workload;

pub struct World<'a> {
    pub now: Timestamp,
    /// The Jobs that the Scan's UID owns.
    pub workloads: &'a [Workload],
    pub catalog: &'a dyn Catalog,
    pub kin: &'a dyn Kin,
    pub seat: Seat,
    pub berth: Berth,
    /// The runner that the Scan's working status names, if the cache has its Job.
    pub runner: Option<&'a Workload>,
    /// The TolerationPolicies of the namespace. `None` while it is not known which those are.
    pub policies: Option<&'a Policies<'a>>,
    pub limits: &'a Limits,
}

/// The objects that a Scan belongs to, and those that belong to it.
pub trait Kin: Sync {
    /// How many follow-up Scans it has. `None` while some may be unknown.
    fn follow_ups(&self) -> Option<usize>;

    /// The schedule that started it, with all of that schedule's Scans.
    fn schedule(&self) -> Option<(Arc<ScheduledScan>, Vec<Arc<Scan>>)>;

    fn cascade_end(&self) -> CascadeEnd;

    /// The object that has the kind and the name of a former owner now.
    fn namesake(&self, owner: &Owner) -> Option<OwnerReference>;

    /// The series that it is a run of.
    fn series(&self, scan: &Scan) -> Option<Membership>;
}

/// When a Scan's follow-ups, and all of theirs, had finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CascadeEnd {
    /// With no time if there are none.
    At(Option<Timestamp>),
    /// The one that ends it wakes the Scan.
    NotYet,
    /// Some may not be known yet.
    Unknown,
}

/// For a Scan that has no kin.
pub struct Alone;

impl Kin for Alone {
    fn follow_ups(&self) -> Option<usize> {
        Some(0)
    }

    fn schedule(&self) -> Option<(Arc<ScheduledScan>, Vec<Arc<Scan>>)> {
        None
    }

    fn cascade_end(&self) -> CascadeEnd {
        CascadeEnd::At(None)
    }

    fn namesake(&self, _: &Owner) -> Option<OwnerReference> {
        None
    }

    fn series(&self, _: &Scan) -> Option<Membership> {
        None
    }
}

/// What the ScanPools have on record for the Scan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Seat {
    #[default]
    None,
    InLine,
    /// It may run, and no pool limits it.
    Free,
    /// It holds a slot that another Scan might want.
    Scarce,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// Larger reports are parsed in a Job.
    pub in_process_report_bytes: u64,
    /// Larger findings are changed in a Job.
    pub in_process_findings_bytes: u64,
    /// How long a container may be unable to start before its Scan fails.
    pub start_patience: SignedDuration,
    /// How long after the scanner's end its report may still arrive.
    pub upload_window: SignedDuration,
    /// For Scans that set no `ttlSecondsAfterFinished`.
    pub default_ttl: Option<SignedDuration>,
    pub key_fields: KeyFields,
    /// Runners need an operator that pods can reach.
    pub allows_runners: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            in_process_report_bytes: u64::MAX,
            in_process_findings_bytes: u64::MAX,
            start_patience: SignedDuration::from_mins(3),
            upload_window: crate::job::JobSettings::default().upload_window,
            default_ttl: None,
            key_fields: KeyFields::default(),
            allows_runners: false,
        }
    }
}

impl<'a> World<'a> {
    pub(super) fn workload(&self, role: &Role) -> Option<&'a Workload> {
        self.workloads.iter().find(|workload| workload.job.role == *role)
    }
}
