//! What a noisy tenant can take from the operator, and what is left for the others.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::batch::v1::Job;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{
    builtin_hook, cluster_twin, cluster_wide_scan, merged, nmap_type, plain_scan, scan,
};
use scanmill_e2e::{Lab, PlayedJob, nmap_report};
use scanmill_testkit::nuisance::{self, Receiver, SpoolPeak};
use scanmill_testkit::{PATIENCE, eventually, eventually_within};
use serde_json::{Value, json};

const AT_ONCE: usize = 16;

fn names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("noisy-{number}"))
}

/// A report with `count` open ports. 5,000 give about 3 MiB of findings.
fn report_of(count: u16) -> String {
    nmap_report(&(1..=count).collect::<Vec<_>>())
}

async fn metric_reaches(lab: &Lab, name: &str, labels: &[(&str, &str)], count: usize) -> Result<()> {
    eventually_within(3 * PATIENCE, &format!("{name} is {count}"), async || {
        let value = lab.operator.metric(name, labels).await?;
        ensure!(value.to_string() == count.to_string(), "it is {value}");
        Ok(())
    })
    .await
}

/// Applies `count` Scans, and plays scanners that all bring this report.
async fn flood(lab: &Lab, count: usize, scan: impl Fn(&str) -> Value, report: &str) -> Result<()> {
    let applied = stream::iter(names(count)).map(|name| lab.put([scan(&name)]));
    applied.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    metric_reaches(lab, "securecodebox_scans_started_count", &[], count).await?;
    let play = async |job| {
        let scanner = PlayedJob::new(job, lab.client.clone());
        scanner.upload(report.to_owned()).await?;
        scanner.succeed().await
    };
    stream::iter(lab.list::<Job>().await?).map(play).buffer_unordered(AT_ONCE).try_collect().await
}

async fn a_plain_scan_ends_well(lab: &Lab) -> Result<()> {
    let no_hooks = json!({"hookSelector": {"matchLabels": {"no": "hook"}}});
    lab.put([nmap_type(), scan("quiet", no_hooks)]).await?;
    lab.deliver("quiet", report_of(1)).await?;
    assert_eq!(lab.findings("quiet").await?.len(), 2);
    Ok(())
}

/// A cluster's webhook, which the Scans made by the returned function select.
async fn webhook(lab: &Lab, role: &str, receiver: &Receiver) -> Result<impl Fn(&str) -> Value> {
    let id = format!("{}-{role}", lab.namespace);
    let hook = builtin_hook("", "generic-webhook", 0, &[("WEBHOOK_URL", &receiver.url)]);
    lab.put([hook, nmap_type()].map(|definition| cluster_twin(definition, &id))).await?;
    Ok(move |name: &str| cluster_wide_scan(name, &id))
}

#[tokio::test]
async fn scans_stored_with_40_000_volumes_cost_little_before_and_after_a_restart() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put_unchecked(names(12).map(|name| nuisance::scan_with_volumes(&name, 40_000))).await?;
    for name in names(12) {
        assert!(lab.event(&name, "TooLarge").await?.contains("spec.volumes: it has 40000 items"));
    }
    let peak = || nuisance::peak_memory_mib(lab.operator.id()).unwrap();
    assert!(peak() < 256.0, "{} MiB", peak());
    lab.operator.respawn()?;
    a_plain_scan_ends_well(&lab).await?;
    assert!(peak() < 256.0, "{} MiB after a restart", peak());
    Ok(())
}

#[tokio::test]
async fn a_scan_near_etcds_limit_is_told_why_it_cannot_run_and_can_be_deleted() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([nmap_type()]).await?;
    for (name, room) in names(4).zip([1000, 1500, 3000, 5000]) {
        lab.put_unchecked([nuisance::scan_near_etcd_limit(&name, room)]).await?;
        assert!(lab.event(&name, "TooLarge").await?.contains("no room for its status"));
        assert_eq!(lab.jobs_of(&name).await?, []);
        lab.delete_scan(&name).await?;
        lab.loses_scan(&name).await?;
    }
    Ok(())
}

