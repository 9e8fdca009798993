//! The operator's side of the sidecar's work: renewed URLs, restarts in place, and pods that never end.

use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{container_status, exited, merged, nmap_type, nmap_type_with_pod, plain_scan};
use scanmill_e2e::{Lab, nmap_report};
use scanmill_testkit::{
    OperatorCommand, Process, binary, eventually, free_address, http_client, scratch_dir,
};
use serde_json::json;

fn with_renewal(operator: OperatorCommand) -> OperatorCommand {
    let address = free_address(Ipv4Addr::LOCALHOST).unwrap();
    let flags = [format!("--renewal-bind-address={address}"), format!("--renewal-url=http://{address}")];
    operator.args(flags).env("URL_EXPIRATION_SCAN", "2s")
}

#[tokio::test]
async fn a_scan_that_outlasts_its_upload_url_gets_a_fresh_one_for_its_own_file_only() -> Result<()> {
    let program = binary("lurker")?;
    Lab::on_each_store_with(with_renewal, async |lab| {
        lab.put([nmap_type(), plain_scan("long"), plain_scan("other")]).await?;
        let scanner = lab.job("long", "scanner").await?;
        let env = scanner.lurker().and_then(|lurker| lurker.env).context("there is no sidecar")?;
        let env: scanmill_api::StringMap =
            env.into_iter().map(|it| (it.name, it.value.unwrap_or("unused".into()))).collect();
        let renew = async |scan: &str| {
            let url = env["SCANMILL_RENEW_URL"].replace("/long", &format!("/{scan}"));
            anyhow::Ok(
                http_client()?.post(url).bearer_auth(&env["SCANMILL_RENEW_TOKEN"]).send().await?.status(),
            )
        };
        eventually("the first URL has expired", async || {
            ensure!(scanner.upload("too early").await.is_err(), "it still works");
            Ok(())
        })
        .await?;
        lab.job("other", "scanner").await?;
        assert_eq!(renew("other").await?, 403);

        let folder = scratch_dir()?;
        let [report, nudge, log] = ["nmap.xml", "nudge", "log"].map(|name| folder.path().join(name));
        std::fs::write(&report, nmap_report(&[80]))?;
        std::fs::write(&nudge, "true")?;
        let mut command = Command::new(&program);
        command.env_clear().envs(&env).args(["--container", "nmap", "--url", &scanner.urls()[0]]);
        command.arg("--file").arg(report).arg("--nudge-file").arg(nudge).arg("--termination-log").arg(log);
        let lurker = Process::spawn("lurker", command)?;
        let link =
            lab.reaches("long", ScanState::Scanning).await?.raw_result_download_link.unwrap_or_default();
        let has_uploaded = async || {
            ensure!(scanmill_testkit::get(&link).await? == nmap_report(&[80]), "the old file is there");
            Ok(())
        };
        lurker.wait_until("has uploaded", has_uploaded).await?;

        scanner.succeed().await?;
        assert_eq!(lab.findings("long").await?.len(), 2);
        eventually("the token is spent", async || {
            ensure!(renew("long").await? == 410, "it still works");
            Ok(())
        })
        .await
    })
    .await
}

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
