//! `scanmill operator` and `scanmill store`, which run until they are told to stop.

use anyhow::Result;
use clap::Args;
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
        Ok(store::serve(self.settings, shutdown::on_signal()?.cancelled_owned()).await?)
    }
}
