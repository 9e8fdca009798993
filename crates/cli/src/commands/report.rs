//! `scanmill report`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use clap::Args;
use scanmill_api::ScanState;
use tempfile::NamedTempFile;

use crate::cluster::{Connection, Name};

#[derive(Debug, Args)]
pub struct Report {
    /// A Scan, or scheduledscan/NAME for its latest run
    scan: Name,
    #[command(flatten)]
    connection: Connection,
}

impl Report {
    pub async fn run(self) -> Result<()> {
        // A report holds whatever the scanned system sent, a terminal's commands included.
        ensure!(
            !io::stdout().is_terminal(),
            "a report is not safe to show as it is: send it to a file or a pager"
        );
        let cluster = self.connection.open().await?;
        let (scan, mut file) = (cluster.latest(&self.scan).await?, NamedTempFile::new()?);
        let has_link = scan.status.as_ref().is_some_and(|status| status.raw_result_download_link.is_some());
        ensure!(
            scan.state() > ScanState::Scanning && has_link,
            "Scan {} has no report: it is {:?}",
            scan.name(),
            scan.state()
        );
        let fetched = cluster.download_report(&scanmill_transfer::Client::new(), &scan, file.path()).await;
        fetched.with_context(|| format!("cannot fetch the report of Scan {}", scan.name()))?;
        let mut stdout = io::stdout().lock();
        io::copy(&mut file, &mut stdout)?;
        Ok(stdout.flush()?)
    }
}
