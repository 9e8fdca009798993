//! The operator's side of the sidecar's work: restarts in place, and pods that never end.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{container_status, exited, merged, nmap_type_with_pod, plain_scan};
use scanmill_e2e::{Lab, nmap_report};
use scanmill_testkit::eventually;
use serde_json::json;

#[tokio::test]
async fn a_scanner_that_fails_and_restarts_in_place_is_judged_by_its_last_attempt() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([nmap_type_with_pod(json!({"restartPolicy": "OnFailure"})), plain_scan("again")]).await?;
    let scanner = lab.job("again", "scanner").await?;
    let failed = exited("nmap", 1, "Error");
    scanner.pod(json!({"phase": "Running", "containerStatuses": [failed]})).await?;
    lab.put([plain_scan("later")]).await?;
    lab.reaches("later", ScanState::Scanning).await?;

    scanner.upload(nmap_report(&[80])).await?;
    let second =
        merged(exited("nmap", 0, "Completed"), json!({"lastState": failed["state"], "restartCount": 1}));
    scanner.pod(json!({"phase": "Succeeded", "containerStatuses": [second]})).await?;
    assert_eq!(lab.findings("again").await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_mesh_proxy_that_never_exits_holds_up_neither_the_scan_nor_the_pod() -> Result<()> {
    let lab = Lab::start().await?;
    let containers = ["nmap", "mesh"].map(|name| json!({"name": name, "image": "localhost/any:test"}));
    lab.put([nmap_type_with_pod(json!({"containers": containers})), plain_scan("meshed")]).await?;
    let scanner = lab.job("meshed", "scanner").await?;
    let running = |name| container_status(name, json!({"running": {}}));
    let status = json!({
        "phase": "Running", "initContainerStatuses": [running("lurker")],
        "containerStatuses": [running("mesh"), exited("nmap", 0, "Completed")],
    });
    let pod = scanner.pod(status).await?.name_any();

    eventually("the sidecar is told to upload", async || {
        let annotations = lab.api::<Pod>().get(&pod).await?.annotations().clone();
        annotations.get("scanmill.dev/scanner-succeeded").map(drop).context("it is not")
    })
    .await?;
    scanner.upload(nmap_report(&[80])).await?;
    assert_eq!(lab.findings("meshed").await?.len(), 2);
    eventually("the pod and its Job are ended", async || {
        ensure!(
            lab.list::<Pod>().await?.is_empty() && lab.jobs_of("meshed").await?.is_empty(),
            "they are not"
        );
        Ok(())
    })
    .await
}
