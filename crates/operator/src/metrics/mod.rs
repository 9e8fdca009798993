//! Metrics about scans. Those about the queue, the caches and the API server are the runtime's.

pub mod open;

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::{HistogramVec, IntCounterVec, IntGaugeVec};
use scanmill_api::{Scan, ScanCondition, ScanState, ScanStatus};
use scanmill_findings::Severity;
use scanmill_plan::counts;
use scanmill_plan::lifecycle::NOTIFICATION_FAILED;
use scanmill_plan::notice::Notice;
use scanmill_plan::pool::Ledger;
use scanmill_plan::runner::Census;
use scanmill_runtime::metrics::{SECONDS, counters, gauges, histograms};
use scanmill_transfer::{Method, Outcome};

use crate::cache::Caches;

/// Users name scan types, so beyond this many they share one label value.
const MAX_SCAN_TYPES: usize = 100;
const STAGE_SECONDS: &[f64] = &[1.0, 2.0, 5.0, 15.0, 30.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0];

const STAGES: [(&str, ScanCondition); 4] = [
    ("wait", ScanCondition::Started),
    ("scan", ScanCondition::Scanned),
    ("parse", ScanCondition::Parsed),
    ("hooks", ScanCondition::Complete),
];

struct Metrics {
    started: IntCounterVec,
    done: IntCounterVec,
    errored: IntCounterVec,
    failures: IntCounterVec,
    failed_notifications: IntCounterVec,
    scans: IntGaugeVec,
    stalled: IntGaugeVec,
    stages: HistogramVec,
    findings: IntCounterVec,
    pool_scans: IntGaugeVec,
    pool_limit: IntGaugeVec,
    runners: IntGaugeVec,
    runner_line: IntGaugeVec,
    runners_started: IntCounterVec,
    runner_attempts: IntCounterVec,
    storage_requests: IntCounterVec,
    storage_seconds: HistogramVec,
    scan_types: Mutex<HashSet<String>>,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    started: counters("securecodebox_scans_started_count", "Scans that started.", &["scan_type"]),
    done: counters("securecodebox_scans_done_count", "Scans that became Done.", &["scan_type"]),
    errored: counters("securecodebox_scans_errored_count", "Scans that became Errored.", &["scan_type"]),
    failures: counters("scanmill_scan_failures_total", "Scans that became Errored, by reason.", &["reason"]),
    failed_notifications: counters(
        "scanmill_notification_failures_total",
        "Notification hooks that failed.",
        &[],
    ),
    scans: gauges("scanmill_scans", "Scans that exist, by state.", &["state"]),
    stalled: gauges("scanmill_scans_stalled", "Scans whose Job or pod cannot start.", &[]),
    stages: histograms(
        "scanmill_stage_duration_seconds",
        "Time that Scans spent in a stage.",
        &["stage"],
        STAGE_SECONDS,
    ),
    findings: counters("scanmill_findings_total", "Findings of Scans that became Done.", &["severity"]),
    pool_scans: gauges(
        "scanmill_pool_scans",
        "Scans that run in, or wait for, a ScanPool.",
        &["pool", "state"],
    ),
    pool_limit: gauges("scanmill_pool_limit", "A ScanPool's maxRunning.", &["pool"]),
    runners: gauges("scanmill_runners", "Runners, by what they do.", &["scan_type", "state"]),
    runner_line: gauges("scanmill_runner_waiting_scans", "Scans that wait for a runner.", &["scan_type"]),
    runners_started: counters(
        "scanmill_runners_started_total",
        "Runner Jobs that were made.",
        &["scan_type"],
    ),
    runner_attempts: counters(
        "scanmill_runner_attempts_total",
        "Attempts on runners that have ended.",
        &["outcome"],
    ),
    storage_requests: counters(
        "scanmill_storage_requests_total",
        "Storage requests.",
        &["method", "outcome"],
    ),
    storage_seconds: histograms(
        "scanmill_storage_request_duration_seconds",
        "Time until storage answered.",
        &["method"],
        SECONDS,
    ),
    scan_types: Mutex::default(),
});

/// Counts the cached Scans, on followers too.
pub fn follow(caches: &Caches) {
    let stalled = METRICS.stalled.with_label_values::<&str>(&[]);
    for state in [ScanState::Init, ScanState::Scanning, ScanState::Done, ScanState::Errored] {
        METRICS.scans.with_label_values(&[format!("{state:?}")]);
    }
    // Prometheus sees no increase in the first value of a series.
    for severity in Severity::ALL.map(Severity::word) {
        METRICS.findings.with_label_values(&[severity]);
    }
    METRICS.failed_notifications.with_label_values::<&str>(&[]);
    for (stage, _) in STAGES {
        METRICS.stages.with_label_values(&[stage]);
    }
    caches.scans.subscribe(move |change| {
        for (scan, step) in [(change.old_value(), -1), (change.new_value(), 1)] {
            let Some(scan) = scan else { continue };
            METRICS.scans.with_label_values(&[format!("{:?}", scan.state())]).add(step);
            if scan.status.as_ref().is_some_and(|status| status.condition(ScanCondition::Stalled).is_some()) {
                stalled.add(step);
            }
        }
    });
}

