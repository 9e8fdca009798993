//! The log of the long-running commands.

use std::io::IsTerminal;

use clap::{Args, ValueEnum};
use tracing_subscriber::EnvFilter;

#[derive(Debug, Args)]
#[command(next_help_heading = "Logging", about = None, long_about = None)]
pub struct Logging {
    /// The form of each line
    #[arg(long, env = "SCANMILL_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// A level, or a filter such as info,scanmill_operator=debug
    #[arg(long, env = "RUST_LOG", value_name = "FILTER", default_value = "info")]
    log_level: String,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    pub fn start(&self) -> anyhow::Result<()> {
        let filter = format!("{},{}", self.log_level, scanmill_runtime::client::LOG_DIRECTIVE);
        let filter = EnvFilter::try_new(filter).map_err(|error| anyhow::anyhow!("--log-level: {error}"))?;
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        match self.log_format {
            Format::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
            Format::Json => log.json().flatten_event(true).init(),
        }
        Ok(())
    }
}
