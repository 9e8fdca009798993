//! Installs a Python program into a virtual environment of its own.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::command::run;

pub(super) fn install(package: &str, prefix: &Path) -> Result<()> {
    run(Command::new("python3").args(["-m", "venv"]).arg(prefix))?;
    run(Command::new(prefix.join("bin/pip")).args(["install", "--quiet", package])).map(drop)
}
