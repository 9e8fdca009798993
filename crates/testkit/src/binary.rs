//! The workspace's own binaries and files, for black-box tests.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use scanmill_release::{Arch, Build, Program};

use crate::command::run;
use crate::netns;
use crate::session::profile_dir;
use crate::tools::{self, Tool};

/// The path of `scanmill` or `lurker`, built from today's source in the test's own profile.
pub fn binary(name: &str) -> Result<PathBuf> {
    static BUILT: Mutex<Vec<String>> = Mutex::new(Vec::new());
    if let Some(built) = env::var_os("SCANMILL_TEST_BINARIES") {
        return Ok(Path::new(&built).join(name));
    }
    let dir = profile_dir()?;
    let mut fresh = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !fresh.iter().any(|done| done == name) {
        let mut build = scanmill_release::cargo(env!("CARGO"));
        // `--workspace --examples` selects the same features as `cargo test --workspace`, those of
        // dev-dependencies too, so that no dependency is compiled again.
        build.args(["build", "--quiet", "--workspace", "--examples", "--bin", name]);
        build.arg("--profile").arg(profile()?);
        build.arg("--target-dir").args(dir.parent());
        netns::outside(|| run(&mut build))?;
        fresh.push(name.to_owned());
    }
    Ok(dir.join(name))
}

/// A file of the checkout, such as `deploy/crds.yaml`.
pub fn workspace_path(relative: &str) -> PathBuf {
    scanmill_release::checkout().join(relative)
}

/// Cargo's name for the profile that the test was built in.
pub fn profile() -> Result<String> {
    let dir = profile_dir()?;
    let folder = dir.file_name().context("the test program is not in a Cargo profile's folder")?;
    Ok(if folder == "debug" { "dev".into() } else { folder.to_string_lossy().into() })
}

/// The static binary that an image gets, in the test's own profile.
pub fn static_binary(program: Program) -> Result<PathBuf> {
    let build = Build { profile: profile()?, path: tools::path_with(&[Tool::Zigbuild], &[])? };
    netns::outside(|| build.for_linux(program, Arch::HOST))
}
