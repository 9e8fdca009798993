//! The sidecar that uploads a scanner's result.
//!
//! It runs as a native sidecar and sleeps, without a request or a timer, until the kubelet sends SIGTERM or the
//! operator nudges it. A stored result counts as proof that the scanner succeeded, so it uploads only once it
//! knows that. Beside a parser or a hook, it is the [`relay`] to their files instead. In a runner,
//! it is the [`agent`] that runs one scan after another.

mod agent;
mod bundle;
mod grants;
mod nudge;
mod pod;
mod ready;
mod relay;
mod report;
mod result_file;
mod scanner;
mod upload;

use std::{net::SocketAddr, path::PathBuf, process::ExitCode};

use clap::Parser;
use scanmill_transfer::Secret;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{
    grants::Grants,
    pod::OwnPod,
    relay::Relay,
    report::{Failure, Report},
    upload::{Destination, storage_client},
};

/// Uploads a scanner's result file once the scanner has succeeded
#[derive(Parser)]
#[command(version, after_help = report::help(), args_conflicts_with_subcommands = true)]
struct Args {
    #[command(subcommand)]
    runner: Option<agent::Command>,
    /// Wait until the lurker in this container can take SIGTERM, then exit
    #[arg(long)]
    ready: bool,
    /// Serve a parser's or hook's files at this address until SIGTERM
    #[arg(long, value_name = "ADDRESS", conflicts_with = "ready")]
    relay: Option<SocketAddr>,
    /// Write the system's CA certificates and those in SCANMILL_TRUSTED_CA to this file, then exit
    #[arg(long, value_name = "PATH", conflicts_with_all = ["ready", "relay"])]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    task: Option<Task>,
    /// Where to leave one line on how it ended
    #[arg(long, value_name = "PATH", default_value = "/dev/termination-log")]
    termination_log: PathBuf,
    /// Folder that the result may not link out of; for a result elsewhere, the result's own folder
    #[arg(long, value_name = "PATH", default_value = result_file::RESULTS_FOLDER)]
    results_dir: PathBuf,
    /// Folder with the service account's `token` and `ca.crt`, and the `grants-token` for the operator
    #[arg(long, value_name = "PATH", default_value = scanmill_protocol::pod::CREDENTIALS_FOLDER)]
    service_account_dir: PathBuf,
    /// File that stops being empty when the operator has seen the scanner succeed
    #[arg(long, value_name = "PATH")]
    nudge_file: Option<PathBuf>,
}

#[derive(clap::Args)]
#[group(conflicts_with_all = ["ready", "relay", "bundle"])]
struct Task {
    /// Name of the scanner's container
    #[arg(long, value_name = "NAME")]
    container: String,
    /// The result file
    #[arg(long, value_name = "PATH")]
    file: PathBuf,
    /// Signed URL to upload it to [default: the one that SCANMILL_GRANTS_URL gives]
    #[arg(long)]
    url: Option<Secret>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // First of all: the kernel drops a signal that PID 1 has no handler for.
    let terminate = signal(SignalKind::terminate());
    let args = Args::parse();
    let report = Report::new(&args.termination_log);
    if let Some(command) = &args.runner {
        return command.run(terminate).await;
    }
    if let Some(path) = &args.bundle {
        return bundle::write(path).map_or_else(|failure| report.end(Err(failure)), |()| ExitCode::SUCCESS);
    }
    let ended = match (&args.task, args.relay, terminate) {
        (None, None, _) => return ready::wait().await,
        (_, _, Err(error)) => Err(Failure::Usage(format!("cannot handle SIGTERM: {error}"))),
        (Some(task), _, Ok(terminate)) => lurk(&args, task, terminate, &report).await,
        (None, Some(address), Ok(terminate)) => match relay(&args, address, terminate).await {
            Ok(()) => return ExitCode::SUCCESS,
            Err(failure) => Err(failure),
        },
    };
    report.end(ended)
}

/// Returns the number of bytes uploaded.
async fn lurk(args: &Args, task: &Task, mut terminate: Signal, report: &Report<'_>) -> Result<u64, Failure> {
    let url = task.url.as_ref().map(|url| url.expose().parse()).transpose();
    let url = url.map_err(|error| Failure::Usage(format!("--url: {error}")))?;
    let mut destination =
        Destination { url, client: storage_client(grants::authority())?, grants: args.grants()? };
    if destination.url.is_none() && destination.grants.is_none() {
        return Err(Failure::Usage("neither --url nor SCANMILL_GRANTS_URL is given".into()));
    }
    let pod = OwnPod::from_env(&args.service_account_dir)?;
    let _announcement = ready::announce();

    let succeeded = async {
        tokio::select! {
            biased;
            () = nudge::arrives(args.nudge_file.as_deref()) => Ok(true),
            _ = terminate.recv() => {
                let confirmed = scanner::confirm_success(async || pod.read().await, &task.container, report);
                confirmed.await.map(|()| false)
            }
        }
    };
    let prepared = async {
        destination.prepare().await;
        std::future::pending().await
    };
    let is_nudged = tokio::select! {
        is_nudged = succeeded => is_nudged?,
        never = prepared => never,
    };
    let ended =
        async { destination.persist(result_file::open(&task.file, &args.results_dir)?, report).await };
    let ended = ended.await;
    if is_nudged {
        report.note(&report::summary(&ended));
        // The kubelet would start a sidecar that exits again.
        terminate.recv().await;
    }
    ended
}

async fn relay(args: &Args, address: SocketAddr, mut terminate: Signal) -> Result<(), Failure> {
    let grants = args.grants()?.ok_or_else(|| Failure::Usage("SCANMILL_GRANTS_URL is not set".into()))?;
    Relay { grants, client: storage_client(grants::authority())? }.start(address).await?;
    let _announcement = ready::announce();
    terminate.recv().await;
    Ok(())
}

impl Args {
    fn grants(&self) -> Result<Option<Grants>, Failure> {
        Grants::from_env(self.service_account_dir.join(scanmill_protocol::pod::GRANTS_TOKEN))
    }
}

/// A variable that is set and not blank.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
