//! Whether a Scan needs a slot.

use scanmill_api::{Scan, ScanState};

use crate::job::Role;
use crate::workload::Workload;

/// What a Scan needs from the pools, as far as it and its known Jobs tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Its scanner runs.
    Running,
    /// Its status says that its scanner runs, but no such Job is known.
    Unproven,
    /// It may start.
    Wanting,
    /// It may not start now. If it was about to, a Job may exist that is not known yet.
    Paused,
    Over,
}

pub fn demand(scan: &Scan, workloads: &[Workload]) -> Demand {
    match (workloads.iter().find(|workload| workload.job.role == Role::Scanner), scan.state()) {
        (Some(scanner), _) if scanner.is_scanning() => Demand::Running,
        // It may only have lost the label that it is watched by.
        (Some(scanner), ScanState::Scanning) if scanner.job.end.is_none() && scanner.success().is_none() => {
            Demand::Unproven
        }
        (None, ScanState::Scanning) => Demand::Unproven,
        (None, ScanState::Init) if scan.spec.suspend || scan.metadata.deletion_timestamp.is_some() => {
            Demand::Paused
        }
        (None, ScanState::Init) => Demand::Wanting,
        _ => Demand::Over,
    }
}
