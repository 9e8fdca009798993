//! What the runs against one target have found, in counts. The findings and their dates are in storage.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// It has no status, so that recording a run takes one write and a backup keeps all of it.
/// The series as its last run left it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scanmill.dev",
    version = "v1",
    kind = "ScanSeries",
    plural = "scanseries",
    shortname = "series",
    doc = "The runs of one ScheduledScan, or of Scans with one scanmill.dev/series label. The operator writes these.",
    namespaced,
    derive = "Default",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.scanType"}"#,
    printcolumn = r#"{"name":"Open","type":"integer","jsonPath":".spec.counts.open"}"#,
    printcolumn = r#"{"name":"Excepted","type":"integer","jsonPath":".spec.counts.excepted"}"#,
    printcolumn = r#"{"name":"Last run","type":"date","jsonPath":".spec.lastRun.at"}"#,
    printcolumn = r#"{"name":"Retired","type":"date","jsonPath":".spec.retiredAt"}"#,
    printcolumn = r#"{"name":"Failure","type":"string","jsonPath":".spec.lastRun.failure","priority":1}"#
)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = crate::schema::without_defaults)]
pub struct ScanSeriesSpec {
    /// The name of the ScheduledScan, or the value of the label.
    pub title: String,
    /// Whether title names a ScheduledScan.
    pub scheduled: bool,
    /// The ScanType of the last run.
    pub scan_type: String,
    /// Set if the runs are follow-up Scans.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<Branch>,
    /// The discovery policy and the rule that made the ScheduledScan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discovered_by: Option<String>,
    /// What discovery found: an object, or each workload that runs an image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Target>,
    /// Those that it had earlier. The series of a workload's next image goes on from this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_targets: Vec<FormerTarget>,
    /// Since when nothing has run its image. It is retired once a workload's next image has a result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vacated_at: Option<Time>,
    /// Since when its ScheduledScan or its target has been gone. Its findings then count as open no longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired_at: Option<Time>,
    /// The latest Scan that ended, with findings or without.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<SeriesRun>,
    /// Set if a run ended without its notifications: what has been new since then is new in the next run too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untold_since: Option<Time>,
    /// The file of findings and dates. Unset until a run has given findings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<SeriesRecord>,
    /// What that file holds.
    pub counts: SeriesCounts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Branch {
    /// The ScanSeries of the Scan that started the last run. Empty if that is not known.
    pub parent: String,
    /// The fingerprint of the finding there that it was started for.
    pub cause: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub kind: String,
    pub name: String,
    /// A container, a Service's port or an Ingress's host.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub part: String,
    /// The container's image, with its tag.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub image: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FormerTarget {
    #[serde(flatten)]
    pub target: Target,
    /// When it left.
    pub until: Time,
}

impl Target {
    /// Whatever image each has.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.namespace, &self.kind, &self.name, &self.part)
            == (&other.namespace, &other.kind, &other.name, &other.part)
    }
}

/// `shop/Deployment/web (web:1.4)`, or `shop/Service/web (80/TCP)`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { namespace, kind, name, part, image } = self;
        write!(f, "{namespace}{}{kind}/{name}", if namespace.is_empty() { "" } else { "/" })?;
        let detail = [image, part].into_iter().find(|it| !it.is_empty());
        detail.map_or(Ok(()), |detail| write!(f, " ({detail})"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeriesRun {
    /// The Scan's name.
    pub scan: String,
    /// The UID of the Scan that began its cascade, or its own.
    pub root: String,
    /// When its scanner ended.
    pub at: Time,
    /// Why it failed, or could not be recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// What it did not scan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    /// The untoldSince that it took over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tells_since: Option<Time>,
}

impl SeriesRun {
    /// Only such a run can show that a finding is fixed.
    pub fn is_whole(&self) -> bool {
        self.failure.is_none() && self.incomplete.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeriesRecord {
    /// Part of the file's key.
    pub id: String,
    /// The file's size.
    pub bytes: i64,
    /// When the last run with findings looked.
    pub result_at: Time,
    /// The UID that the ScheduledScan had then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule_uid: Option<String>,
    /// A signed GET link to the file, good for 7 days.
    pub download_link: String,
    /// When that was signed.
    pub signed_at: Time,
    /// Where whoever has read this object gets a fresh link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_renewal_url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = crate::schema::without_defaults)]
pub struct SeriesCounts {
    /// Findings that are neither fixed, excepted nor suppressed.
    pub open: i64,
    /// Those by severity.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub severities: BTreeMap<String, OpenCount>,
    /// Findings that an exception covers.
    pub excepted: i64,
    /// Those by exception. The name of a ClusterFindingException has `cluster/` before it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub by_exception: BTreeMap<String, i64>,
    /// Findings that the last run with findings fixed.
    pub just_fixed: i64,
    /// Of the exceptions that were in force when it was counted.
    pub exceptions_digest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenCount {
    pub count: i64,
    /// The earliest first sighting among them.
    pub since: Time,
}

impl ScanSeries {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace_name(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// What it is about, as people know it.
    pub fn target_names(&self) -> Vec<String> {
        let ScanSeriesSpec { title, targets, .. } = &self.spec;
        if targets.is_empty() { vec![title.clone()] } else { targets.iter().map(Target::to_string).collect() }
    }
}
