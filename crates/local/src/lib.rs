//! Runs Scans with no cluster: the operator's decisions, with a process in place of each scanner's pod.
//!
//! A [`StandIn`] holds the resources, as the API server would. [`run`] takes its Scans to their end, and tells
//! an [`Observer`] how they go. Reading manifests and showing progress are the caller's work.

mod command;
mod driver;
mod needs;
mod observer;
mod scanner;
mod stand_in;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use scanmill_api::Scan;
use tokio::task::JoinSet;

pub use self::observer::Observer;
pub use self::stand_in::{Refusal, StandIn};

/// A Scan that has come as far as it can.
pub struct Ended {
    pub scan: Scan,
    pub findings: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Settings {
    pub parallel: usize,
    /// Show all that the scanners print.
    pub follow: bool,
    pub observer: Arc<dyn Observer>,
}

/// Runs the Scans and their cascades, in the order they start. `None` means that `stop` ended it all.
pub async fn run(
    cluster: StandIn,
    scratch: &Path,
    settings: &Settings,
    stop: impl Future<Output = ()>,
) -> Result<Option<Vec<Ended>>> {
    let mut stop = std::pin::pin!(stop);
    let parallel = settings.parallel.min(cluster.pool_limit);
    let mut waiting = VecDeque::from(cluster.scans.clone());
    let (cluster, mut running, mut ended) = (Arc::new(cluster), JoinSet::new(), Vec::new());
    let lineages = Arc::default();
    loop {
        while running.len() < parallel
            && let Some(scan) = waiting.pop_front()
        {
            let number = ended.len() + running.len();
            let driven = driver::drive(
                cluster.clone(),
                Arc::clone(&lineages),
                scan,
                scratch.join(number.to_string()),
                settings.clone(),
            );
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
    ended.sort_by_key(|(number, _)| *number);
    Ok(Some(ended.into_iter().map(|(_, scan)| scan).collect()))
}
