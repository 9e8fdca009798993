//! Why the operator did not start, and why a reconcile is to be tried again.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{name}: {problem}")]
    Setting { name: &'static str, problem: String },
    #[error(transparent)]
    Storage(#[from] scanmill_storage::SettingsError),
    #[error(transparent)]
    Lease(#[from] scanmill_runtime::lease::BadTiming),
    #[error("no cluster is configured: set KUBECONFIG, or run in a pod")]
    NoCluster(#[from] kube::config::InferConfigError),
    #[error("cannot make a client for the cluster")]
    Client(#[from] kube::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl StartError {
    pub(crate) fn setting(name: &'static str, problem: impl std::fmt::Display) -> Self {
        Self::Setting { name, problem: problem.to_string() }
    }
}

/// A fault that passes. Lasting ones are outcomes, which the plan turns into status.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("API request failed: {}", brief(.0))]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Storage(#[from] scanmill_transfer::Error),
    #[error(transparent)]
    Key(#[from] scanmill_storage::KeyError),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The stored object is not the one that the reconcile began with.
    #[error("the cache is behind")]
    Stale,
    /// The key has a place in line for a budget, and is woken when its turn comes.
    #[error("it waits for its turn")]
    Parked,
}

/// kube's own text goes on to dump the whole reply.
fn brief(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => format!("{} ({})", status.message, status.code),
        other => other.to_string(),
    }
}

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;
