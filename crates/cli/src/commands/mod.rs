//! One module for each subcommand.

mod accept;
mod await_webhook;
mod cancel;
mod coverage;
mod crds;
mod dashboard;
mod diff;
mod explain;
mod findings;
mod job;
mod keys;
mod logs;
mod parse;
mod pull_secrets;
mod report;
mod rerun;
mod run;
mod scan;
mod serve;
mod tree;
mod trigger;
mod uninstall;
mod validate;

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;

use crate::exit::Exit;

/// Runs security scanners on Kubernetes, and reads what they find
#[derive(Debug, clap::Parser)]
#[command(name = "scanmill", version)]
pub enum Command {
    /// Run the Scans in some manifests on this machine, with no cluster
    Run(Box<run::Run>),
    /// Start a Scan in the cluster
    Scan(Box<scan::Scan>),
    /// Start a run of a ScheduledScan now
    Trigger(Box<trigger::Trigger>),
    /// Run a Scan that has ended again, as a new one
    Rerun(Box<rerun::Rerun>),
    /// End a Scan and those it started, and keep their records
    Cancel(Box<cancel::Cancel>),
    /// Open a live page of findings and Scans in the browser
    Dashboard(Box<dashboard::Dashboard>),
    /// Show what is open now, or the findings of some Scans or files
    Findings(Box<findings::Findings>),
    /// Show which findings are new, fixed or unchanged since an earlier run
    Diff(Box<diff::Diff>),
    /// Keep findings out of gates, counts and messages until a date
    Accept(Box<accept::Accept>),
    /// Show how many of the discovered targets are scanned, and which are not
    Coverage(Box<coverage::Coverage>),
    /// Write a Scan's report, as its scanner wrote it
    Report(Box<report::Report>),
    /// Show Scans with those they started, their states and their counts
    Tree(Box<tree::Tree>),
    /// Say why a Scan waits or failed, and where its Jobs' placement came from
    Explain(Box<explain::Explain>),
    /// Show what a Scan's scanner has printed, also once its pod is gone
    Logs(Box<logs::Logs>),
    /// Print a scanner's report as a JSON array of findings
    Parse(parse::Parse),
    /// Check manifests as the API server and the webhook would, with no cluster
    Validate(validate::Validate),
    /// Print the CustomResourceDefinitions
    Crds(crds::Crds),
    /// Print a script that makes a shell complete these commands
    Completion { shell: clap_complete::Shell },
    /// Run the operator
    Operator(Box<serve::Operator>),
    /// Serve reports and findings from a folder, through signed URLs
    Store(Box<serve::Store>),
    /// Put an installation's keys into the Secrets that have none
    #[command(hide = true)]
    Keys(keys::Keys),
    /// Wait until the API server reaches the operator's webhook
    #[command(hide = true)]
    AwaitWebhook(await_webhook::AwaitWebhook),
    /// Merge a pod's pull secrets for the scanner of its image
    #[command(hide = true)]
    PullSecrets(pull_secrets::PullSecrets),
    /// Take the finalizer off Scans once the operator is gone. Their stored files are kept
    Uninstall(uninstall::Uninstall),
    /// Run a built-in parser or hook in a Scan's Job
    #[command(subcommand, hide = true)]
    Job(job::Job),
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Run(run) => return block_on(run.run()),
            Self::Scan(scan) => return block_on(scan.run()),
            Self::Trigger(trigger) => return block_on(trigger.run()),
            Self::Findings(findings) => return block_on(findings.run()),
            Self::Diff(diff) => return block_on(diff.run()),
            Self::Rerun(rerun) => return block_on(rerun.run()),
            Self::Coverage(coverage) => return block_on(coverage.run()),
            Self::Cancel(cancel) => block_on(cancel.run()),
            Self::Dashboard(dashboard) => block_on(dashboard.run()),
            Self::Accept(accept) => block_on(accept.run()),
            Self::Report(report) => block_on(report.run()),
            Self::Tree(tree) => block_on(tree.run()),
            Self::Explain(explain) => block_on(explain.run()),
            Self::Logs(logs) => block_on(logs.run()),
            Self::Completion { shell } => print_completion(shell),
            Self::Parse(parse) => parse.run(),
            Self::Validate(validate) => validate.run(),
            Self::Crds(crds) => crds.run(),
            Self::Operator(operator) => block_on(operator.run()),
            Self::Store(store) => block_on(store.run()),
            Self::Keys(keys) => block_on(keys.run()),
            Self::AwaitWebhook(wait) => block_on(wait.run()),
            Self::PullSecrets(secrets) => secrets.run(),
            Self::Uninstall(uninstall) => block_on(uninstall.run()),
            Self::Job(job) => block_on(job.run()),
        }
        .map(|()| Exit::Success)
    }
}

fn print_completion(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "scanmill", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("it has no =")
}

/// More threads than this only add memory: the API server is the limit long before they are.
const MAX_THREADS: usize = 4;

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let threads = std::thread::available_parallelism()?.get().min(MAX_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}
