//! Runs the commands of the README and the manual. They install for every namespace, so they get a
//! cluster of their own.
#![cfg(test)]

use std::{env, fs};

use anyhow::{Result, ensure};
use scanmill_testkit::tools::{self, Tool};
use scanmill_testkit::{Image, PodCluster, binary, workspace_path};

/// What the manual calls the tests' images.
fn published_name(image: &Image) -> Option<&'static str> {
    match image.name() {
        Image::SCANMILL => Some("registry.example.com/scanmill:0.1.0"),
        Image::LURKER => Some("registry.example.com/scanmill-lurker:0.1.0"),
        Image::NMAP => include_str!("../../../../deploy/scanners/nmap.yaml")
            .lines()
            .find_map(|line| line.trim().strip_prefix("image: ")),
        _ => None,
    }
}

#[tokio::test]
async fn the_commands_in_the_manual_work() -> Result<()> {
    let Some(cluster) = PodCluster::shared().await? else { return Ok(()) };
    if cluster.control_plane().is_none() {
        return scanmill_testkit::skip(
            "the manual's commands delete the CRDs, so they need a private cluster",
        );
    }
    for image in Image::stock()? {
        if let Some(name) = published_name(&image) {
            cluster.load(&image.renamed(name))?;
        }
    }
    cluster.kubectl(&["create", "namespace", "shop"]).await?;
    cluster.kubectl(&["wait", "--for=create", "serviceaccount/default", "--namespace=shop"]).await?;
    cluster.web_server("shop").await?;

    let checkout = tempfile::tempdir()?;
    for name in ["README.md", "deploy", "docs", "examples"] {
        std::os::unix::fs::symlink(workspace_path(name), checkout.path().join(name))?;
    }
    let mut programs = vec![binary("scanmill")?];
    for tool in [Tool::Kubectl, Tool::Helm, Tool::Nmap] {
        programs.push(tools::path(tool)?);
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = programs.iter().filter_map(|program| program.parent()).map(ToOwned::to_owned);

    let log = checkout.path().join("tour.log");
    let mut tour = cluster.command("timeout");
    tour.env("PATH", env::join_paths(folders.chain(env::split_paths(&path)))?).current_dir(&checkout);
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
    Ok(())
}
