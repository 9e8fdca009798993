//! A burst of Scans.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::batch::v1::Job;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::objects::{nmap_type, plain_scan};
use scanmill_e2e::{PlayedJob, Rig, nmap_report};
use scanmill_testkit::{PATIENCE, eventually_within};

const SCANS: usize = 1000;
const AT_ONCE: usize = 32;

/// Waits on a metric, since listing a thousand objects again and again would slow the API server.
async fn all_counted(rig: &Rig, metric: &str) -> Result<()> {
    eventually_within(3 * PATIENCE, &format!("{metric} is {SCANS}"), async || {
        let count = rig.operator.metric(metric, &[("scan_type", "nmap")]).await?;
        ensure!(count.to_string() == SCANS.to_string(), "it is {count}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_thousand_scans_applied_at_once_all_reach_done_with_one_job_each() -> Result<()> {
    let rig = Rig::start().await?;
    rig.put([nmap_type()]).await?;
    let applied = stream::iter(0..SCANS).map(|number| rig.put([plain_scan(&format!("scan-{number}"))]));
    applied.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    all_counted(&rig, "securecodebox_scans_started_count").await?;

    let play = async |job| {
        let scanner = PlayedJob::new(job, rig.client.clone());
        scanner.upload(nmap_report(&[80])).await?;
        scanner.succeed().await
    };
    stream::iter(rig.list::<Job>().await?).map(play).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    all_counted(&rig, "securecodebox_scans_done_count").await?;

    let scans = rig.list::<Scan>().await?;
    let ends = scans
        .iter()
        .map(|scan| (scan.state(), scan.status.as_ref().and_then(|it| Some(it.findings.as_ref()?.count))));
    assert_eq!(ends.collect::<HashSet<_>>(), [(ScanState::Done, Some(2))].into());
    assert_eq!((scans.len(), rig.list::<Job>().await?.len()), (SCANS, SCANS));
    Ok(())
}
