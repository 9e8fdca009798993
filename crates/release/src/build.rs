//! Static Linux binaries, from any machine. Zig links them, and compiles the little C that they have.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::Value;

use crate::checkout::{cargo, checkout};
use crate::{output, run};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Arch {
    Amd64,
    Arm64,
}

impl Arch {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::Amd64 };

    /// As images and nodes have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    fn target(self) -> &'static str {
        match self {
            Self::Amd64 => "x86_64-unknown-linux-musl",
            Self::Arm64 => "aarch64-unknown-linux-musl",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Scanmill,
    Lurker,
}

impl Program {
    pub const ALL: [Self; 2] = [Self::Scanmill, Self::Lurker];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scanmill => "scanmill",
            Self::Lurker => "lurker",
        }
    }

    /// Its image's name, where the operator's is `repository`.
    pub fn repository(self, repository: &str) -> String {
        match self {
            Self::Scanmill => repository.into(),
            Self::Lurker => format!("{repository}-lurker"),
        }
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct Build {
    /// Cargo's profile
    #[arg(long, default_value = "release")]
    pub profile: String,
    /// The `PATH` that has `cargo-zigbuild`.
    #[arg(skip = env::var_os("PATH").unwrap_or_default())]
    pub path: OsString,
}

impl Build {
    pub fn for_linux(&self, program: Program, arch: Arch) -> Result<PathBuf> {
        run(Command::new("rustup")
            .args(["--quiet", "target", "add", arch.target()])
            .current_dir(checkout()))?;
        let mut zigbuild = cargo("cargo-zigbuild");
        zigbuild.env("PATH", &self.path).args(["zigbuild", "--target", arch.target()]);
        self.compile(&mut zigbuild, program)
    }

    pub fn for_this_machine(&self, program: Program) -> Result<PathBuf> {
        self.compile(cargo(env!("CARGO")).arg("build"), program)
    }

    /// One build for each program, so that the sidecar gets none of the features that only the operator needs.
    fn compile(&self, build: &mut Command, program: Program) -> Result<PathBuf> {
        build.args(["--locked", "--profile", &self.profile, "--package", program.name()]);
        let messages = output(build.arg("--message-format=json-render-diagnostics"))?;
        let executable =
            |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
        messages.lines().rev().find_map(executable).context("Cargo made no program")
    }
}
