//! How to run one scanner.

use k8s_openapi::api::batch::v1::{JobSpec, JobStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::GoDuration;
use crate::definition::cluster_twin;

/// A scanner's Job and where its report lands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "execution.securecodebox.io",
    version = "v1",
    kind = "ScanType",
    doc = "How to run one scanner.",
    namespaced,
    derive = "PartialEq",
    printcolumn = r#"{"name":"Image","type":"string","jsonPath":".spec.jobTemplate.spec.template.spec.containers[0].image"}"#
)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = crate::schema::without_defaults, transform = crate::rules::scan_type)]
pub struct ScanTypeSpec {
    /// The report that the scanner writes.
    pub extract_results: ExtractResults,
    /// The Job to run. Its first container is the scanner.
    pub job_template: JobTemplate,
    /// Runs its Scans in pods that each serve many, one after another. Unset gives each Scan a Job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runners: Option<Runners>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Runners {
    /// How many runners a namespace may have at once.
    #[schemars(range(min = 1, max = 1000))]
    pub max: i32,
    /// Ends a runner that has had no Scan for this long. Unset is 1m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = crate::rules::timeout)]
    pub idle_timeout: Option<GoDuration>,
    /// Replaces a runner after this many Scans. Unset is 1000.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub scans_per_pod: Option<i32>,
}

cluster_twin!(
    ScanType(ScanTypeSpec) => ClusterScanType(ClusterScanTypeSpec),
    kind = "ClusterScanType",
    doc = "A ScanType for Scans with resourceMode: clusterWide, in any namespace.",
    printcolumn = r#"{"name":"Image","type":"string","jsonPath":".spec.jobTemplate.spec.template.spec.containers[0].image"}"#
);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(transform = crate::schema::without_defaults)]
pub struct ExtractResults {
    /// The report's format, such as nmap-xml. It names the ParseDefinition or built-in parser to use.
    #[serde(rename = "type")]
    pub result_type: String,
    /// The report's path, under /home/securecodebox/.
    pub location: String,
}

impl ExtractResults {
    pub fn file_name(&self) -> &str {
        self.location.rsplit('/').next().unwrap_or_default()
    }
}

// A whole Job, so that one can be pasted in. Only its labels, annotations and spec are used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobTemplate {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<ObjectMeta>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<JobSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<JobStatus>,
}
