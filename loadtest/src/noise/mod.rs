//! Noisy tenants, each in a namespace of its own, beside the quiet one that a run measures.
//!
//! Creating the noise saturates a small control plane, which says nothing of the operator. So all that is
//! cheap to hold is built up first, and what must arrive during the measurement is paced.

mod crowd;
mod store;
mod tenants;
mod verdict;

use std::time::Duration;

use anyhow::{Context, Result};
use scanmill_testkit::nuisance::SpoolPeak;
use tokio::task::JoinSet;
use tokio::time::sleep;

use self::crowd::Scanners;
use self::store::StoreClients;
pub use self::tenants::Tenants;
use crate::cluster::{ObjectStore, Operators, Replica};
use crate::ledger::Ledger;
use crate::number::real;
use crate::requests::series;
use crate::scenario::NoiseCounts;

/// How often one of the pool's noisy scanners ends. A quiet Scan may wait this long for a slot.
const POOL_TURNOVER: Duration = Duration::from_millis(200);
/// For the operator to catch up with what was built up, and then to count its requests.
const CALM: Duration = Duration::from_secs(10);

pub struct Noise<'a> {
    tenants: &'a Tenants,
    counts: NoiseCounts,
    ledger: &'a Ledger,
    operator: &'a Replica,
    store: StoreClients<'a>,
    spool: SpoolPeak,
    requests_while_waiting: Option<f64>,
    /// They go on until the run ends, since a quiet Scan may still be waiting for a slot.
    scanners: JoinSet<()>,
}

impl<'a> Noise<'a> {
    pub fn new(
        tenants: &'a Tenants,
        counts: NoiseCounts,
        ledger: &'a Ledger,
        operators: &'a Operators,
    ) -> Result<Self> {
        let operator = operators.replicas.first().context("there is no operator")?;
        let Some(ObjectStore::Volume(store)) = operators.store() else {
            anyhow::bail!("noise takes --storage=store");
        };
        Ok(Self {
            tenants,
            counts,
            ledger,
            operator,
            store: StoreClients::new(store)?,
            spool: SpoolPeak::watch(operator.server.id()),
            requests_while_waiting: None,
            scanners: JoinSet::new(),
        })
    }

    /// Builds the noise up, and then runs `quiet` while the rest of it arrives over `duration`.
    pub async fn surround(
        &mut self,
        quiet: impl Future<Output = Result<()>>,
        duration: Duration,
    ) -> Result<()> {
        let (tenants, counts) = (self.tenants, self.counts);
        self.announce("Scans with costly reports, and Scans behind a hung webhook");
        let costly = tenants.with_costly_reports(counts).await?;
        let hung = tenants.behind_hung_webhook(counts.hung).await?;
        hung.play(Duration::ZERO).await?;
        self.announce("Scans that fill the pool");
        let pooled = tenants.filling_the_pool(counts.pooled).await?;
        self.announce("oversized Scans");
        tenants.store_oversized(counts).await?;
        self.announce("clients of the store");
        self.store.download_slowly(counts.downloads).await?;
        self.store.upload(counts.uploads, Duration::ZERO).await?;

        self.announce("a pause, to count the operator's requests");
        sleep(CALM).await;
        let (before, start) = (self.requests().await?, self.ledger.now());
        sleep(CALM).await;
        self.requests_while_waiting = Some((self.requests().await? - before) / (self.ledger.now() - start));

        self.announce("reports and uploads, beside the quiet Scans");
        self.play(pooled, POOL_TURNOVER);
        for scanners in costly {
            let pause = duration.div_f64(real(scanners.count.max(1)));
            self.play(scanners, pause);
        }
        tokio::try_join!(quiet, self.store.upload(counts.uploads, duration)).map(drop)
    }

    fn play(&mut self, scanners: Scanners, pause: Duration) {
        let ledger = self.ledger.clone();
        self.scanners.spawn(async move {
            if let Err(error) = scanners.play(pause).await {
                ledger.fault(format!("a noisy scanner could not be played: {error:#}"));
            }
        });
    }

    fn announce(&self, step: &str) {
        eprintln!("  Noise: {step}");
        self.ledger.book.lock().last_progress = self.ledger.now();
    }

    async fn requests(&self) -> Result<f64> {
        let metrics = scanmill_testkit::get(&format!("http://{}/metrics", self.operator.metrics)).await?;
        Ok(series(&metrics, "scanmill_api_requests_total").map(|(_, count)| count).sum())
    }
}
