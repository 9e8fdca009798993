//! `conda-install PACKAGE PREFIX` installs a conda-forge package, and what it depends on, into a folder.

use std::env;

use anyhow::{Context, Result, bail};
use rattler::install::Installer;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

#[tokio::main]
async fn main() -> Result<()> {
    let [_, package, prefix] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: conda-install PACKAGE PREFIX");
    };
    let spec = MatchSpec::from_str(package, ParseStrictness::Lenient)?;
    let channel =
        Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(env::current_dir()?))?;
    let platform = Subdir::current().context("conda-forge has no packages for this platform")?;

    let query = Gateway::new().query([channel], [platform, Subdir::NoArch], [spec.clone()]);
    let candidates = query.recursive(true).execute().await?.repodata;
    let machine = VirtualPackage::detect(&VirtualPackageOverrides::default(), None)?;
    let solution = resolvo::Solver.solve(SolverTask {
        specs: vec![spec],
        virtual_packages: machine.into_iter().map(Into::into).collect(),
        ..SolverTask::from_iter(&candidates)
    })?;
    Installer::new().install(prefix, solution.records).await?;
    Ok(())
}
