//! What a Scan reports about itself.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::HookType;

/// How far the Scan has come, and what it found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScanStatus {
    /// The stage that the Scan is in. Done and Errored are final.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<ScanState>,
    /// Started, Scanned, Parsed, Incomplete, Stalled, Notified, Restored, Complete, Failed and Finished, each with its reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The Job that the condition Stalled is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stalled_job: Option<String>,
    /// The latest attempt on a runner. Unset for a Scan that has a Job of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<Box<RunnerStatus>>,
    /// Why the Scan is Errored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_description: Option<String>,
    /// When the Scan became Done or Errored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// The report's format, which names its parser.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_result_type: Option<String>,
    /// The report's file name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_result_file: Option<String>,
    /// The UID under which the files are stored. That of a restored Scan is the original's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_uid: Option<String>,
    /// The SHA-256 of the report when the Scan finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_result_digest: Option<String>,
    /// The SHA-256 of the findings when the Scan finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding_digest: Option<String>,
    /// Where whoever has read this status gets fresh links.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_renewal_url: Option<String>,
    /// A signed GET link to the report, good for 7 days.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_result_download_link: Option<String>,
    /// A signed HEAD link to the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_result_head_link: Option<String>,
    /// A signed GET link to the findings, good for 7 days.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding_download_link: Option<String>,
    /// A signed HEAD link to the findings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding_head_link: Option<String>,
    /// A signed GET link to the end of the scanner's output. There is no such file if it printed nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_download_link: Option<String>,
    /// How many findings there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<FindingStats>,
    /// The ScanSeries in which this run has been recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
    /// The hooks in the order they run. Those in one inner list run together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ordered_hook_statuses: Option<Vec<Vec<HookStatus>>>,
    /// Written by early secureCodeBox releases only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_and_write_hook_status: Option<Vec<HookStatus>>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum ScanState {
    #[default]
    Init,
    Scanning,
    ScanCompleted,
    Parsing,
    ParseCompleted,
    HookProcessing,
    Done,
    Errored,
}

impl ScanState {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Errored)
    }
}

/// The condition types of a Scan, for `kubectl wait --for=condition=...`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanCondition {
    /// The scanner has its Job or its runner. False says what the Scan waits for.
    Started,
    /// The report is stored.
    Scanned,
    /// The findings are stored.
    Parsed,
    /// The report says that some target was not scanned. Absent otherwise.
    Incomplete,
    /// A Job, its pod or a follow-up Scan cannot start. Absent otherwise.
    Stalled,
    /// False if a notification failed. Absent otherwise.
    Notified,
    /// The status was taken from storage, for a Scan that came from a backup. Absent otherwise.
    Restored,
    /// The Scan is Done.
    Complete,
    /// The Scan is Errored.
    Failed,
    /// Either of the last two.
    Finished,
}

impl ScanCondition {
    pub fn name(self) -> &'static str {
        match self {
            Self::Started => "Started",
            Self::Scanned => "Scanned",
            Self::Parsed => "Parsed",
            Self::Incomplete => "Incomplete",
            Self::Stalled => "Stalled",
            Self::Notified => "Notified",
            Self::Restored => "Restored",
            Self::Complete => "Complete",
            Self::Failed => "Failed",
            Self::Finished => "Finished",
        }
    }
}

impl ScanStatus {
    pub fn condition(&self, wanted: ScanCondition) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == wanted.name())
    }

    /// Without what is signed, which is most of a status and cheap to make again.
    pub fn without_links(self) -> Self {
        Self {
            link_renewal_url: None,
            raw_result_download_link: None,
            raw_result_head_link: None,
            finding_download_link: None,
            finding_head_link: None,
            output_download_link: None,
            ..self
        }
    }

    /// Every hook, in the order they run.
    pub fn hooks(&self) -> impl Iterator<Item = &HookStatus> {
        self.ordered_hook_statuses.iter().flatten().flatten()
    }
}

/// One attempt on a runner. It is written before the command starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunnerStatus {
    /// The runner's Job. Unset if the Scan has lost that runner before the attempt began, and waits for another.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub job_name: String,
    /// The first is 1.
    pub attempt: i32,
    /// How the attempt ended. Unset while it lasts, and if the Scan ended first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<AttemptOutcome>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AttemptOutcome {
    Succeeded,
    NonZeroExit,
    OutOfMemory,
    PodDisrupted,
    NoResultFile,
    UploadFailed,
}

impl AttemptOutcome {
    /// For a failure, also the Scan's reason.
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "Succeeded",
            Self::NonZeroExit => "NonZeroExit",
            Self::OutOfMemory => "OutOfMemory",
            Self::PodDisrupted => "PodDisrupted",
            Self::NoResultFile => "NoResultFile",
            Self::UploadFailed => "UploadFailed",
        }
    }
}

/// Finding counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(transform = crate::schema::without_defaults)]
pub struct FindingStats {
    /// All findings.
    pub count: i64,
    /// Findings by severity.
    pub severities: SeverityCounts,
    /// How many of the high ones are critical.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub critical: Option<i64>,
    /// What was not scanned, and why. Unset if the report tells of no such thing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    /// Findings by category.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub categories: BTreeMap<String, i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(transform = crate::schema::without_defaults)]
pub struct SeverityCounts {
    #[serde(skip_serializing_if = "is_zero")]
    pub informational: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub low: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub medium: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub high: i64,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &i64) -> bool {
    *count == 0
}

/// One hook's progress.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookStatus {
    pub hook_name: String,
    pub state: HookState,
    pub priority: i64,
    #[serde(rename = "type")]
    pub hook_type: HookType,
    /// The Job that runs the hook. Unset for a hook that runs inside the operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_name: Option<String>,
    /// The version of the findings file before a built-in hook changed it, so that a retry can tell whether it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_version: Option<String>,
    /// Why the hook failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HookState {
    Pending,
    InProgress,
    Completed,
    Cancelled,
    Failed,
}

impl HookState {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Pending | Self::InProgress)
    }
}
