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
use crate::exit::Exit;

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
    let mut stop = Box::pin(stop_signal()?);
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
            () = &mut stop => None,
        };
        match next.map(|joined| joined?) {
            Some(Ok((number, scan, children))) => {
                ended.push((number, scan));
                waiting.extend(children);
            }
            None if running.is_empty() => break,
            failure => {
                // Each task kills its scanner as it is dropped.
                running.shutdown().await;
                return failure.transpose().map(|_| None);
            }
        }
    }
    // The handlers cannot be taken back, and Ctrl-C must still end a long report.
    tokio::spawn(async move {
        stop.await;
        std::process::exit(Exit::Interrupted as i32);
    });
    ended.sort_by_key(|(number, _)| *number);
    Ok(Some(ended.into_iter().map(|(_, scan)| scan).collect()))
}

/// Scanners have process groups of their own, so none of these reaches them from the terminal.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
