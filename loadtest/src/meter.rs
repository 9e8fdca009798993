//! Samples what a run costs: CPU and memory from `/proc`, and requests from the API server's metrics.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use scanmill_testkit::nuisance::{memory_mib, peak_memory_mib};
use serde::{Deserialize, Serialize};

use crate::api::Api;
use crate::cluster::Operators;
use crate::ledger::{Ledger, Mark};
use crate::number::real;
use crate::requests::{Requests, series};

/// Making its metrics page costs the API server about as much as a scan does.
const SCRAPE_SECONDS: f64 = 5.0;
/// The unit of CPU time in `/proc`, on every Linux that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;

/// Points of seconds since the first Scan was due, and a value.
pub type Curve = Vec<(f64, f64)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Curves {
    pub done: Curve,
    /// Scans that exist and have no Job yet.
    pub waiting: Curve,
    /// Keys in the operator's own work queue.
    pub queue_depth: Curve,
    pub memory_mib: Curve,
    pub requests_per_second: Curve,
}

struct Metered {
    name: String,
    id: u32,
    first_cpu: f64,
    cpu: f64,
}

pub struct Meter {
    pub start: f64,
    pub curves: Curves,
    pub peak_memory_mib: Option<f64>,
    processes: Vec<Metered>,
    first_requests: Requests,
    last_scrape: (f64, f64),
}

impl Meter {
    pub async fn start(api: &Api, ledger: &Ledger) -> Result<Self> {
        let first_requests = api.requests().await?;
        let (start, curves) = (ledger.now(), Curves::default());
        Ok(Self {
            start,
            curves,
            peak_memory_mib: None,
            processes: Vec::new(),
            first_requests,
            last_scrape: (start, 0.0),
        })
    }

    /// Counts a process's CPU time from now on. Those of one name are added up.
    pub fn follow(&mut self, name: &str, id: u32) {
        let cpu = cpu_seconds(id).unwrap_or_default();
        self.processes.push(Metered { name: name.into(), id, first_cpu: cpu, cpu });
    }

    pub fn cpu_seconds(&self) -> BTreeMap<String, f64> {
        let mut by_name = BTreeMap::new();
        for process in &self.processes {
            *by_name.entry(process.name.clone()).or_default() += process.cpu - process.first_cpu;
        }
        by_name
    }

    /// A process that has ended keeps its last sample.
    pub fn sample(&mut self, ledger: &Ledger, operators: &Operators) {
        let time = ledger.now() - self.start;
        for process in &mut self.processes {
            process.cpu = cpu_seconds(process.id).unwrap_or(process.cpu);
        }
        let largest = |probe: fn(u32) -> Option<f64>| {
            operators.replicas.iter().filter_map(|it| probe(it.server.id())).reduce(f64::max)
        };
        self.curves.memory_mib.extend(largest(memory_mib).map(|size| (time, size)));
        self.peak_memory_mib =
            largest(peak_memory_mib).into_iter().chain(self.peak_memory_mib).reduce(f64::max);
        let book = ledger.book.lock();
        self.curves.done.push((time, real(book.count(Mark::Ended))));
        self.curves
            .waiting
            .push((time, real(book.count(Mark::Created).saturating_sub(book.count(Mark::Launched)))));
    }

    pub fn is_time_to_scrape(&self, ledger: &Ledger) -> bool {
        ledger.now() - self.last_scrape.0 >= SCRAPE_SECONDS
    }

    pub async fn scrape(&mut self, api: &Api, ledger: &Ledger, operators: &Operators) -> Result<()> {
        let (total, now) = (self.requests(api).await?.total(), ledger.now());
        let (then, before) = std::mem::replace(&mut self.last_scrape, (now, total));
        self.curves.requests_per_second.push((now - self.start, (total - before) / (now - then)));
        for replica in &operators.replicas {
            // A leader that was killed gives no answer.
            if let Ok(metrics) = scanmill_testkit::get(&format!("http://{}/metrics", replica.metrics)).await {
                let queues =
                    series(&metrics, "scanmill_queue_depth").chain(series(&metrics, "workqueue_depth"));
                self.curves
                    .queue_depth
                    .push((now - self.start, queues.fold(0.0, |sum, (_, depth)| sum + depth)));
                break;
            }
        }
        Ok(())
    }

    pub async fn requests(&self, api: &Api) -> Result<Requests> {
        Ok(api.requests().await?.since(&self.first_requests))
    }
}

fn cpu_seconds(process: u32) -> Option<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    // User and system time are the 12th and 13th fields after the program's name.
    let ticks = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2).map(|it| it.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / TICKS_PER_SECOND)
}
