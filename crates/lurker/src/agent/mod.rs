//! A runner's agent: the first process of the scanner's own container, which runs one Scan after another.

mod attempt;
mod calls;
mod kit;
mod leftovers;

use std::{cell::RefCell, io, path::PathBuf, process::ExitCode, time::Duration};

use reqwest::Url;
use scanmill_protocol::{Order, Output, Task, Work};
use tokio::{
    signal::unix::Signal,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use self::{
    attempt::{Bench, Stops},
    calls::Calls,
    kit::Kit,
};
use crate::{
    grants::Grants,
    report::{Failure, Report, log},
    result_file::RESULTS_FOLDER,
    upload::storage_client,
};

/// Between two calls while a scanner runs.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// An agent with no scanner running ends after this long without a leader, as when scanmill has been removed.
const ABANDONED: Duration = Duration::from_hours(1);
/// The code of a scanner that SIGTERM has ended.
const TERMINATED: u8 = 143;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy this program, and the certificates that it trusts, into a folder
    Install { kit: PathBuf },
    /// Run the Scans that the operator hands out, until it has no more
    Serve(Settings),
}

#[derive(clap::Args)]
pub struct Settings {
    /// Where the operator gives out signed URLs
    #[arg(long, value_name = "URL")]
    grants_url: Url,
    /// The pod's token for the operator
    #[arg(long, value_name = "PATH")]
    token_file: PathBuf,
    /// The folder that `install` has filled
    #[arg(long, value_name = "PATH")]
    kit: PathBuf,
    /// The folder to empty after each scan
    #[arg(long, value_name = "PATH", default_value = RESULTS_FOLDER)]
    results_dir: PathBuf,
    /// The result file, from that folder
    #[arg(long, value_name = "PATH")]
    file: PathBuf,
    /// How long to keep trying to upload it
    #[arg(long, value_name = "SECONDS")]
    upload_window: u64,
}

impl Command {
    pub async fn run(&self, terminate: io::Result<Signal>) -> ExitCode {
        let ended = match (self, terminate) {
            (Self::Install { kit }, _) => Kit(kit).install().map(|()| ExitCode::SUCCESS),
            (Self::Serve(settings), Ok(terminate)) => serve(settings, terminate).await,
            (Self::Serve(_), Err(error)) => Err(Failure::Usage(format!("cannot handle SIGTERM: {error}"))),
        };
        ended.unwrap_or_else(|failure| Report::default().end(Err(failure)))
    }
}

async fn serve(settings: &Settings, mut terminate: Signal) -> Result<ExitCode, Failure> {
    leftovers::adopt_orphans()
        .map_err(|error| Failure::Usage(format!("cannot follow processes: {error}")))?;
    let kit = Kit(&settings.kit);
    let grants =
        Grants::new(settings.grants_url.clone(), settings.token_file.clone(), kit.authority()?.as_deref())?;
    let bench = Bench::new(settings, grants.clone(), storage_client(kit.bundle()?)?.through(kit.proxies()?));
    let (calls, leaving) = (Calls::new(grants), CancellationToken::new());
    let signalled = leaving.clone();
    tokio::spawn(async move { terminate.recv().await.map(|()| signalled.cancel()) });

    let mut held = None;
    loop {
        let call = timeout(ABANDONED, calls.call(|| held.clone(), bench.is_spent()));
        match leaving.run_until_cancelled(call).await {
            None => return Ok(ExitCode::SUCCESS),
            Some(Ok(Ok(Order::CarryOn { .. }))) => {}
            Some(Ok(Ok(Order::Drop))) => held = None,
            Some(Ok(Ok(Order::Run(task)))) => {
                held = Some(work(&task, &bench, &calls, &leaving).await);
                if leaving.is_cancelled() {
                    return Ok(TERMINATED.into());
                }
            }
            Some(ended) => {
                log(&ended
                    .ok()
                    .and_then(Result::err)
                    .unwrap_or_else(|| "no operator has answered for an hour".into()));
                return Ok(ExitCode::SUCCESS);
            }
        }
    }
}

/// Takes a task to its end, and tells the leader of it meanwhile. The scanner goes on while nobody leads.
async fn work(task: &Task, bench: &Bench<'_>, calls: &Calls, leaving: &CancellationToken) -> Work {
    log(&format!("Scan {}, attempt {}", task.ticket.scan, task.ticket.attempt));
    let (dropped, output) = (CancellationToken::new(), RefCell::<Output>::default());
    let so_far =
        |heard, ending| Work { ticket: task.ticket.clone(), output: output.borrow().since(heard), ending };
    let heartbeats = async {
        let mut sent = 0;
        loop {
            sleep(HEARTBEAT).await;
            match calls.call(|| Some(so_far(sent, None)), false).await {
                Ok(Order::CarryOn { heard }) => sent = heard,
                _ => dropped.cancel(),
            }
        }
    };
    tokio::select! {
        ending = bench.attempt(task, &output, Stops { leaving, dropped: &dropped }, calls) => so_far(0, Some(ending)),
        never = heartbeats => never,
    }
}
