//! What release 0.1.0 stored opens and finishes.
//!
//! `release-0.1.0.json` is what that release left in the API server and in its store's folder, recorded from its
//! binary: a Scan that is `Done`, one whose scanner runs, and a schedule with one finished run.

use std::fs;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use scanmill_api::{Scan, ScanSeries, ScanState, labels};
use scanmill_e2e::{Tenant, cli, control_plane, nmap_report};
use scanmill_testkit::{Store, eventually, free_address, http_client};
use serde_json::Value;

#[tokio::test]
async fn a_done_scan_one_in_mid_scan_and_a_schedule_all_open_and_finish() -> Result<()> {
    let (tenant, store) = (Tenant::fresh().await?, Store::start().await?);
    let renewal = free_address(Ipv4Addr::LOCALHOST)?;
    let stored = include_str!("release-0.1.0.json")
        .replace("NAMESPACE_NAME", &tenant.namespace)
        .replace("STORE_ADDRESS", &store.address.to_string())
        .replace("RENEWAL_ADDRESS", &renewal.to_string());
    let stored: Value = serde_json::from_str(&stored)?;
    for (key, object) in stored["etcd"].as_object().context("no objects")? {
        control_plane().await?.plant(key, object).await?;
    }
    for (key, content) in stored["files"].as_object().context("no files")? {
        let path = store.dir().join("files").join(key);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, content.as_str().unwrap_or_default())?;
    }
    let flags = [format!("--renewal-bind-address={renewal}"), format!("--renewal-url=http://{renewal}")];
    let plain = format!("http://localhost:{}", store.address.port());
    let operator = tenant.operator_through(&tenant.cluster)?.envs(store.env()).args(flags);
    let _operator = operator.env("SCANMILL_PLAIN_STORE_URL", &plain).start().await?;

    for name in ["done", "scheduledscan/yearly"] {
        let printed = cli(&tenant.cluster, &format!("findings {name} -o json"), 0).await?;
        assert_eq!(printed.each("/name")?.len(), 2, "{name}");
    }

    let recorded = async || tenant.list::<ScanSeries>().await?.pop().context("it has none");
    assert_eq!(eventually("the schedule has its series", recorded).await?.spec.counts.open, 2);
    let open = cli(&tenant.cluster, "findings -o json", 4).await?.each("/sighting/targets/0")?;
    assert_eq!((open.len(), &open[0]), (4, &Value::from("yearly")));

    // The Job's own URL has long expired, so its sidecar does what that release's would.
    let (scanner, client) = (tenant.job("running", "scanner").await?, http_client()?);
    let env = scanner.sidecar_env();
    let renew = async |token: &str| client.post(&env["SCANMILL_RENEW_URL"]).bearer_auth(token).send().await;
    assert_eq!(renew("another").await?.status(), 403);
    let url = renew(&env["SCANMILL_RENEW_TOKEN"]).await?.error_for_status()?.text().await?;
    assert!(url.starts_with(&plain), "that sidecar cannot check a certificate of ours");
    client.put(url).body(nmap_report(&[80, 443])).send().await?.error_for_status()?;
    scanner.succeed().await?;
    assert_eq!(tenant.findings("running").await?.len(), 3);

    eventually("each could be restored from a backup now", async || {
        let scans = tenant.list::<Scan>().await?;
        let is_noted =
            |scan: &Scan| scan.state() == ScanState::Done && scan.annotations().contains_key(labels::FILES);
        ensure!(scans.len() == 3 && scans.iter().all(is_noted), "{scans:?}");
        Ok(())
    })
    .await?;
    assert_eq!(tenant.list::<Job>().await?.len(), 3);
    tenant.cluster.kubectl(&["delete", "scheduledscans,scans,scanseries", "--all"]).await?;
    assert_eq!(store.dir().join("files").read_dir()?.count(), 0);
    Ok(())
}
