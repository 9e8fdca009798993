//! Unpacks a Debian package, and the libraries that the system lacks for it, into a folder. Needs no root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::on_path;
use crate::command::run;

/// Leaves the files in `prefix/root`, and a launcher for each program in `prefix/bin`.
pub(super) fn unpack(package: &str, prefix: &Path) -> Result<()> {
    ensure!(on_path("apt-get").is_some(), "install {package} with your package manager");
    let (apt, root) = (prefix.join("apt"), prefix.join("root"));
    for dir in ["apt/lists/partial", "apt/archives/partial", "bin"] {
        fs::create_dir_all(prefix.join(dir))?;
    }
    let apt_get = |args: &[&str]| {
        let options = [
            format!("Dir::State::Lists={}", apt.join("lists").display()),
            format!("Dir::Cache={}", apt.display()),
            // The locks guard the system's lists and cache, which stay untouched.
            "Debug::NoLocking=true".to_owned(),
        ];
        run(Command::new("apt-get").args(options.iter().flat_map(|option| ["-o", option])).args(args))
    };
    apt_get(&["update"])?;
    apt_get(&["install", "--download-only", "--reinstall", "--no-install-recommends", "--yes", package])?;
    for entry in fs::read_dir(apt.join("archives"))? {
        let archive = entry?.path();
        if archive.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb").arg("--extract").args([&archive, &root]))?;
        }
    }
    fs::remove_dir_all(apt)?;

    let libraries = library_path(&root);
    for dir in ["bin", "sbin", "usr/bin", "usr/sbin"] {
        for entry in fs::read_dir(root.join(dir)).into_iter().flatten() {
            let entry = entry?;
            let (program, launcher) = (entry.path(), prefix.join("bin").join(entry.file_name()));
            // Links between these folders are often absolute, and so point out of `root`.
            if program.is_file() {
                let script =
                    format!("#!/bin/sh\nLD_LIBRARY_PATH='{libraries}' exec '{}' \"$@\"\n", program.display());
                fs::write(&launcher, script)?;
                fs::set_permissions(launcher, fs::Permissions::from_mode(0o755))?;
            }
        }
    }
    Ok(())
}

/// Where the shared libraries under `root` are, as a value for `LD_LIBRARY_PATH`.
pub(crate) fn library_path(root: &Path) -> String {
    let dir = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    // An installed BLAS is linked into place by a script of its package, which does not run here.
    [format!("usr/{dir}"), format!("usr/{dir}/blas"), dir]
        .map(|dir| root.join(dir).display().to_string())
        .join(":")
}
