//! Opens the result. The scanner chose what lies at that path, and a link there could point at the lurker's
//! own token.

use std::{
    fs::{self, File},
    io,
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
    path::{Path, absolute},
};

use nix::fcntl::OFlag;
use scanmill_transfer::Body;

use crate::report::Failure;

pub const RESULTS_FOLDER: &str = "/home/securecodebox";

pub fn open(path: &Path, results_dir: &Path) -> Result<Body, Failure> {
    open_within(path, results_dir).map_err(|error| {
        Failure::NoResult(match error.kind() {
            io::ErrorKind::NotFound => format!("the scanner did not write {}", path.display()),
            _ => format!("cannot read {}: {error}", path.display()),
        })
    })
}

fn open_within(path: &Path, results_dir: &Path) -> io::Result<Body> {
    let (path, results_dir) = (absolute(path)?, absolute(results_dir)?);
    let folder = if path.starts_with(&results_dir) { results_dir } else { path.with_file_name("") };
    // Opening a pipe would otherwise wait for a writer.
    let file =
        File::options().read(true).custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits()).open(path)?;
    // Asking about the open file, not the path, leaves no moment in which to swap a link.
    let opened = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).map_err(io::Error::other)?;
    if !opened.starts_with(&folder) {
        return Err(io::Error::other(format!("it links out of {}", folder.display())));
    }
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Body::file(file)
}
