//! Registers metrics in the process's Prometheus registry and renders it.
//!
//! Each module keeps its metrics in `LazyLock` statics made by these functions. Label values must
//! come from a bounded set: never an object's name.

use std::sync::LazyLock;

use parking_lot::Mutex;
use prometheus::{
    Counter, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, TextEncoder,
    core::Collector,
};

/// Histogram buckets from a millisecond to five minutes.
pub const SECONDS: &[f64] = &[0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 300.0];

pub fn counters(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register(IntCounterVec::new(Opts::new(name, help), labels))
}

pub fn gauge(name: &str, help: &str) -> IntGauge {
    register(IntGauge::new(name, help))
}

pub fn gauges(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register(IntGaugeVec::new(Opts::new(name, help), labels))
}

pub fn histograms(name: &str, help: &str, labels: &[&str], buckets: &[f64]) -> HistogramVec {
    register(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.to_vec()), labels))
}

fn register<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("metric and label names are valid");
    prometheus::register(Box::new(metric.clone())).expect("each metric is registered once");
    metric
}

/// Every metric, in Prometheus's text format.
pub fn render() -> prometheus::Result<String> {
    sample_process();
    TextEncoder::new().encode_to_string(&prometheus::gather())
}

/// Reads CPU time and memory from `/proc`. Where there is none, the two metrics are absent.
fn sample_process() -> Option<()> {
    /// Linux reports CPU time to programs in hundredths of a second, whatever its own tick.
    const TICKS_PER_SECOND: f64 = 100.0;
    static CPU: LazyLock<Mutex<Counter>> = LazyLock::new(|| {
        Mutex::new(register(Counter::new("scanmill_process_cpu_seconds_total", "User and system CPU time.")))
    });
    static MEMORY: LazyLock<IntGauge> =
        LazyLock::new(|| gauge("scanmill_process_resident_memory_bytes", "Resident memory."));

    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: f64 = user_and_system.map(|field| field.parse::<f64>().ok()).sum::<Option<_>>()?;
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: i64 = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;

    MEMORY.set(kibibytes * 1024);
    let cpu = CPU.lock();
    cpu.inc_by((ticks / TICKS_PER_SECOND - cpu.get()).max(0.0));
    Some(())
}
