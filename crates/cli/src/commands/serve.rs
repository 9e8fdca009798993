//! `scanmill operator` and `scanmill store`, which run until they are told to stop.

use anyhow::Result;
use clap::Args;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use scanmill_runtime::shutdown;
use scanmill_storage::store;

use crate::logging::Logging;

#[derive(Debug, Args)]
pub struct Operator {
    #[command(flatten)]
    settings: scanmill_operator::Settings,
    #[command(flatten)]
    logging: Logging,
}

impl Operator {
    pub async fn run(self) -> Result<()> {
        self.logging.start()?;
        tracing::info!(version = env!("CARGO_PKG_VERSION"), "starting the operator");
        Ok(Box::pin(scanmill_operator::run(self.settings, shutdown::on_signal()?)).await?)
    }
}

#[derive(Debug, Args)]
pub struct Store {
    #[command(flatten)]
    settings: store::Settings,
    #[command(flatten)]
    logging: Logging,
}

impl Store {
    pub async fn run(self) -> Result<()> {
        self.logging.start()?;
        if let Err(error) = allow_all_open_files() {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
        Ok(store::serve(self.settings, shutdown::on_signal()?.cancelled_owned()).await?)
    }
}

/// A transfer holds a socket and a file, and some container runtimes start with a soft limit of 1,024.
fn allow_all_open_files() -> nix::Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)
}
