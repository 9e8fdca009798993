//! Scans that come back from a backup, and those that only look as if they did.

use anyhow::{Context, Result};
use kube::ResourceExt;
use scanmill_api::{Scan, ScanCondition, ScanState, labels};
use scanmill_e2e::objects::{hook_image, labelled, merged, nmap_type, plain_scan};
use scanmill_e2e::{Lab, Tenant, cli, nmap_report};
use scanmill_testkit::{Operator, Signal, Store, eventually, get};
use serde_json::{Value, json};

use super::{daily, finish, scan_daily};

/// What a backup has of a Scan.
async fn back_up(tenant: &Tenant, name: &str) -> Result<Value> {
    let scan = tenant.api::<Scan>().get(name).await?;
    let metadata = json!({"name": name, "annotations": scan.annotations(), "finalizers": scan.finalizers()});
    Ok(merged(merged(json!(scan), json!({"metadata": null})), json!({"metadata": metadata})))
}

/// As when the cluster is lost: the Scan goes and its files stay.
async fn lose(tenant: &Tenant, name: &str) -> Result<()> {
    tenant
        .cluster
        .kubectl(&["patch", "scan", name, "--type=merge", r#"-p={"metadata": {"finalizers": null}}"#])
        .await?;
    tenant.delete_scan(name).await?;
    tenant.loses_scan(name).await
}

/// The operator is held meanwhile, so that the status is there when it first acts.
async fn restore(operator: &Operator, tenant: &Tenant, backup: &Value, with_status: bool) -> Result<()> {
    operator.signal(Signal::SIGSTOP)?;
    tenant.put([merged(backup.clone(), json!({"status": null}))]).await?;
    if with_status {
        tenant
            .patch_status(backup["metadata"]["name"].as_str().unwrap_or_default(), backup["status"].clone())
            .await?;
    }
    operator.signal(Signal::SIGCONT)
}

async fn renew_links(tenant: &Tenant, name: &str) -> Result<()> {
    tenant.cluster.kubectl(&["annotate", "scan", name, "scanmill.dev/renew-links=now"]).await?;
    tenant.cluster.kubectl(&["wait", "scan", name, "--for=condition=Linked", "--timeout=3m"]).await.map(drop)
}

#[tokio::test]
async fn a_restored_scan_keeps_its_results_and_runs_nothing_with_or_without_its_status() -> Result<()> {
    Lab::on_each_store(async |lab| {
        for (name, with_status) in [("bare", false), ("whole", true)] {
            let link = finish(lab, name).await?.finding_download_link.unwrap_or_default();
            let (findings, backup) = (lab.findings(name).await?, back_up(lab, name).await?);
            lose(lab, name).await?;
            lab.put([hook_image("notify", "ReadOnly", json!({}))]).await?;
            let dead = json!({"status": {"findingDownloadLink": "http://127.0.0.1:1/"}});
            restore(&lab.operator, lab, &merged(backup, dead), with_status).await?;

            lab.reaches(name, ScanState::Done).await?;
            lab.cluster.kubectl(&["wait", "scan", name, "--for=condition=Restored", "--timeout=3m"]).await?;
            assert_eq!(lab.findings(name).await?, findings);
            cli(&lab.cluster, &format!("findings {name}"), 0).await?;
            assert!(lab.jobs_of(name).await?.is_empty());

            lab.cluster.kubectl(&["delete", "scancompletionhook/notify", &format!("scan/{name}")]).await?;
            assert!(get(&link).await.is_err(), "its files go with it");
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_copy_under_another_name_and_a_scan_whose_files_are_gone_scan_afresh() -> Result<()> {
    let lab = Lab::start().await?;
    finish(&lab, "web").await?;
    let backup = back_up(&lab, "web").await?;
    for (name, with_status) in [("bare", false), ("whole", true)] {
        let copy = merged(backup.clone(), json!({"metadata": {"name": name}}));
        restore(&lab.operator, &lab, &copy, with_status).await?;
        lab.deliver(name, nmap_report(&[1, 2])).await?;
        assert_eq!(lab.findings(name).await?.len(), 3);
    }
    assert_eq!(lab.findings("web").await?.len(), 2);

    lab.cluster.kubectl(&["delete", "scan/web"]).await?;
    restore(&lab.operator, &lab, &backup, false).await?;
    lab.event("web", "NotRestored").await?;
    lab.deliver("web", nmap_report(&[])).await?;
    assert_eq!(lab.findings("web").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn no_annotation_or_status_reaches_the_files_of_another_namespace() -> Result<()> {
    let (owner, thief, store) = (Tenant::fresh().await?, Tenant::fresh().await?, Store::start().await?);
    let scope = format!("--namespaces={},{}", owner.namespace, thief.namespace);
    let operator = Operator::on(&owner.cluster)?.args([scope]).envs(store.env()).start().await?;
    let uid = finish(&owner, "web").await?.files_uid.context("it has no UID")?;
    let no_links = json!({"rawResultDownloadLink": null, "rawResultHeadLink": null, "findingDownloadLink": null,
        "findingHeadLink": null, "outputDownloadLink": null});
    let backup = merged(back_up(&owner, "web").await?, json!({"status": no_links}));
    let reworded = json!(json!({"namespace": thief.namespace, "name": "web", "uid": uid}).to_string());

    thief.put([nmap_type()]).await?;
    for annotation in [&backup["metadata"]["annotations"][labels::FILES], &reworded, &Value::Null] {
        for with_status in [false, true] {
            let annotations = json!({labels::FILES: annotation, "scanmill.dev/renew-links": "now"});
            let theft = merged(backup.clone(), json!({"metadata": {"annotations": annotations}}));
            restore(&operator, &thief, &theft, with_status).await?;
            if with_status && *annotation == reworded {
                // It looks like a Scan whose files are yet to be restored, and is left as it is.
                finish(&thief, "later").await?;
            } else {
                thief.job("web", "scanner").await?;
            }
            let status = json!(thief.api::<Scan>().get("web").await?.status);
            assert!(!status.to_string().contains(&format!("scan-{uid}")), "{status}");
            thief.cluster.kubectl(&["delete", "scan/web"]).await?;
        }
    }
    assert_eq!(owner.findings("web").await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_restored_run_belongs_to_its_restored_schedule_which_does_not_run_again() -> Result<()> {
    let lab = Lab::start().await?;
    let run = scan_daily(&lab).await?;
    lab.reaches(&run, ScanState::Done).await?;
    let (backup, owners) =
        (back_up(&lab, &run).await?, lab.api::<Scan>().get(&run).await?.metadata.owner_references);
    lab.cluster.kubectl(&["delete", "scheduledscan/daily"]).await?;
    lose(&lab, &run).await?;

    // With the old owner's UID, the garbage collector deletes it. That must not cost its files.
    restore(
        &lab.operator,
        &lab,
        &merged(backup.clone(), json!({"metadata": {"ownerReferences": owners}})),
        false,
    )
    .await?;
    lab.cluster.kubectl(&["delete", "scan", &run]).await?;

    restore(&lab.operator, &lab, &backup, false).await?;
    assert!(lab.reaches(&run, ScanState::Done).await?.condition(ScanCondition::Restored).is_some());
    lab.put([daily()]).await?;
    eventually("it has its run", async || cli(&lab.cluster, "findings scheduledscan/daily", 0).await).await?;
    lab.cluster.kubectl(&["wait", "scheduledscan/daily", "--for=condition=Ready", "--timeout=3m"]).await?;
    assert_eq!(lab.list::<Scan>().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_run_that_had_not_finished_runs_again_as_its_schedules() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([nmap_type(), daily()]).await?;
    let run =
        eventually("it runs", async || Ok(lab.list::<Scan>().await?.pop().context("not yet")?.name_any()));
    let run = run.await?;
    lab.reaches(&run, ScanState::Scanning).await?;
    let backup = back_up(&lab, &run).await?;
    lab.cluster.kubectl(&["delete", "scheduledscan/daily"]).await?;
    lose(&lab, &run).await?;

    restore(&lab.operator, &lab, &backup, false).await?;
    lab.put([merged(daily(), json!({"spec": {"suspend": true}}))]).await?;
    lab.reaches(&run, ScanState::Scanning).await?;
    assert_eq!(lab.api::<Scan>().get(&run).await?.owner_references()[0].name, "daily");
    Ok(())
}

#[tokio::test]
async fn editing_a_label_that_the_key_template_names_loses_no_file() -> Result<()> {
    let template = "{{ .Scan.Labels.team }}/{{ .Scan.UID }}/{{ .Filename }}";
    let lab = Lab::start_with(|operator| operator.env("S3_URL_TEMPLATE", template)).await?;
    lab.put([nmap_type(), labelled(plain_scan("web"), json!({"team": "red"}))]).await?;
    let scanner = lab.job("web", "scanner").await?;
    lab.cluster.kubectl(&["label", "scan/web", "team=green", "--overwrite"]).await?;
    scanner.upload(nmap_report(&[80])).await?;
    scanner.succeed().await?;
    lab.reaches("web", ScanState::Done).await?;

    lab.cluster.kubectl(&["label", "scan/web", "team-"]).await?;
    renew_links(&lab, "web").await?;
    assert_eq!(lab.findings("web").await?.len(), 2);
    lab.cluster.kubectl(&["delete", "scan/web"]).await?;
    assert_eq!(lab.store.as_ref().context("no store")?.dir().join("files").read_dir()?.count(), 0);
    Ok(())
}
