//! Installs a conda-forge package into a folder.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use scanmill_release::{cargo, checkout};

use super::{cache, on_path};
use crate::command::run;

pub(super) fn install(package: &str, prefix: &Path) -> Result<()> {
    let mut install;
    if let Some(micromamba) = on_path("micromamba") {
        install = Command::new(micromamba);
        install.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", package]);
        install.arg("--prefix").arg(prefix);
    } else {
        install = cargo(env!("CARGO"));
        install.args(["run", "--quiet", "--locked", "--manifest-path"]);
        install.arg(checkout().join("crates/testkit/conda-install/Cargo.toml"));
        install.arg("--target-dir").arg(cache()?.join("conda-install")).args(["--", package]).arg(prefix);
    }
    run(&mut install).map(drop)
}
