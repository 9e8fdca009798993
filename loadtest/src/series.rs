//! What a cluster's series cost once their runs are through: to fetch, and for a new leader to know.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use scanmill_api::ScanSeries;
use scanmill_testkit::{get, scratch_dir, sum_of};

use crate::api::Api;
use crate::cluster::Operators;
use crate::measures::Measures;
use crate::number::real;
use crate::storage::Storage;

/// As many as the command line makes.
const DOWNLOADS_AT_ONCE: usize = 8;

/// Restarts the operator. The result is a fault, if there is one.
pub async fn measure(
    api: &Api,
    storage: &Storage,
    operators: &Operators,
    measures: &mut Measures,
) -> Result<Option<String>> {
    let listed: kube::api::ObjectList<ScanSeries> =
        serde_json::from_str(&api.get("/apis/scanmill.dev/v1/scanseries").await?)?;
    let open = real(listed.iter().map(|series| series.spec.counts.open).sum::<i64>().try_into()?);
    measures.add("Series", Some(real(listed.items.len())));
    measures.add("Open findings", Some(open));

    let (folder, start) = (scratch_dir()?, Instant::now());
    let download = async |series: &ScanSeries| {
        let record = storage
            .get(&series.spec.record.as_ref().context("a series has no record")?.download_link)
            .await?;
        std::fs::write(folder.path().join(series.name()), &record)?;
        anyhow::Ok(real(record.len()))
    };
    let sizes: Vec<_> =
        stream::iter(&listed.items).map(download).buffer_unordered(DOWNLOADS_AT_ONCE).try_collect().await?;
    measures.add("Downloading every record, s", Some(start.elapsed().as_secs_f64()));
    measures.add("All records, MiB", Some(sizes.iter().sum::<f64>() / f64::from(1 << 20)));

    let (replica, start) = (operators.replicas.last().context("there is no operator")?, Instant::now());
    replica.server.restart().await?;
    let has_counts = async || {
        let metrics = get(&format!("http://{}/metrics", replica.metrics)).await?;
        let shown = sum_of(&metrics, "scanmill_open_findings", &[]).unwrap_or_default();
        ensure!((shown - open).abs() < 0.5, "it shows {shown} of {open}");
        Ok(metrics)
    };
    let metrics = replica.server.wait_until("shows every open finding", has_counts).await?;
    let of = |name| sum_of(&metrics, name, &[]).unwrap_or_default();
    let (requests, memory) =
        (of("scanmill_storage_requests_total"), of("scanmill_process_resident_memory_bytes"));
    measures.add("A new leader: time to its metrics, s", Some(start.elapsed().as_secs_f64()));
    measures.add("A new leader: requests to storage", Some(requests));
    measures.add("A new leader: memory, MiB", Some(memory / f64::from(1 << 20)));
    Ok((requests > 0.0).then(|| format!("a new leader made {requests} requests to storage")))
}
