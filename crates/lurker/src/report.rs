//! How the lurker tells its end: an exit code, and one line that the kubelet copies into the pod's status.

use std::{
    cell::RefCell,
    fs,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use scanmill_protocol::SidecarExit;

const ENVIRONMENT: &str = "\
Environment:
  NAMESPACE, POD_NAME      This pod
  SCANMILL_GRANTS_URL      Where the operator gives out signed URLs
  SCANMILL_AUTHORITY_CERT  The certificate behind the operator's and the store's TLS";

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
    fn parts(&self) -> (SidecarExit, &'static str, &str) {
        match self {
            Self::Usage(cause) => (SidecarExit::Usage, "cannot start", cause),
            Self::NoResult(cause) => (SidecarExit::NoResultFile, "no result file", cause),
            Self::Upload(cause) => (SidecarExit::UploadFailed, "upload failed", cause),
            Self::ScannerFailed(cause) => (SidecarExit::ScannerFailed, "nothing was uploaded", cause),
            Self::ScannerUnknown(cause) => {
                (SidecarExit::ScannerUnknown, "could not learn how the scanner ended", cause)
            }
        }
    }

    pub fn line(&self) -> String {
        let (_, heading, cause) = self.parts();
        format!("{heading}: {cause}")
    }
}

/// What `--help` says after the flags.
pub fn help() -> String {
    let codes = SidecarExit::ALL.map(|exit| format!("  {}  {}", exit.code(), exit.meaning()));
    format!("{ENVIRONMENT}\n\nExit codes:\n{}", codes.join("\n"))
}

pub fn summary(ended: &Result<u64, Failure>) -> String {
    ended.as_ref().map_or_else(Failure::line, |size| format!("uploaded {size} bytes"))
}

/// Prints a line. Unlike `eprintln!`, it survives a log that has gone away.
pub fn log(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// The default one only logs.
#[derive(Default)]
pub struct Report<'a> {
    path: Option<&'a Path>,
    /// An outage gives the same line many times, and the log needs it once.
    last_logged: RefCell<String>,
}

impl<'a> Report<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path: Some(path), ..Self::default() }
    }

    pub fn last_logged(&self) -> String {
        self.last_logged.borrow().clone()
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
        if let Some(path) = self.path
            && let Err(error) = fs::write(path, line)
        {
            log(&format!("cannot write {}: {error}", path.display()));
        }
    }

    pub fn end(&self, ended: Result<u64, Failure>) -> ExitCode {
        self.note(&summary(&ended));
        ended.map_or_else(|failure| failure.parts().0, |_| SidecarExit::Uploaded).into()
    }
}
