//! ScheduledScans, from `kubectl apply` to the counts of the last run.

use anyhow::{Result, ensure};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use scanmill_api::{Scan, ScanState, ScheduledScan};
use scanmill_e2e::objects::nmap_type;
use scanmill_e2e::{Lab, NMAP_TYPE, Rig, Tenant, nmap_report};
use scanmill_testkit::proxy::Fault;
use scanmill_testkit::{Proxy, Store, eventually};
use serde_json::json;

/// `more` and `of_scan` hold further fields of its spec and its `scanSpec`, in YAML's flow style.
fn schedule(name: &str, more: &str, of_scan: &str) -> String {
    format!(
        "
apiVersion: execution.securecodebox.io/v1
kind: ScheduledScan
metadata: {{name: {name}}}
spec: {{scanSpec: {{scanType: nmap, parameters: [127.0.0.1], {of_scan}}}, {more}}}
"
    )
}

/// Waits until there are exactly `N` Scans, and gives their names, the oldest first.
async fn scans<const N: usize>(tenant: &Tenant) -> Result<[String; N]> {
    eventually(&format!("there are {N} Scans"), async || {
        let names: Vec<_> = tenant.list::<Scan>().await?.iter().map(ResourceExt::name_any).collect();
        names.try_into().map_err(|names| anyhow::anyhow!("there are {names:?}"))
    })
    .await
}

async fn status_shows(tenant: &Tenant, name: &str, field: &str, value: &str) -> Result<()> {
    let (object, condition) =
        (format!("scheduledscan/{name}"), format!("--for=jsonpath={{.status.{field}}}={value}"));
    tenant.cluster.kubectl(&["wait", &object, &condition, "--timeout=3m"]).await.map(drop)
}

#[tokio::test]
async fn a_schedule_runs_at_once_and_again_when_its_scan_type_changes_and_prunes_its_history() -> Result<()> {
    let rig = Rig::start().await?;
    let more = "interval: 24h, retriggerOnScanTypeChange: true, successfulJobsHistoryLimit: 1";
    rig.apply(&[NMAP_TYPE, &schedule("daily", more, "")]).await?;
    let [first] = scans(&rig).await?;
    rig.deliver(&first, nmap_report(&[80])).await?;
    status_shows(&rig, "daily", "findings.count", "2").await?;

    rig.apply(&[&NMAP_TYPE.replace("nmap:test", "nmap:newer")]).await?;
    let [_, second] = scans(&rig).await?;
    rig.deliver(&second, nmap_report(&[80, 443])).await?;
    status_shows(&rig, "daily", "findings.count", "3").await?;
    assert_eq!(scans(&rig).await?, [second]);
    Ok(())
}

#[tokio::test]
async fn a_forbidden_run_starts_when_the_last_one_is_done() -> Result<()> {
    let rig = Rig::start().await?;
    rig.apply(&[NMAP_TYPE, &schedule("often", "schedule: '@every 1s', concurrencyPolicy: Forbid", "")])
        .await?;
    let note = rig.event("often", "RunDelayed").await?;
    let [first] = scans(&rig).await?;
    assert!(note.contains(&first), "{note}");
    rig.deliver(&first, nmap_report(&[80])).await?;
    scans::<2>(&rig).await.map(drop)
}

#[tokio::test]
async fn an_interval_in_days_gets_an_event_and_stops_no_other_schedule() -> Result<()> {
    if scanmill_testkit::tools::kubernetes_lacks("validation ratcheting") {
        return Ok(());
    }
    let rig = Rig::start().await?;
    rig.store_unchecked(&[&schedule("bad", "interval: 1d", "")]).await?;
    rig.apply(&[NMAP_TYPE, &schedule("good", "interval: 24h", "")]).await?;
    let note = rig.event("bad", "InvalidSchedule").await?;
    assert!(note.starts_with("spec.interval: \"1d\" is not a duration"), "{note}");
    status_shows(&rig, "bad", "conditions[0].status", "False").await?;
    let [only] = scans(&rig).await?;
    assert!(only.starts_with("good-"), "{only}");
    Ok(())
}

#[tokio::test]
async fn lost_status_writes_a_restart_and_a_ttl_together_run_nothing_twice() -> Result<()> {
    let (tenant, store) = (Tenant::fresh().await?, Store::start().await?);
    let proxy = Proxy::start(&tenant.cluster).await?;
    let operator = tenant.operator_through(&proxy)?.envs(store.env()).start().await?;
    proxy.inject(|request| {
        (request.is_write() && request.resource() == "scheduledscans").then_some(Fault::Refuse(500))
    });
    tenant.apply(&[NMAP_TYPE, &schedule("daily", "interval: 24h", "ttlSecondsAfterFinished: 0")]).await?;
    let [scan] = scans(&tenant).await?;
    tenant.deliver(&scan, nmap_report(&[80])).await?;
    tenant.reaches(&scan, ScanState::Done).await?;

    operator.stop()?;
    proxy.heal();
    operator.restart().await?;
    status_shows(&tenant, "daily", "findings.count", "2").await?;
    scans::<0>(&tenant).await?;

    // A later edit shows that the schedule has been decided on since its Scan went.
    tenant.apply(&[&schedule("daily", "interval: 23h", "")]).await?;
    status_shows(&tenant, "daily", "conditions[0].observedGeneration", "2").await?;
    ensure!(tenant.list::<Scan>().await?.is_empty(), "the run was repeated");
    assert_eq!(tenant.list::<Job>().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_time_moved_back_and_an_annotation_on_the_scan_type_each_start_one_run() -> Result<()> {
    let lab = Lab::start().await?;
    let schedule = json!({"apiVersion": "execution.securecodebox.io/v1", "kind": "ScheduledScan",
        "metadata": {"name": "weekly"},
        "spec": {"interval": "168h", "retriggerOnScanTypeChange": true, "scanSpec": {"scanType": "nmap", "parameters": []}}});
    lab.put([nmap_type()]).await?;
    lab.put([schedule]).await?;
    let has_runs = async |count: usize| {
        eventually("it has started and recorded the run", async || {
            let status = json!(lab.api::<ScheduledScan>().get("weekly").await?.status);
            let is_idle = status["scanTypeHash"].as_str().is_some_and(|hash| !hash.contains('@'));
            ensure!(is_idle && lab.list::<Scan>().await?.len() == count, "{status}");
            Ok(())
        })
        .await
    };
    has_runs(1).await?;
    let back = r#"--patch={"status": {"lastScheduleTime": "2020-01-01T00:00:00Z", "conditions": null}}"#;
    lab.cluster
        .kubectl(&["patch", "scheduledscan/weekly", "--subresource=status", "--type=merge", back])
        .await?;
    has_runs(2).await?;
    lab.cluster.kubectl(&["annotate", "scantype/nmap", "auto-discovery.securecodebox.io/version=2"]).await?;
    has_runs(3).await
}
