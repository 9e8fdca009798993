//! `cargo xtask images`, `install` and `package`.

mod install;
mod package;
mod publish;

use anyhow::Result;
use clap::Parser;
use scanmill_release::{Arch, Build, VERSION};

use crate::publish::Images;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the images, and push them as REPOSITORY and REPOSITORY-lurker
    Images {
        repository: String,
        #[arg(long, default_value = VERSION)]
        tag: String,
        #[arg(long, value_delimiter = ',', default_values = ["amd64", "arm64"])]
        arch: Vec<Arch>,
        #[command(flatten)]
        build: Build,
    },
    /// Build the images for the current kube context, and install the chart with the shipped scanners
    Install(install::Install),
    /// Pack the scanmill command with the licence, manual, examples and manifests
    Package(package::Package),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Images { repository, tag, arch, build } => {
            Images::build(&build, &arch)?.push(&repository, &tag)
        }
        Task::Install(install) => install.run(),
        Task::Package(package) => package.run(),
    }
}
