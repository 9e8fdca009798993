//! Metrics about what is open now. They come from the cached ScanSeries and exceptions, so no file is read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use prometheus::IntGaugeVec;
use scanmill_findings::Severity;
use scanmill_runtime::metrics::gauges;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::cache::Caches;

/// Users name namespaces and scan types. Past this many pairs, the rest share one.
const MAX_PAIRS: usize = 1000;
const OTHER: &str = "(other)";
const ABOUT_TO_LAPSE: SignedDuration = SignedDuration::from_hours(7 * 24);
const SETTLING: Duration = Duration::from_secs(1);
/// Exceptions come nearer to their end with nothing changing.
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

type Values = BTreeMap<Vec<String>, i64>;

/// A gauge that is set as a whole, and loses the labels that it no longer has.
struct Whole {
    gauges: IntGaugeVec,
    shown: Values,
}

impl Whole {
    fn new(name: &str, help: &str, labels: &[&str]) -> Self {
        Self { gauges: gauges(name, help, labels), shown: Values::new() }
    }

    fn set(&mut self, values: Values) {
        for (labels, value) in &values {
            self.gauges.with_label_values(labels).set(*value);
        }
        for gone in self.shown.keys().filter(|labels| !values.contains_key(*labels)) {
            self.gauges.remove_label_values(gone).ok();
        }
        self.shown = values;
    }
}

/// Keeps them up to date in the background, on followers too. Call it once, before the caches fill.
pub fn follow(caches: Arc<Caches>) {
    // Prometheus has a label `namespace` of its own, for the operator's.
    let by_type = ["scan_namespace", "scan_type", "severity"];
    let mut metrics = [
        Whole::new("scanmill_open_findings", "Findings of series that are open.", &by_type),
        Whole::new(
            "scanmill_oldest_open_finding_timestamp_seconds",
            "When the oldest was first seen.",
            &by_type,
        ),
        Whole::new("scanmill_excepted_findings", "Findings that an exception covers.", &by_type[..2]),
        Whole::new(
            "scanmill_series_in_doubt",
            "Series whose last run failed or was incomplete.",
            &by_type[..2],
        ),
        Whole::new("scanmill_exceptions_lapsing", "Exceptions that lapse within 7 days.", &by_type[..1]),
    ];
    let changed = Arc::new(Notify::new());
    let (series, exception) = (changed.clone(), changed.clone());
    caches.series.subscribe(move |_| series.notify_one());
    caches.exceptions.subscribe(move |_| exception.notify_one());
    tokio::spawn(async move {
        loop {
            timeout(LONGEST_PAUSE, changed.notified()).await.ok();
            metrics.iter_mut().zip(values(&caches)).for_each(|(metric, values)| metric.set(values));
            sleep(SETTLING).await;
        }
    });
}

fn values(caches: &Caches) -> [Values; 5] {
    let [mut open, mut oldest, mut excepted, mut in_doubt, mut lapsing] = <[Values; 5]>::default();
    let mut all: Vec<_> = caches.series.list().into_iter().filter_map(|(_, series)| series.ok()).collect();
    all.retain(|series| series.spec.retired_at.is_none());
    // The oldest first, so that new series push none of the others into `(other)`.
    all.sort_by_key(|series| series.metadata.creation_timestamp.clone());
    let mut pairs = BTreeSet::new();
    for series in &all {
        let (spec, pair) = (&series.spec, [series.namespace_name(), &series.spec.scan_type]);
        pairs.extend((pairs.len() < MAX_PAIRS).then_some(pair));
        let pair = (if pairs.contains(&pair) { pair } else { [OTHER; 2] }).map(String::from).to_vec();
        for severity in Severity::ALL.map(Severity::word).into_iter().chain([Severity::UNKNOWN]) {
            let Some(counted) = spec.counts.severities.get(severity) else { continue };
            let (labels, since) = ([&pair[..], &[severity.into()]].concat(), counted.since.0.as_second());
            *open.entry(labels.clone()).or_default() += counted.count;
            oldest.entry(labels).and_modify(|oldest| *oldest = since.min(*oldest)).or_insert(since);
        }
        *excepted.entry(pair.clone()).or_default() += spec.counts.excepted;
        *in_doubt.entry(pair).or_default() +=
            i64::from(spec.last_run.as_ref().is_some_and(|run| !run.is_whole()));
    }
    let now = Timestamp::now();
    for exception in caches.exceptions.all() {
        let own = vec![exception.terms.namespace.clone().unwrap_or_default()];
        let has_room = lapsing.len() < MAX_PAIRS || lapsing.contains_key(&own);
        *lapsing.entry(if has_room { own } else { vec![OTHER.into()] }).or_default() +=
            i64::from((now..now + ABOUT_TO_LAPSE).contains(&exception.expires()));
    }
    [open, oldest, excepted, in_doubt, lapsing]
}
