//! The code that a report points into, where it is at hand.
//!
//! Semgrep and Trivy leave the code out of their reports. Its digest is what tells a finding that has
//! moved from another that has taken its place.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Context;
use crate::secrets::code_digest;

/// Scanners skip files far smaller than this.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Holds the file that was read last, since a report lists a file's findings together.
pub(crate) struct Sources<'a> {
    folder: Option<&'a Path>,
    path: PathBuf,
    lines: Vec<String>,
}

impl<'a> Sources<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { folder: context.working_folder.as_deref(), path: PathBuf::new(), lines: Vec::new() }
    }

    pub fn digest(&mut self, file: &Path, first: u64, last: u64) -> Option<String> {
        self.code(file, first, last).as_deref().map(code_digest)
    }

    /// A file's lines from `first` to `last`, which count from 1.
    pub fn code(&mut self, file: &Path, first: u64, last: u64) -> Option<String> {
        let path = self.folder?.join(file);
        if path != self.path {
            self.lines = read(&path).unwrap_or_default();
            self.path = path;
        }
        let lines = usize::try_from(first.checked_sub(1)?).ok()?..usize::try_from(last).ok()?;
        Some(self.lines.get(lines)?.join("\n"))
    }
}

fn read(path: &Path) -> Option<Vec<String>> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).lines().map(str::to_owned).collect())
}
