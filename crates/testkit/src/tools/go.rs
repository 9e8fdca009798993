//! Compiles a Go program from its module.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::command::run;

/// `go install` refuses a module that has `replace` lines, so the program is built from an empty module.
pub(super) fn install(package: &str, version: &str, program: &str, prefix: &Path) -> Result<()> {
    fs::create_dir_all(prefix)?;
    let go = |args: &[&str]| run(Command::new("go").args(args).current_dir(prefix).env("CGO_ENABLED", "0"));
    go(&["mod", "init", "tool"])?;
    go(&["get", &format!("{package}@{version}")])?;
    go(&["build", "-mod=mod", "-ldflags=-s -w", "-o", &format!("bin/{program}"), package]).map(drop)
}
