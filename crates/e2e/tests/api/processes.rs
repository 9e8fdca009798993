//! The binaries start, serve and stop as a Deployment expects.

use std::process::Command;

use anyhow::Result;
use scanmill_testkit::{ControlPlane, ControlPlaneOptions, Operator, Signal, Store, binary, get};

#[tokio::test]
async fn the_store_comes_back_on_its_port_after_it_is_killed() -> Result<()> {
    let store = Store::start().await?;
    let health = format!("{}/healthz", store.url());
    store.stop()?;
    assert!(get(&health).await.is_err());
    store.restart().await?;
    get(&health).await.map(drop)
}

#[tokio::test]
async fn the_operator_serves_metrics_and_ends_cleanly_on_sigterm() -> Result<()> {
    // This operator watches every namespace, so it must not meet the Scans of other tests.
    let plane = ControlPlane::start(ControlPlaneOptions::default()).await?;
    let crds = Command::new(binary("scanmill")?).arg("crds").output()?.stdout;
    plane.install_crds(&String::from_utf8(crds)?).await?;
    let store = Store::start().await?;
    let operator = Operator::on(&plane)?.envs(store.env()).start().await?;

    assert!(operator.metrics().await?.contains("# TYPE"));
    operator.signal(Signal::SIGTERM)?;
    assert!(operator.ended().await?.success());
    Ok(())
}
