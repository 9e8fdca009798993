//! The sidecar that uploads a scanner's result.
//!
//! It runs as a native sidecar and sleeps, without a request or a timer, until the kubelet sends SIGTERM or the
//! operator nudges it. A stored result counts as proof that the scanner succeeded, so it uploads only once it
//! knows that.

mod nudge;
mod pod;
mod ready;
mod renewal;
mod report;
mod result_file;
mod scanner;
mod upload;

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use scanmill_transfer::{Secret, SignedUrl};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{
    pod::OwnPod,
    renewal::Renewal,
    report::{Failure, Report},
};

/// Uploads a scanner's result file once the scanner has succeeded
#[derive(Parser)]
#[command(version, after_help = report::help())]
struct Args {
    /// Wait until the lurker in this container can take SIGTERM, then exit
    #[arg(long)]
    ready: bool,
    #[command(flatten)]
    task: Option<Task>,
    /// Where to leave one line on how it ended
    #[arg(long, value_name = "PATH", default_value = "/dev/termination-log")]
    termination_log: PathBuf,
    /// Folder that the result may not link out of; for a result elsewhere, the result's own folder
    #[arg(long, value_name = "PATH", default_value = "/home/securecodebox")]
    results_dir: PathBuf,
    /// Folder with the service account's `token` and `ca.crt`
    #[arg(long, value_name = "PATH", default_value = "/var/run/secrets/kubernetes.io/serviceaccount")]
    service_account_dir: PathBuf,
    /// File that stops being empty when the operator has seen the scanner succeed
    #[arg(long, value_name = "PATH")]
    nudge_file: Option<PathBuf>,
}

#[derive(clap::Args)]
#[group(conflicts_with = "ready")]
struct Task {
    /// Name of the scanner's container
    #[arg(long, value_name = "NAME")]
    container: String,
    /// The result file
    #[arg(long, value_name = "PATH")]
    file: PathBuf,
    /// Signed URL to upload it to
    #[arg(long)]
    url: Secret,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // First of all: the kernel drops a signal that PID 1 has no handler for.
    let terminate = signal(SignalKind::terminate());
    let args = Args::parse();
    let report = Report::new(&args.termination_log);
    let ended = match (&args.task, terminate) {
        (None, _) => return ready::wait().await,
        (Some(task), Ok(terminate)) => lurk(&args, task, terminate, &report).await,
        (Some(_), Err(error)) => Err(Failure::Usage(format!("cannot handle SIGTERM: {error}"))),
    };
    report.end(ended)
}

/// Returns the number of bytes uploaded.
async fn lurk(args: &Args, task: &Task, mut terminate: Signal, report: &Report<'_>) -> Result<u64, Failure> {
    let url: SignedUrl =
        task.url.expose().parse().map_err(|error| Failure::Usage(format!("--url: {error}")))?;
    let pod = OwnPod::from_env(&args.service_account_dir)?;
    let renewal = Renewal::from_env()?;
    let _announcement = ready::announce();

    let upload = async {
        let body = result_file::open(&task.file, &args.results_dir)?;
        upload::persist(body, url, renewal.as_ref(), report).await
    };
    tokio::select! {
        biased;
        () = nudge::arrives(args.nudge_file.as_deref()) => {
            let ended = upload.await;
            report.note(&report::summary(&ended));
            // The kubelet would start a sidecar that exits again.
            terminate.recv().await;
            ended
        }
        _ = terminate.recv() => {
            scanner::confirm_success(async || pod.read().await, &task.container, report).await?;
            upload.await
        }
    }
}

/// A variable that is set and not blank.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
