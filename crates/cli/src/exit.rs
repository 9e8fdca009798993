//! What the exit code says.

use std::io::{self, ErrorKind};
use std::process::ExitCode;

/// Code 2, a usage error, is clap's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Error = 1,
    /// A finding reached `--fail-on`.
    Findings = 3,
    /// Findings may be missing: a Scan failed, has not finished or did not reach a target.
    Incomplete = 4,
    /// These two are what a shell reports for SIGINT and SIGPIPE.
    Interrupted = 130,
    PipeClosed = 141,
}

impl Exit {
    /// Tells of the error, unless it is only that a reader such as `head` has had enough.
    pub fn after(error: &anyhow::Error) -> Self {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return Self::PipeClosed;
        }
        for line in format!("{error:#}").lines() {
            crate::terminal::say(format_args!("scanmill: {line}"));
        }
        Self::Error
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
