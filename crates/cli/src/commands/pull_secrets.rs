//! `scanmill pull-secrets`, the init container that gives an image's scanner one Docker configuration.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use scanmill_plan::discovery::merge_pull_secrets;

#[derive(Debug, clap::Args)]
pub struct PullSecrets {
    /// The folder in which to write config.json
    merged: PathBuf,
    /// The folders at which the Secrets are mounted
    secrets: Vec<PathBuf>,
}

impl PullSecrets {
    pub fn run(self) -> Result<()> {
        let paths = self.secrets.iter().flat_map(|it| [it.join(".dockerconfigjson"), it.join(".dockercfg")]);
        let read = |path: PathBuf| {
            // The parser's own message could quote a password.
            let unreadable = |_| anyhow!("{} is not a JSON object", path.display());
            serde_json::from_slice(&fs::read(&path)?).map_err(unreadable)
        };
        let files = paths.filter(|path| path.exists()).map(read).collect::<Result<Vec<_>>>()?;
        Ok(fs::write(self.merged.join("config.json"), merge_pull_secrets(files).to_string())?)
    }
}
