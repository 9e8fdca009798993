//! Stored files and their finalizer, suspension, and the TTL.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use scanmill_api::{Scan, ScanCondition, ScanState};
use scanmill_e2e::objects::{nmap_type, plain_scan, scan};
use scanmill_e2e::{Lab, nmap_report};
use scanmill_testkit::{eventually, get, http_client};
use serde_json::{Value, json};

/// Takes a Scan to Done, and returns the links to its report and its findings.
async fn finish(lab: &Lab, name: &str) -> Result<[String; 2]> {
    lab.deliver(name, nmap_report(&[80])).await?;
    let status = lab.reaches(name, ScanState::Done).await?;
    let links =
        [status.raw_result_download_link, status.finding_download_link].map(Option::unwrap_or_default);
    for link in &links {
        get(link).await?;
    }
    Ok(links)
}

async fn goes_with_its_files(lab: &Lab, name: &str, links: [String; 2]) -> Result<()> {
    lab.loses_scan(name).await?;
    for link in links {
        assert_eq!(http_client()?.get(link).send().await?.status(), 404);
    }
    Ok(())
}

async fn edit(lab: &Lab, name: &str, patch: Value) -> Result<Scan> {
    Ok(lab.api::<Scan>().patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?)
}

#[tokio::test]
async fn a_deleted_scan_goes_with_its_files_under_either_finalizer_and_when_suspended() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([nmap_type()]).await?;
        let old_finalizer = json!({"metadata": {"finalizers": ["s3.storage.securecodebox.io"]}});
        for (name, change) in
            [("new", json!({})), ("old", old_finalizer), ("paused", json!({"spec": {"suspend": true}}))]
        {
            lab.put([plain_scan(name)]).await?;
            let links = finish(lab, name).await?;
            let stored = lab.api::<Scan>().get(name).await?;
            assert_eq!(stored.finalizers(), ["s3.storage.securecodebox.io/scan-files"]);
            assert!(links[0].contains(&format!("/scan-{}/nmap.xml?", stored.uid_str())));
            assert!(links[1].contains(&format!("/scan-{}/findings.json?", stored.uid_str())));
            edit(lab, name, change).await?;
            lab.delete_scan(name).await?;
            goes_with_its_files(lab, name, links).await?;
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn files_are_kept_and_deleted_under_the_url_template() -> Result<()> {
    let template = "teams/{{ .Scan.Namespace }}/{{ .Scan.Name }}/{{ .Filename }}";
    let test = async |lab: &Lab| {
        lab.put([nmap_type(), plain_scan("keyed")]).await?;
        let links = finish(lab, "keyed").await?;
        assert!(links[1].contains(&format!("/teams/{}/keyed/findings.json?", lab.namespace)));
        lab.delete_scan("keyed").await?;
        goes_with_its_files(lab, "keyed", links).await
    };
    Lab::on_each_store_with(|operator| operator.env("S3_URL_TEMPLATE", template), test).await
}

#[tokio::test]
async fn a_storage_outage_during_a_deletion_is_visible_and_holds_up_no_other_scan() -> Result<()> {
    let lab = Lab::start_with(|operator| operator.env("SCANMILL_WORKERS", "1")).await?;
    let store = lab.store.as_ref().context("there is no store")?;
    lab.put([nmap_type(), plain_scan("doomed")]).await?;
    let links = finish(&lab, "doomed").await?;

    // A store that hangs is worse than one that is down: each request to it takes long to fail.
    store.signal(scanmill_testkit::Signal::SIGSTOP)?;
    lab.delete_scan("doomed").await?;
    lab.put([plain_scan("other")]).await?;
    lab.reaches("other", ScanState::Scanning).await?;
    assert!(
        !lab.operator.log().contains("reconcile failed"),
        "the other Scan waited for the deletion to fail"
    );

    store.stop()?;
    lab.event("doomed", "StorageFailed").await?;
    store.restart().await?;
    goes_with_its_files(&lab, "doomed", links).await
}

#[tokio::test]
async fn a_suspended_scan_starts_nothing_until_it_is_resumed() -> Result<()> {
    let lab = Lab::start().await?;
    let suspend = async |on: bool| edit(&lab, "paused", json!({"spec": {"suspend": on}})).await;
    lab.put([nmap_type(), scan("paused", json!({"suspend": true}))]).await?;
    let status = lab.reaches("paused", ScanState::Init).await?;
    assert_eq!(status.condition(ScanCondition::Started).map(|it| it.reason.as_str()), Some("Suspended"));
    assert_eq!(lab.jobs_of("paused").await?, []);

    suspend(false).await?;
    lab.reaches("paused", ScanState::Scanning).await?;
    suspend(true).await?;
    lab.deliver("paused", nmap_report(&[80])).await?;
    lab.put([plain_scan("later")]).await?;
    finish(&lab, "later").await?;
    lab.reaches("paused", ScanState::Scanning).await?;

    suspend(false).await?;
    assert_eq!(lab.findings("paused").await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn the_ttl_deletes_done_and_errored_scans_and_a_huge_one_harms_nothing() -> Result<()> {
    Lab::on_each_store(async |lab| {
        let ttl = |seconds: i32| json!({"ttlSecondsAfterFinished": seconds});
        lab.put([nmap_type(), scan("lasting", ttl(i32::MAX)), scan("errored", ttl(0)), plain_scan("done")])
            .await?;
        finish(lab, "lasting").await?;
        let links = finish(lab, "done").await?;
        edit(lab, "done", json!({"spec": ttl(1)})).await?;
        lab.job("errored", "scanner").await?.fail("DeadlineExceeded").await?;

        goes_with_its_files(lab, "done", links).await?;
        lab.loses_scan("errored").await?;
        lab.reaches("lasting", ScanState::Done).await.map(drop)
    })
    .await
}

#[tokio::test]
async fn a_restart_does_not_start_the_ttl_anew() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([nmap_type(), scan("aged", json!({"ttlSecondsAfterFinished": 3600}))]).await?;
    finish(&lab, "aged").await?;

    lab.operator.stop()?;
    let due = Timestamp::from_second((Timestamp::now() + Duration::from_secs(3)).as_second())?;
    lab.patch_status("aged", json!({"finishedAt": due - SignedDuration::from_hours(1)})).await?;
    lab.operator.restart().await?;
    let gone_at = eventually("the Scan is gone", async || {
        lab.api::<Scan>().get_opt("aged").await?.is_none().then(Timestamp::now).context("it is there")
    });
    assert!(gone_at.await? >= due);
    Ok(())
}
