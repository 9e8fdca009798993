//! The command line as a tarball.

use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use scanmill_release::{Arch, Build, Program, VERSION, checkout, run};

const CONTENTS: [&str; 6] = ["LICENSE", "README.md", "CHANGELOG.md", "docs", "examples", "deploy"];

#[derive(clap::Args)]
pub struct Package {
    /// Pack a static binary for Linux on this kind of processor [default: one for this machine]
    #[arg(long, value_name = "ARCH")]
    linux: Option<Arch>,
    #[command(flatten)]
    build: Build,
}

impl Package {
    pub fn run(self) -> Result<()> {
        let (binary, os, arch) = match self.linux {
            Some(arch) => (self.build.for_linux(Program::Scanmill, arch)?, "linux", arch),
            None => (self.build.for_this_machine(Program::Scanmill)?, env::consts::OS, Arch::HOST),
        };
        let (name, scratch) = (format!("scanmill-{VERSION}-{os}-{}", arch.name()), tempfile::tempdir()?);
        let staged = scratch.path().join(&name);
        fs::create_dir(&staged)?;
        // `-L`, since the chart links to the CRDs and the scanners.
        run(Command::new("cp").current_dir(checkout()).arg("-RL").args(CONTENTS).arg(binary).arg(&staged))?;
        std::os::unix::fs::symlink("scanmill", staged.join("kubectl-scanmill"))?;

        let target = checkout().canonicalize()?.join("target");
        fs::create_dir_all(&target)?;
        let tarball = target.join(format!("{name}.tar.gz"));
        run(Command::new("tar").arg("-czf").arg(&tarball).arg("-C").arg(scratch.path()).arg(&name))?;
        println!("{}", tarball.display());
        Ok(())
    }
}
