//! `scanmill crds`.

use std::io::Write;

use scanmill_api::{crd, manual};

#[derive(Debug, clap::Args)]
pub struct Crds {
    /// Print a reference of their fields instead
    #[arg(long)]
    markdown: bool,
}

impl Crds {
    pub fn run(self) -> anyhow::Result<()> {
        let text =
            if self.markdown { manual::markdown() } else { serde_saphyr::to_string_multiple(&crd::all())? };
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}