#[tokio::test]
async fn scans_behind_a_hung_webhook_make_no_requests_and_hold_up_no_other_receiver() -> Result<()> {
    let (lab, hung, healthy) = (Lab::start().await?, Receiver::hung().await?, Receiver::healthy().await?);
    flood(&lab, 600, webhook(&lab, "hung", &hung).await?, &report_of(1)).await?;
    eventually("hundreds wait, and a second passes without a request", async || {
        let before = lab.requests(|request| request.resource() == "scans");
        tokio::time::sleep(Duration::from_secs(1)).await;
        let waiting = lab.operator.metric("scanmill_budget_waiting", &[("budget", "receivers")]).await?;
        let made = lab.requests(|request| request.resource() == "scans") - before;
        ensure!(waiting > 400.0 && made == 0, "{waiting} wait, and {made} requests were made");
        Ok(())
    })
    .await?;

    lab.put([webhook(&lab, "healthy", &healthy).await?("quiet")]).await?;
    lab.deliver("quiet", report_of(1)).await?;
    lab.reaches("quiet", ScanState::Done).await?;
    assert_eq!(healthy.calls(), 1);
    assert!((1..600).contains(&hung.calls()), "{} calls", hung.calls());
    Ok(())
}

/// A sixteenth of the default spool, and reports to match. The load test has both at full size.
#[tokio::test]
async fn stalled_call_outs_stay_within_the_spool_and_stop_no_parsing() -> Result<()> {
    let lab = Lab::start_with(|operator| operator.args(["--spool-size=128Mi"])).await?;
    let (stalled, spool) = (Receiver::hung().await?, SpoolPeak::watch(lab.operator.id()));
    flood(&lab, 50, webhook(&lab, "stalled", &stalled).await?, &report_of(5000)).await?;
    eventually("most wait for spool", async || {
        let waiting =
            lab.operator.metric("scanmill_budget_waiting", &[("budget", "call_out_spool_bytes")]).await?;
        ensure!(waiting > 16.0 && stalled.calls() > 0, "{waiting} do");
        Ok(())
    })
    .await?;
    a_plain_scan_ends_well(&lab).await?;
    assert!((1.0..128.0).contains(&spool.mib()), "{} MiB", spool.mib());
    Ok(())
}

#[tokio::test]
async fn a_hook_with_9000_rules_moves_to_a_job_and_stops_when_its_scans_are_deleted() -> Result<()> {
    let lab = Lab::start().await?;
    lab.put([nmap_type(), nuisance::post_processing_hook("rules", 9000)]).await?;
    // More than the threads that one namespace gets, and no more: those give way to all else on a busy machine.
    flood(&lab, 4, plain_scan, &report_of(5000)).await?;
    a_plain_scan_ends_well(&lab).await?;
    // They take their turns in any order, and the last may wait for minutes on a busy machine.
    eventually("one has moved to a Job", async || {
        let is_hook = |job: &Job| job.metadata.name.as_ref().is_some_and(|name| name.starts_with("rules-"));
        ensure!(lab.list::<Job>().await?.iter().any(is_hook), "none has");
        Ok(())
    })
    .await?;

    for name in names(4) {
        lab.delete_scan(&name).await?;
    }
    for name in names(4) {
        lab.loses_scan(&name).await?;
    }
    metric_reaches(&lab, "scanmill_budget_used", &[], 0).await
}

/// The load test has reports of 1 MiB, which would take an unoptimised build minutes.
#[tokio::test]
async fn reports_that_grow_out_of_all_proportion_are_refused_with_the_cause() -> Result<()> {
    let lab = Lab::start().await?;
    let trivy = json!({"metadata": {"name": "trivy"}, "spec": {"extractResults": {"type": "trivy-json"}}});
    lab.put([merged(nmap_type(), trivy)]).await?;
    let report = nuisance::trivy_report(64 << 10, 8000);
    flood(&lab, 24, |name| scan(name, json!({"scanType": "trivy"})), &report).await?;
    a_plain_scan_ends_well(&lab).await?;
    for name in names(24) {
        let cause = lab.reaches(&name, ScanState::Errored).await?.error_description.unwrap();
        assert!(cause.contains("its findings take over 50 times its own size"), "{cause}");
    }
    Ok(())
}
