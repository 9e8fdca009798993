//! The checkout, and Cargo in it. xtask has this file too, through a link, since it can share no library.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Cargo, or a `program` that runs it, in the checkout.
pub fn cargo(program: &str) -> Command {
    let mut cargo = Command::new(program);
    cargo.current_dir(checkout());
    // Cargo sets these for the program that it runs. Build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}
