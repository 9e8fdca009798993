//! How the lurker tells its end: an exit code, and one line that the kubelet copies into the pod's status.

use std::{
    cell::Cell,
    fs,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

pub const EXIT_CODES: &str = "\
Environment:
  NAMESPACE, POD_NAME                       This pod
  SCANMILL_RENEW_URL, SCANMILL_RENEW_TOKEN  Where to get a fresh upload URL

Exit codes:
  0  Uploaded
  2  Bad arguments or environment
  3  No result file
  4  The upload failed
  5  The scanner did not succeed, so nothing was uploaded
  6  Could not learn how the scanner ended";

/// The kubelet keeps the end of a longer message, and the start is what matters.
const MAX_LINE_CHARS: usize = 1000;

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    Usage(String),
    NoResult(String),
    Upload(String),
    ScannerFailed(String),
    ScannerUnknown(String),
}

impl Failure {
    fn parts(&self) -> (u8, &'static str, &str) {
        match self {
            Self::Usage(cause) => (2, "cannot start", cause),
            Self::NoResult(cause) => (3, "no result file", cause),
            Self::Upload(cause) => (4, "upload failed", cause),
            Self::ScannerFailed(cause) => (5, "nothing was uploaded", cause),
            Self::ScannerUnknown(cause) => (6, "could not learn how the scanner ended", cause),
        }
    }

    fn line(&self) -> String {
        let (_, heading, cause) = self.parts();
        format!("{heading}: {cause}")
    }
}

pub fn summary(ended: &Result<u64, Failure>) -> String {
    ended.as_ref().map_or_else(Failure::line, |size| format!("uploaded {size} bytes"))
}

/// Prints a line. Unlike `eprintln!`, it survives a log that has gone away.
pub fn log(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub struct Report<'a> {
    path: &'a Path,
    /// An outage gives the same line many times, and the log needs it once.
    last_logged: Cell<String>,
}

impl<'a> Report<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, last_logged: Cell::default() }
    }

    /// Leaves `failure` as the last word, in case SIGKILL comes before another.
    pub fn so_far(&self, failure: &Failure) {
        self.note(&failure.line());
    }

    /// Says what SIGKILL would interrupt. It is no news yet, so it stays out of the log.
    pub fn in_case_of_kill(&self, failure: &Failure) {
        self.leave(&failure.line());
    }

    pub fn note(&self, text: &str) {
        let line: String =
            text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_LINE_CHARS).collect();
        if self.last_logged.replace(line.clone()) != line {
            log(&line);
        }
        self.leave(&line);
    }

    fn leave(&self, line: &str) {
        if let Err(error) = fs::write(self.path, line) {
            log(&format!("cannot write {}: {error}", self.path.display()));
        }
    }

    pub fn end(&self, ended: Result<u64, Failure>) -> ExitCode {
        self.note(&summary(&ended));
        ended.map_or_else(|failure| failure.parts().0, |_| 0).into()
    }
}
