//! `scanmill findings`.

use anyhow::Result;
use clap::Args;

use crate::cluster::{Connection, Selection};
use crate::exit::Exit;
use crate::report::Reporting;
use crate::results::{Results, Source};

#[derive(Debug, Args)]
pub struct Findings {
    /// Scans, scheduledscan/NAME for its last run with findings, or findings files [default: all Scans]
    #[arg(value_name = "SCAN|FILE")]
    names: Vec<Source>,
    /// Leave out the Scans that these started
    #[arg(long)]
    no_cascade: bool,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
}

impl Findings {
    pub async fn run(self) -> Result<Exit> {
        let baseline = self.reporting.baseline()?;
        let results = if self.names.is_empty() {
            let cluster = self.connection.open().await?;
            let scans = self.selection.scans(&cluster).await?;
            let results = Results::of_scans(&cluster, scans, !self.no_cascade).await?;
            Results { spans_namespaces: self.selection.all_namespaces, ..results }
        } else {
            Results::of_sources(&self.connection, &self.names, !self.no_cascade).await?
        };
        let title: Vec<_> = self.names.iter().map(ToString::to_string).collect();
        results.report(&self.reporting.view, &title.join(", "), baseline)
    }
}
