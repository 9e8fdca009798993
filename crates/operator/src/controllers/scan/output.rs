//! Keeps the end of a scanner's output with its Scan. No Scan fails, or waits long, for the sake of that.

use std::io;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::LogParams;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::OutputSource;
use scanmill_process::relay;
use scanmill_protocol::Output;
use tokio::time::timeout;
use tokio_util::compat::FuturesAsyncReadCompatExt;

use super::Reconcile;
use crate::error::{Error, Result};

/// A node that is down does not refuse: it says nothing.
const LOG_PATIENCE: Duration = Duration::from_secs(3);
/// So that nodes which say nothing cannot take up all of the client's requests.
pub const LOG_READS_AT_ONCE: usize = 8;
const LOG_LINES: i64 = 1000;

impl Reconcile<'_> {
    pub(super) async fn keep_output(&mut self, from: &OutputSource, is_first: bool) -> Result {
        let output = match from {
            OutputSource::Runner => self.scans.runners.output_of(self.scan(), 0).map(|(_, output)| output),
            OutputSource::Pod { name, container, previous } => {
                let params = LogParams {
                    container: Some(container.clone()),
                    previous: *previous,
                    tail_lines: Some(LOG_LINES),
                    ..LogParams::default()
                };
                let log = self.room.wait_for(timeout(LOG_PATIENCE, self.read_log(name, &params))).await?;
                log.map_err(|elapsed| io::Error::from(elapsed).into())
                    .flatten()
                    .inspect_err(
                        |error| tracing::debug!(scan = %self.key, %error, "cannot read the scanner's log"),
                    )
                    .ok()
            }
        };
        let kept = match output.map(|output| output.to_file()) {
            Some(file) if !file.is_empty() => self.put(File::Output, file.into()).await,
            Some(_) if !is_first => self.discard(File::Output).await,
            _ => Ok(()),
        };
        match kept {
            Err(error @ (Error::Storage(_) | Error::Key(_))) => {
                tracing::warn!(scan = %self.key, %error, "cannot keep the scanner's output");
                Ok(())
            }
            kept => kept,
        }
    }

    async fn read_log(&self, pod: &str, params: &LogParams) -> Result<Output> {
        let _turn = self.scans.log_reads.acquire().await;
        let log = Api::<Pod>::namespaced(self.client().clone(), &self.key.namespace)
            .log_stream(pod, params)
            .await?;
        let mut output = Output::default();
        relay(Box::pin(log).compat(), |line| output.add_line(line)).await?;
        Ok(output)
    }
}
