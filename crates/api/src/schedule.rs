//! A Scan that repeats.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FindingStats, GoDuration, ScanSpec, rules};

/// What to scan, and when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "execution.securecodebox.io",
    version = "v1",
    kind = "ScheduledScan",
    doc = "Starts a Scan at an interval or on a cron schedule.",
    namespaced,
    status = "ScheduledScanStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"UID","type":"string","jsonPath":".metadata.uid","priority":1}"#,
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.scanSpec.scanType"}"#,
    printcolumn = r#"{"name":"Interval","type":"string","jsonPath":".spec.interval"}"#,
    printcolumn = r#"{"name":"Schedule","type":"string","jsonPath":".spec.schedule"}"#,
    printcolumn = r#"{"name":"Findings","type":"string","jsonPath":".status.findings.count"}"#,
    printcolumn = r#"{"name":"Parameters","type":"string","jsonPath":".spec.scanSpec.parameters","priority":1}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::scheduled_scan)]
pub struct ScheduledScanSpec {
    /// The Scan to start.
    pub scan_spec: ScanSpec,
    /// The time between runs, as in 24h. The first run starts at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::interval)]
    pub interval: Option<GoDuration>,
    /// A five-field cron schedule, or a shorthand such as @daily or @every 2h. It wins over interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// The time zone of the schedule, such as Europe/Berlin. Unset is UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// What to do when the last run has not finished. Unset is Allow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency_policy: Option<ConcurrencyPolicy>,
    /// How many Done Scans to keep. Unset is 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub successful_jobs_history_limit: Option<i32>,
    /// How many Errored Scans to keep. Unset is 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub failed_jobs_history_limit: Option<i32>,
    /// Also starts a run when the ScanType changes.
    #[serde(default)]
    pub retrigger_on_scan_type_change: bool,
    /// Starts no runs while true.
    #[serde(default)]
    pub suspend: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConcurrencyPolicy {
    #[default]
    Allow,
    Forbid,
    Replace,
}

/// The last run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduledScanStatus {
    /// When the last run started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_schedule_time: Option<Time>,
    /// The finding counts of the last run that is Done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<FindingStats>,
    /// A digest of the ScanType that the last run used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan_type_hash: Option<String>,
    /// Ready, which is False with the cause when the schedule cannot be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
