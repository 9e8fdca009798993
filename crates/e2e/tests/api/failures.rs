//! A Job that fails ends its Scan, with the reason.

use anyhow::{Context, Result};
use kube::ResourceExt;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{container_status, exited, nmap_type, parser_image, plain_scan, scan};
use scanmill_e2e::{Lab, nmap_report};
use scanmill_testkit::eventually;
use serde_json::json;

#[tokio::test]
async fn a_deadline_a_pod_failure_policy_and_the_scans_timeout_each_end_it() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([
        nmap_type(),
        plain_scan("deadline"),
        plain_scan("policy"),
        scan("slow", json!({"timeout": "1s"})),
    ])
    .await?;
    lab.job("deadline", "scanner").await?.fail("DeadlineExceeded").await?;
    lab.job("policy", "scanner").await?.fail("PodFailurePolicy").await?;

    assert!(lab.fails("deadline", "DeadlineExceeded").await?.contains("activeDeadlineSeconds"));
    assert!(lab.fails("policy", "JobFailed").await?.contains("PodFailurePolicy"));
    lab.fails("slow", "TimedOut").await.map(drop)
}

#[tokio::test]
async fn an_exit_code_lack_of_memory_a_bad_image_and_no_result_file_are_four_reasons() -> Result<()> {
    let test = async |lab: &Lab| {
        lab.put([nmap_type()]).await?;
        lab.put(["code", "memory", "image", "file"].map(plain_scan)).await?;
        for (name, scanner) in
            [("code", exited("nmap", 2, "Error")), ("memory", exited("nmap", 137, "OOMKilled"))]
        {
            let job = lab.job(name, "scanner").await?;
            job.pod(json!({"phase": "Failed", "containerStatuses": [scanner]})).await?;
            job.fail("BackoffLimitExceeded").await?;
        }
        let pulling = |reason| json!({"containerStatuses": [container_status("nmap", json!({"waiting": {"reason": reason}}))]});
        let pod = lab.job("image", "scanner").await?.pod(pulling("ImagePullBackOff")).await?;
        eventually("the patience is over", async || {
            let status = json!(lab.reaches("image", ScanState::Scanning).await?).to_string();
            status.contains("the next try is the last").then_some(()).context(status)
        })
        .await?;
        let failed = format!("--patch={}", json!({"status": pulling("ErrImagePull")}));
        lab.cluster
            .kubectl(&["patch", "pod", &pod.name_any(), "--subresource=status", "--type=merge", &failed])
            .await?;
        lab.job("file", "scanner").await?.succeed().await?;

        assert!(lab.fails("code", "NonZeroExit").await?.contains("exit code 2"));
        assert!(lab.fails("memory", "OutOfMemory").await?.contains("OOMKilled"));
        assert!(lab.fails("image", "ImagePullFailed").await?.contains("localhost/nmap:test"));
        assert!(lab.fails("file", "NoResultFile").await?.contains("nmap.xml"));
        Ok(())
    };
    Lab::on_each_store_with(|operator| operator.env("SCANMILL_START_PATIENCE", "1s"), test).await
}

#[tokio::test]
async fn a_parser_that_succeeds_without_readable_findings_never_gives_a_clean_scan() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([nmap_type(), parser_image(json!({}))]).await?;
        for (name, file, reason) in
            [("none", None, "NoFindingsFile"), ("cut", Some("[{"), "FindingsUnreadable")]
        {
            lab.put([plain_scan(name)]).await?;
            lab.deliver(name, nmap_report(&[80])).await?;
            let parser = lab.job(name, "parser").await?;
            if let Some(file) = file {
                parser.upload(file).await?;
            }
            parser.succeed().await?;
            lab.fails(name, reason).await?;
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_job_that_loses_its_label_gets_it_back_and_fails_nothing() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([nmap_type(), plain_scan("web")]).await?;
    let scanner = lab.job("web", "scanner").await?;
    lab.reaches("web", ScanState::Scanning).await?;
    let unlabel =
        async || lab.cluster.kubectl(&["label", "jobs", "--all", "securecodebox.io/job-type-"]).await;
    unlabel().await?;
    lab.job("web", "scanner").await?;

    lab.operator.stop()?;
    unlabel().await?;
    lab.operator.restart().await?;
    lab.job("web", "scanner").await?;
    scanner.upload(nmap_report(&[80])).await?;
    scanner.succeed().await?;
    assert_eq!(lab.findings("web").await?.len(), 2);
    Ok(())
}
