//! The store's `/metrics`. They need no login, so they name no namespace.

use http::Method;
use prometheus::{IntCounterVec, IntGauge, Opts, Registry, TextEncoder};

use super::volume::Volume;

pub(super) struct Metrics {
    requests: IntCounterVec,
}

impl Metrics {
    pub fn new() -> Self {
        let options = Opts::new("scanmill_store_requests_total", "Requests for files, by how they ended.");
        let requests = IntCounterVec::new(options, &["method", "outcome"]).expect("the names are valid");
        // Prometheus sees no increase in the first value of a series.
        requests.with_label_values(&["PUT", "QuotaExceeded"]);
        Self { requests }
    }

    pub fn count(&self, method: &Method, outcome: &str) {
        let is_served = [Method::GET, Method::HEAD, Method::PUT, Method::DELETE].contains(method);
        self.requests.with_label_values(&[if is_served { method.as_str() } else { "other" }, outcome]).inc();
    }

    /// It blocks.
    pub fn render(&self, volume: &Volume) -> prometheus::Result<String> {
        let registry = Registry::new();
        registry.register(Box::new(self.requests.clone()))?;
        let space = volume.disk().ok().map(|disk| volume.shares.space(disk));
        for (name, help, value) in [
            ("writable", "Whether a file can be written.", Some(volume.probe().is_ok().into())),
            ("capacity_bytes", "The size of the volume.", space.map(|space| space.total)),
            ("free_bytes", "What is left of the volume.", space.map(|space| space.free)),
            ("largest_namespace_bytes", "The most that one namespace holds.", Some(volume.shares.largest())),
        ] {
            let Some(value) = value else { continue };
            let gauge = IntGauge::new(format!("scanmill_store_{name}"), help)?;
            gauge.set(value.try_into().unwrap_or(i64::MAX));
            registry.register(Box::new(gauge))?;
        }
        TextEncoder::new().encode_to_string(&registry.gather())
    }
}
