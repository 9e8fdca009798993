//! One module for each subcommand.

mod crds;
mod job;
mod parse;
mod run;
mod serve;
mod store_key;
mod uninstall;

use anyhow::Result;

use crate::exit::Exit;

/// Runs security scanners on Kubernetes, and reads what they find
#[derive(Debug, clap::Parser)]
#[command(name = "scanmill", version)]
pub enum Command {
    /// Run the Scans in some manifests on this machine, with no cluster
    Run(Box<run::Run>),
    /// Print a scanner's report as a JSON array of findings
    Parse(parse::Parse),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Run the operator
    Operator(Box<serve::Operator>),
    /// Serve reports and findings from a folder, through signed URLs
    Store(serve::Store),
    /// Put a random signing key for the store into a Secret that has none
    #[command(hide = true)]
    StoreKey(store_key::StoreKey),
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
            Self::Parse(parse) => parse.run(),
            Self::Crds => crds::print(),
            Self::Operator(operator) => block_on(operator.run()),
            Self::Store(store) => block_on(store.run()),
            Self::StoreKey(key) => block_on(key.run()),
            Self::Uninstall(uninstall) => block_on(uninstall.run()),
            Self::Job(job) => block_on(job.run()),
        }
        .map(|()| Exit::Success)
    }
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
