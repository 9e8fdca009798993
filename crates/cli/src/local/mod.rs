//! Runs Scans with no cluster: the operator's decisions, with a process in place of each scanner's pod.

mod command;
mod driver;
mod needs;
mod scanner;
mod stand_in;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use scanmill_api::Scan;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

pub use self::stand_in::StandIn;

/// A Scan that has come as far as it can.
pub struct Ended {
    pub scan: Scan,
    pub findings: Option<PathBuf>,
}

pub struct Settings {
    pub parallel: usize,
    /// Show all that the scanners print.
    pub follow: bool,
}

/// Runs the Scans and their cascades, in the order they start. `None` means that a signal ended it all.
pub async fn run(cluster: StandIn, scratch: &Path, settings: &Settings) -> Result<Option<Vec<Ended>>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;

    let parallel = settings.parallel.min(cluster.pool_limit);
    let mut waiting = VecDeque::from(cluster.scans.clone());
    let (cluster, mut running, mut ended) = (Arc::new(cluster), JoinSet::new(), Vec::new());
    loop {
        while running.len() < parallel
            && let Some(scan) = waiting.pop_front()
        {
            let number = ended.len() + running.len();
            let driven =
                driver::drive(cluster.clone(), scan, scratch.join(number.to_string()), settings.follow);
            running.spawn(async move { driven.await.map(|(ended, children)| (number, ended, children)) });
        }
        let next = tokio::select! {
            next = running.join_next() => next,
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
            _ = hangup.recv() => None,
        };
        match next.map(|joined| joined?) {
            Some(Ok((number, scan, children))) => {
                ended.push((number, scan));
                waiting.extend(children);
            }
            None if running.is_empty() => break,
            stop => {
                // Each task kills its scanner as it is dropped.
                running.shutdown().await;
                return stop.transpose().map(|_| None);
            }
        }
    }
    ended.sort_by_key(|(number, _)| *number);
    Ok(Some(ended.into_iter().map(|(_, scan)| scan).collect()))
}
