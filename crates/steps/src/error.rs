//! What can go wrong. No message holds a secret or a receiver's URL, so each may go into a status or an Event.

use std::fmt::{self, Display};

/// The hook's settings cannot be used. Trying again does not help until they change.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum SetupError {
    #[error("{0} is not set")]
    Missing(String),
    #[error("{setting} {problem}")]
    Invalid { setting: String, problem: String },
    #[error("the built-in hook does not support {0}; use the hook's image for that")]
    Unsupported(String),
}

impl SetupError {
    pub(crate) fn invalid(setting: &str, problem: impl Into<String>) -> Self {
        Self::Invalid { setting: setting.to_owned(), problem: problem.into() }
    }
}

/// Every receiver has had all its attempts, and `sent` of them took their message.
#[derive(Debug, thiserror::Error)]
#[error("{}", failures.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))]
pub struct DeliveryError {
    pub failures: Vec<ChannelFailure>,
    pub sent: usize,
}

impl DeliveryError {
    /// For a hook that has just one receiver.
    pub(crate) fn of(channel: &str, cause: String) -> Self {
        Self { failures: vec![ChannelFailure { channel: channel.into(), cause }], sent: 0 }
    }
}

/// A receiver that did not get its message.
#[derive(Debug, PartialEq, Eq)]
pub struct ChannelFailure {
    pub channel: String,
    pub cause: String,
}

impl Display for ChannelFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.channel, self.cause)
    }
}
