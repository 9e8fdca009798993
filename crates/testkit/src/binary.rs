//! The workspace's own binaries and files, for black-box tests.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::command::run;
use crate::netns;
use crate::session::profile_dir;

/// The path of `scanmill` or `lurker`, built from today's source in the test's own profile.
pub fn binary(name: &str) -> Result<PathBuf> {
    static BUILT: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let dir = profile_dir()?;
    let mut fresh = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !fresh.iter().any(|done| done == name) {
        let profile = dir.file_name().context("the test program is not in a Cargo profile's folder")?;
        let mut build = cargo();
        // `--workspace --examples` selects the same features as `cargo test --workspace`, those of
        // dev-dependencies too, so that no dependency is compiled again.
        build.args(["build", "--quiet", "--workspace", "--examples", "--bin", name]);
        build.arg("--profile").arg(if profile == "debug" { "dev".as_ref() } else { profile });
        build.arg("--target-dir").args(dir.parent());
        netns::outside(|| run(&mut build))?;
        fresh.push(name.to_owned());
    }
    Ok(dir.join(name))
}

/// A file of the checkout, such as `deploy/crds.yaml`.
pub fn workspace_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative)
}

pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace_path(""));
    // Cargo sets these for the running test. Build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}
