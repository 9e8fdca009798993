//! Lost writes, late caches and passing errors. Nothing runs twice, and nothing is stuck.

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use kube::api::DeleteParams;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{findings_file, hook_image, nmap_type, parser_image, plain_scan};
use scanmill_e2e::{Lab, PlayedJob, is_job_creation, is_status_write, nmap_report};
use scanmill_testkit::proxy::Fault;
use serde_json::json;

async fn delete(lab: &Lab, job: &PlayedJob) -> Result<()> {
    lab.api::<Job>().delete(&job.job.name_any(), &DeleteParams::background()).await?;
    Ok(())
}

#[tokio::test]
async fn each_job_is_adopted_when_the_status_write_after_it_is_lost_and_the_operator_restarts() -> Result<()>
{
    Lab::on_each_store(async |lab| {
        lab.spoil(is_status_write, Fault::Refuse(500));
        let hook = hook_image("hook", "ReadAndWrite", json!({}));
        lab.put([nmap_type(), parser_image(json!({})), hook, plain_scan("lost")]).await?;
        for role in ["scanner", "parser", "hook"] {
            let job = lab.job("lost", role).await?;
            lab.operator.restart().await?;
            job.upload(findings_file(&["LOW"])).await?;
            job.succeed().await?;
        }
        lab.proxy.heal();
        assert_eq!(lab.findings("lost").await?.len(), 1);
        assert_eq!(lab.list::<Job>().await?.len(), 3);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_scanner_that_came_and_went_unrecorded_is_not_run_again() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.spoil(is_status_write, Fault::Refuse(500));
        lab.put([nmap_type(), plain_scan("unseen")]).await?;
        let scanner = lab.job("unseen", "scanner").await?;
        lab.suffers(1).await?;
        lab.operator.stop()?;
        scanner.upload(nmap_report(&[80])).await?;
        delete(lab, &scanner).await?;

        lab.proxy.heal();
        lab.operator.restart().await?;
        assert_eq!(lab.findings("unseen").await?.len(), 2);
        assert_eq!(lab.list::<Job>().await?, []);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_scan_ends_with_one_job_of_each_kind_when_every_write_loses_its_reply() -> Result<()> {
    let lab = Lab::start().await?;
    lab.spoil(
        |request| request.is_write() && matches!(request.resource(), "scans" | "jobs"),
        Fault::DropReply,
    );
    lab.put([nmap_type(), hook_image("hook", "ReadOnly", json!({})), plain_scan("deaf")]).await?;
    lab.deliver("deaf", nmap_report(&[80])).await?;
    lab.job("deaf", "hook").await?.succeed().await?;
    assert_eq!(lab.findings("deaf").await?.len(), 2);
    assert_eq!(lab.list::<Job>().await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_deleted_scanner_job_is_a_success_only_if_its_result_is_stored() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([nmap_type(), plain_scan("empty-handed"), plain_scan("stored")]).await?;
        lab.job("stored", "scanner").await?.upload(nmap_report(&[80])).await?;
        for name in ["empty-handed", "stored"] {
            lab.reaches(name, ScanState::Scanning).await?;
            delete(lab, &lab.job(name, "scanner").await?).await?;
        }
        lab.fails("empty-handed", "JobDeleted").await?;
        assert_eq!(lab.findings("stored").await?.len(), 2);
        assert_eq!(lab.requests(is_job_creation), 2);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_scanner_job_that_is_not_yet_in_the_cache_is_neither_a_success_nor_lost() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.proxy.hold_watches(|request| request.resource() == "jobs");
        lab.put([nmap_type(), plain_scan("late")]).await?;
        lab.reaches("late", ScanState::Scanning).await?;
        // The label has the operator look at the Scan again, and the second Scan shows that it has.
        let touched = scanmill_e2e::objects::labelled(plain_scan("late"), json!({"touched": "yes"}));
        lab.put([touched, plain_scan("second")]).await?;
        lab.reaches("second", ScanState::Scanning).await?;
        lab.reaches("late", ScanState::Scanning).await?;

        lab.deliver("late", nmap_report(&[80])).await?;
        lab.proxy.heal();
        assert_eq!(lab.findings("late").await?.len(), 2);
        assert_eq!(lab.requests(is_job_creation), 2);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_scan_made_again_under_one_name_takes_nothing_of_the_old_one() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([nmap_type(), plain_scan("again")]).await?;
        lab.deliver("again", nmap_report(&[80])).await?;
        lab.reaches("again", ScanState::Done).await?;
        lab.delete_scan("again").await?;
        lab.loses_scan("again").await?;

        // No garbage collector runs here, so the old Job is still there, and complete.
        lab.put([plain_scan("again")]).await?;
        lab.reaches("again", ScanState::Scanning).await?;
        assert_eq!(lab.list::<Job>().await?.len(), 2);
        lab.deliver("again", nmap_report(&[1, 2, 3])).await?;
        assert_eq!(lab.findings("again").await?.len(), 4);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_passing_error_while_a_hook_job_is_created_is_retried() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([nmap_type(), hook_image("hook", "ReadOnly", json!({})), plain_scan("retried")]).await?;
        lab.reaches("retried", ScanState::Scanning).await?;
        lab.spoil(is_job_creation, Fault::Refuse(500));
        lab.deliver("retried", nmap_report(&[80])).await?;
        lab.suffers(3).await?;
        lab.proxy.heal();
        lab.job("retried", "hook").await?.succeed().await?;
        lab.reaches("retried", ScanState::Done).await.map(drop)
    })
    .await
}
