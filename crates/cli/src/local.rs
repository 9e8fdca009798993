//! Joins a run with no cluster to the manifests, the terminal and its signals.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use scanmill_api::Scan;
use scanmill_local::{Ended, Observer, Settings, StandIn};
use tokio::signal::unix::{SignalKind, signal};

use crate::exit::Exit;
use crate::manifest::{Document, Fault};
use crate::progress::Progress;
use crate::terminal::say;

/// The faults are all that cannot be read, or else all that cannot run here.
pub fn stand_in(documents: &[Result<Document, Fault>]) -> Result<StandIn, Vec<Fault>> {
    let (mut resources, mut faults) = (Vec::new(), Vec::new());
    for document in documents {
        match document.as_ref().map(|document| (document, document.resource())) {
            Ok((document, Ok(resource))) => resources.extend(resource.map(|resource| (document, resource))),
            Ok((_, Err(found))) => faults.extend(found),
            Err(fault) => faults.push(fault.clone()),
        }
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    StandIn::new(resources)
        .map_err(|refusals| refusals.into_iter().map(|it| it.origin.fault("", it.cause)).collect())
}

/// `None` means that a signal ended the run.
pub async fn run(
    cluster: StandIn,
    scratch: &Path,
    parallel: usize,
    follow: bool,
) -> Result<Option<Vec<Ended>>> {
    let settings = Settings { parallel, follow, observer: Arc::new(Narrator::default()) };
    let mut stop = Box::pin(stop_signal()?);
    let Some(ended) = scanmill_local::run(cluster, scratch, &settings, &mut stop).await? else {
        return Ok(None);
    };
    // The handlers cannot be taken back, and Ctrl-C must still end a long report.
    tokio::spawn(async move {
        stop.await;
        std::process::exit(Exit::Interrupted as i32);
    });
    Ok(Some(ended))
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

#[derive(Default)]
struct Narrator {
    progress_by_uid: Mutex<HashMap<String, Progress>>,
}

impl Observer for Narrator {
    fn saved(&self, scan: &Scan) {
        let mut progress = self.progress_by_uid.lock().unwrap_or_else(PoisonError::into_inner);
        progress.entry(scan.uid_str().into()).or_default().note(scan);
    }

    fn warned(&self, scan: &str, message: &str) {
        say(format_args!("{scan}: warning: {message}"));
    }

    fn printed(&self, scan: &str, line: &str) {
        say(format_args!("{scan} | {line}"));
    }

    fn retrying(&self, scan: &str, exit_code: i32, retry: i32, limit: i32) {
        say(format_args!("{scan}: exit code {exit_code}; retry {retry} of {limit}"));
    }
}
