//! `scanmill logs`.

use anyhow::Result;
use clap::Args;
use scanmill_api::ScanState;
use tokio_util::sync::CancellationToken;

use crate::cluster::{Connection, Name};
use crate::output;
use crate::terminal::say;

#[derive(Debug, Args)]
pub struct Logs {
    /// A Scan, or scheduledscan/NAME for its latest run
    scan: Name,
    /// Go on until the scanner has ended
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Logs {
    pub async fn run(self) -> Result<()> {
        let cluster = self.connection.open().await?;
        let scan = cluster.latest(&self.scan).await?;
        let (failed, mut printed) = (CancellationToken::new(), Ok(()));
        let print = |line: &str| {
            if let Err(error) = output::print_lines([line]) {
                printed = Err(error);
                failed.cancel();
            }
        };
        let shown = Box::pin(cluster.show_output(&scan, self.follow.then_some(&failed), print));
        if failed.run_until_cancelled(shown).await.transpose()? == Some(false) {
            let when =
                if scan.state() > ScanState::Scanning || self.follow { "that was kept" } else { "yet" };
            say(format_args!("The scanner of Scan {} has printed nothing {when}.", scan.name()));
        }
        printed
    }
}
