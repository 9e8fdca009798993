//! The command line.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use serde::Serialize;

use crate::scenario::Subject;

/// Runs load scenarios against scanmill, another operator and bare Jobs, and compares them.
#[derive(Debug, Parser)]
#[command(name = "cargo xtask load", bin_name = "cargo xtask load")]
pub struct Options {
    /// Scenario files, or names of those in loadtest/scenarios
    #[arg(required = true, value_name = "SCENARIO")]
    pub scenarios: Vec<String>,
    /// Runs for each subject. The report gives their medians
    #[arg(long, default_value = "1")]
    pub runs: NonZeroUsize,
    /// Scans in each scenario's first group, or children of a cascade
    #[arg(long)]
    pub size: Option<NonZeroU32>,
    /// Multiply the count of every group, and of each kind of noise
    #[arg(long, value_name = "FACTOR", conflicts_with = "size")]
    pub scale: Option<f64>,
    /// Run only these of a scenario's subjects
    #[arg(long, value_delimiter = ',', value_name = "SUBJECTS")]
    pub only: Vec<Subject>,
    /// Folder for results.json and index.html
    #[arg(long, default_value = "target/load", value_name = "FOLDER")]
    pub out: PathBuf,
    /// An earlier results.json, whose runs of the peer and of bare Jobs need not be repeated
    #[arg(long, value_name = "FILE")]
    pub reuse: Vec<PathBuf>,
    /// Call a run stuck when nothing has happened for this long
    #[arg(long, default_value = "120", value_name = "SECONDS")]
    pub patience: u32,

    /// Use this file's current context, in place of a control plane for each run
    #[arg(long, value_name = "FILE", conflicts_with_all = ["peer", "default_qps"], help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,
    /// Leave the Job controller and the scheduler at Kubernetes' request rates, in place of 1,000 a second
    #[arg(long, help_heading = "Cluster")]
    pub default_qps: bool,
    /// Let the harness play the nodes, on etcd 3.4, so that no Go program has to be compiled
    #[arg(long, help_heading = "Cluster")]
    pub no_kwok: bool,
    /// [default: minio with a peer, else store]
    #[arg(long, help_heading = "Cluster")]
    storage: Option<Storage>,

    /// The scanmill binary [default: built from this checkout]
    #[arg(long, value_name = "FILE", help_heading = "Operators")]
    pub scanmill: Option<PathBuf>,
    /// One more argument for `scanmill operator`
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true, help_heading = "Operators")]
    pub flag: Vec<String>,
    /// The binary of another operator that serves secureCodeBox's API
    #[arg(long, value_name = "FILE", requires = "peer_crds", help_heading = "Operators")]
    pub peer: Option<PathBuf>,
    /// Its CRDs, as a file or a folder
    #[arg(long, value_name = "PATH", requires = "peer", help_heading = "Operators")]
    pub peer_crds: Option<PathBuf>,
    /// One more argument for the peer
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true, help_heading = "Operators")]
    pub peer_flag: Vec<String>,
    /// One more variable for the peer
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, help_heading = "Operators")]
    pub peer_env: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Storage {
    Minio,
    /// `scanmill store`
    Store,
}

impl Options {
    pub fn storage(&self) -> Storage {
        self.storage.unwrap_or(if self.peer.is_some() { Storage::Minio } else { Storage::Store })
    }

    pub fn includes(&self, subject: Subject) -> bool {
        (self.only.is_empty() || self.only.contains(&subject))
            && (subject != Subject::Peer || self.peer.is_some())
    }

    /// What every run stands on, in words.
    pub fn setting(&self) -> String {
        let plane = match (&self.kubeconfig, self.default_qps) {
            (Some(file), _) => format!("The cluster of {}", file.display()),
            (None, true) => "A private control plane at its default QPS".into(),
            (None, false) => "A private control plane at 1,000 QPS".into(),
        };
        let nodes = if self.no_kwok { "nodes played by the harness" } else { "kwok nodes" };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let build = if cfg!(debug_assertions) { ", in a DEBUG BUILD" } else { "" };
        format!("{plane}, with {nodes}, on {cores} cores{build}")
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it has no `=`")
}