/// Counts what one status write tells of.
pub fn status_written(before: &ScanStatus, scan: &Scan) {
    let (Some(status), old, new) = (&scan.status, before.state.unwrap_or_default(), scan.state()) else {
        return;
    };
    // What a restored Scan did was counted when it did it.
    if status.state.is_none() || status.condition(ScanCondition::Restored).is_some() {
        return;
    }
    if let Some(outcome) =
        status.runner.as_ref().filter(|_| status.runner != before.runner).and_then(|it| it.outcome)
    {
        METRICS.runner_attempts.with_label_values(&[outcome.name()]).inc();
    }
    if old == new {
        return;
    }
    let scan_type = [scan_type_label(&scan.spec.scan_type)];
    // Adding 0 makes the series, so that a ratio of them has a value when every Scan fails.
    METRICS.started.with_label_values(&scan_type).inc_by((old == ScanState::Init).into());
    METRICS.errored.with_label_values(&scan_type).inc_by((new == ScanState::Errored).into());
    METRICS.done.with_label_values(&scan_type).inc_by((new == ScanState::Done).into());
    if new == ScanState::Errored {
        let reason = status.condition(ScanCondition::Failed).map_or("", |failed| &failed.reason);
        METRICS.failures.with_label_values(&[reason]).inc();
    }
    if new == ScanState::Done {
        for (severity, count) in
            status.findings.as_ref().map(counts::severities).unwrap_or_default().worst_first()
        {
            METRICS.findings.with_label_values(&[severity.word()]).inc_by(count);
        }
    }

    let reached = |status: &ScanStatus, stage| -> Option<Timestamp> {
        status.condition(stage).filter(|it| it.status == "True").map(|it| it.last_transition_time.0)
    };
    let mut began = scan.metadata.creation_timestamp.as_ref().map(|time| time.0);
    for (name, stage) in STAGES {
        let ended = reached(status, stage);
        if let (Some(began), Some(ended), None) = (began, ended, reached(before, stage)) {
            METRICS
                .stages
                .with_label_values(&[name])
                .observe(ended.duration_since(began).as_secs_f64().max(0.0));
        }
        began = ended;
    }
}

pub fn notice_given(notice: &Notice) {
    if notice.reason == NOTIFICATION_FAILED {
        METRICS.failed_notifications.with_label_values::<&str>(&[]).inc();
    }
}

fn scan_type_label(scan_type: &str) -> &str {
    let mut known = METRICS.scan_types.lock();
    if known.len() < MAX_SCAN_TYPES && !known.contains(scan_type) {
        known.insert(scan_type.into());
    }
    if known.contains(scan_type) { scan_type } else { "(other)" }
}

pub fn pool_usage(ledger: &Ledger) {
    for usage in ledger.usage() {
        for (state, count) in [("running", usage.running), ("waiting", usage.waiting)] {
            METRICS
                .pool_scans
                .with_label_values(&[usage.pool, state])
                .set(count.try_into().unwrap_or(i64::MAX));
        }
        if let Some(limit) = usage.limit {
            METRICS.pool_limit.with_label_values(&[usage.pool]).set(limit.into());
        }
    }
}

/// Many namespaces share a series, so each crew adds its own change.
pub fn runner_census(scan_type: &str, before: Census, now: Census) {
    let scan_type = scan_type_label(scan_type);
    let change =
        |count: fn(Census) -> usize| (count(now) as u64).cast_signed() - (count(before) as u64).cast_signed();
    METRICS.runners.with_label_values(&[scan_type, "starting"]).add(change(|it| it.starting));
    METRICS.runners.with_label_values(&[scan_type, "idle"]).add(change(|it| it.idle));
    METRICS.runners.with_label_values(&[scan_type, "busy"]).add(change(|it| it.busy));
    METRICS.runner_line.with_label_values(&[scan_type]).add(change(|it| it.waiting));
}

pub fn runner_started(scan_type: &str) {
    METRICS.runners_started.with_label_values(&[scan_type_label(scan_type)]).inc();
}

pub fn forget_pools() {
    METRICS.pool_scans.reset();
    METRICS.pool_limit.reset();
}

pub fn storage_request(method: &Method, outcome: Outcome, time: Duration) {
    METRICS.storage_requests.with_label_values(&[method.as_str(), outcome.as_str()]).inc();
    METRICS.storage_seconds.with_label_values(&[method.as_str()]).observe(time.as_secs_f64());
}
