//! Runs the commands of the README and the manual. They install for every namespace, so they get a
//! cluster of their own.
#![cfg(test)]

use std::{env, fs};

use anyhow::{Result, ensure};
use scanmill_e2e::shipped_image;
use scanmill_testkit::tools::{self, Tool};
use scanmill_testkit::{
    Image, PodCluster, Program, Registry, binary, profile, static_binary, workspace_path,
};

#[tokio::test]
async fn the_commands_in_the_manual_work() -> Result<()> {
    // The node must pull scanmill's own.
    let images = || Ok([Image::busybox(Image::BUSYBOX)?, Image::nmap(&shipped_image("nmap")?)?]);
    let Some(cluster) = PodCluster::shared_with(images).await? else { return Ok(()) };
    if cluster.control_plane().is_none() {
        return scanmill_testkit::skip(
            "the manual's commands delete the CRDs, so they need a private cluster",
        );
    }
    // The tour's network has no way out, and a first build needs one.
    Program::ALL.into_iter().try_for_each(|program| static_binary(program).map(drop))?;
    let registry = Registry::start().await?;
    cluster.kubectl(&["create", "namespace", "shop"]).await?;
    cluster.kubectl(&["wait", "--for=create", "serviceaccount/default", "--namespace=shop"]).await?;
    cluster.web_server("shop").await?;

    let checkout = tempfile::tempdir()?;
    for name in ["README.md", "deploy", "docs", "examples"] {
        std::os::unix::fs::symlink(workspace_path(name), checkout.path().join(name))?;
    }
    // cargo-zigbuild finds Zig through the first `python3`.
    let tools = [Tool::Zigbuild, Tool::Kubectl, Tool::Helm, Tool::Crane, Tool::Nmap];
    let path = tools::path_with(&tools, &[binary("scanmill")?, binary("release")?])?;

    let log = checkout.path().join("tour.log");
    let mut tour = cluster.command("timeout");
    tour.env("PATH", path).env("REGISTRY", &registry.host).env("PROFILE", profile()?).current_dir(&checkout);
    // Builds find the toolchain, and what has been built already.
    let is_for_builds = |name: &str| {
        name.starts_with("RUSTUP_") || ["CARGO_HOME", "CARGO_INCREMENTAL", "CARGO_TARGET_DIR"].contains(&name)
    };
    tour.envs(env::vars().filter(|(name, _)| is_for_builds(name))).env("BUILD_HOME", env::var("HOME")?);
    tour.envs(cluster.audit_log().map(|log| ("AUDIT_LOG", log))).envs(cluster.env());
    let output = fs::File::create(&log)?;
    tour.args(["10m", "bash"])
        .arg(workspace_path("crates/e2e/tests/manual/tour.sh"))
        .stdout(output.try_clone()?)
        .stderr(output);
    ensure!(
        tour.status()?.success(),
        "{}\n{}{}",
        fs::read_to_string(log)?,
        cluster.describe("scanmill-system").await,
        cluster.describe("default").await
    );
    let pull = |line: &str| line.contains("GET /v2/scanmill-lurker/blobs") && line.contains("containerd");
    ensure!(registry.log().lines().any(pull), "the node pulled nothing:\n{}", registry.tail());
    Ok(())
}
