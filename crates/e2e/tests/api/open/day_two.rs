use anyhow::{Context, Result};
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::objects::{hook_image, nmap_type, object, plain_scan, scan};
use scanmill_e2e::{Rig, cli, nmap_report};
use scanmill_testkit::eventually;
use serde_json::json;

use super::numbers;

#[tokio::test]
async fn a_cancelled_run_says_so_and_stays_beside_its_rerun_in_one_series() -> Result<()> {
    let rig = Rig::start().await?;
    let user = &rig.cluster;
    rig.put([
        nmap_type(),
        object("ScheduledScan", "daily", json!({"interval": "24h", "scanSpec": plain_scan("")["spec"]})),
    ])
    .await?;
    let first =
        eventually("it has a run", async || rig.list::<Scan>().await?.pop().context("it has none")).await?;
    let first = first.name();
    rig.reaches(first, ScanState::Scanning).await?;
    cli(user, "rerun scheduledscan/daily", 1).await?.says(&["has not ended"])?;
    cli(user, "cancel scheduledscan/daily", 0).await?.says(&["cancelled"])?;
    assert!(rig.fails(first, "Cancelled").await?.contains("was cancelled"));
    eventually("its Job is gone", async || {
        rig.jobs_of(first).await?.is_empty().then_some(()).context("it is not")
    })
    .await?;
    cli(user, &format!("cancel {first}"), 1).await?.says(&["has ended already"])?;
    cli(user, &format!("report {first}"), 1).await?.says(&["not in storage"])?;
    cli(user, "findings", 4).await?.says(&["was cancelled"])?;

    let created = cli(user, &format!("rerun {first}"), 0).await?.stdout;
    let again = created.trim_start_matches("scan/").trim_end_matches(" created\n");
    rig.deliver(again, nmap_report(&[80])).await?;
    let series = rig.reaches(again, ScanState::Done).await?.series;
    assert!(series.is_some() && series == rig.reaches(first, ScanState::Errored).await?.series);
    assert_eq!(numbers(user, "findings", 0).await?, [80]);
    assert_eq!(cli(user, &format!("report {again}"), 0).await?.stdout, nmap_report(&[80]));
    Ok(())
}

#[tokio::test]
async fn a_scan_can_be_cancelled_while_it_is_suspended_or_in_a_hook() -> Result<()> {
    let rig = Rig::start().await?;
    let objects = [
        nmap_type(),
        hook_image("slow", "ReadOnly", json!({})),
        scan("held", json!({"suspend": true})),
        plain_scan("hooked"),
    ];
    rig.put(objects).await?;
    rig.deliver("hooked", nmap_report(&[80])).await?;
    rig.job("hooked", "slow").await?;
    for name in ["held", "hooked"] {
        cli(&rig.cluster, &format!("cancel {name}"), 0).await?;
        rig.fails(name, "Cancelled").await?;
    }
    let only_the_scanner_s =
        async || (rig.jobs_of("hooked").await?.len() == 1).then_some(()).context("it is not");
    eventually("the hook's Job is gone", only_the_scanner_s).await?;
    assert_eq!(numbers(&rig.cluster, "findings hooked", 4).await?, [80]);
    Ok(())
}
