//! Whether a Scan needs a slot.

use scanmill_api::{AttemptOutcome, Scan, ScanState};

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
    let is_held_back = scan.spec.suspend || scan.metadata.deletion_timestamp.is_some();
    let unstarted = if is_held_back { Demand::Paused } else { Demand::Wanting };
    match (workloads.iter().find(|workload| workload.job.role == Role::Scanner), scan.state()) {
        (Some(scanner), _) if scanner.is_scanning() => Demand::Running,
        // It may only have lost the label that it is watched by.
        (Some(scanner), ScanState::Scanning) if scanner.job.end.is_none() && scanner.success().is_none() => {
            Demand::Unproven
        }
        (None, ScanState::Scanning) => match scan.runner().map(|runner| runner.outcome) {
            None => Demand::Unproven,
            _ if scan.open_attempt().is_some() => Demand::Running,
            Some(Some(AttemptOutcome::Succeeded)) => Demand::Over,
            // Its next attempt takes a slot anew.
            Some(_) => unstarted,
        },
        (None, ScanState::Init) => unstarted,
        _ => Demand::Over,
    }
}
