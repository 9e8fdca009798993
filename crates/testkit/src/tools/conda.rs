//! Installs a conda-forge package into a folder.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::command::run;

pub(super) fn install(package: &str, prefix: &Path) -> Result<()> {
    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", package]);
    run(create.arg("--prefix").arg(prefix)).map(drop)
}
