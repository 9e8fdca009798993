//! `scanmill await-webhook`, the last step of the chart's installation.

use anyhow::Result;
use kube::Config;

use crate::terminal::say;

#[derive(Debug, clap::Args)]
pub struct AwaitWebhook {
    /// A namespace in which this account may create Scans
    namespace: String,
}

impl AwaitWebhook {
    pub async fn run(self) -> Result<()> {
        let client = scanmill_runtime::client::direct(&Config::infer().await?)?;
        scanmill_operator::await_webhook(client, &self.namespace, |why| say(format_args!("Waiting: {why}")))
            .await;
        Ok(())
    }
}
