//! Policies that keep what runs in a cluster scanned.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{GoDuration, ScheduledScanSpec, StringMap};

/// Which targets to find, and what to do for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scanmill.dev",
    version = "v1",
    kind = "DiscoveryPolicy",
    doc = "Keeps a ScheduledScan for each target that it finds in its own namespace.",
    namespaced,
    status = "DiscoveryPolicyStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Targets","type":"string","jsonPath":".spec.targets.type"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[0].reason"}"#,
    printcolumn = r#"{"name":"Discovered","type":"integer","jsonPath":".status.discovered"}"#,
    printcolumn = r#"{"name":"Scanned","type":"integer","jsonPath":".status.scanned"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct DiscoveryPolicySpec {
    pub targets: Targets,
    /// The namespace of the ScheduledScans. Unset is each target's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub scan_namespace: Option<String>,
    /// Each rule gives each target one ScheduledScan.
    #[schemars(length(min = 1))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub generate: Vec<GenerateRule>,
    #[serde(default)]
    pub mutate: MutateRules,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scanmill.dev",
    version = "v1",
    kind = "ClusterDiscoveryPolicy",
    doc = "Keeps a ScheduledScan for each target that it finds in the cluster.",
    status = "DiscoveryPolicyStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Targets","type":"string","jsonPath":".spec.targets.type"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[0].reason"}"#,
    printcolumn = r#"{"name":"Discovered","type":"integer","jsonPath":".status.discovered"}"#,
    printcolumn = r#"{"name":"Scanned","type":"integer","jsonPath":".status.scanned"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(transparent)]
pub struct ClusterDiscoveryPolicySpec(pub DiscoveryPolicySpec);

/// What to scan. A target must pass every test that is set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Targets {
    /// Image, ServicePort, IngressHost, Node, or Object with apiVersion and kind.
    #[serde(rename = "type")]
    pub target_type: TargetType,
    /// For type Object, as in apps/v1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// For type Object, as in Deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Selects the pods, Services, Ingresses, nodes or objects by label. Unset selects all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// Selects their namespaces by label, in a ClusterDiscoveryPolicy. Unset selects all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// A CEL condition over `target` and `object`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Takes only objects that are annotated auto-discovery.securecodebox.io/enabled, or whose namespace is.
    #[serde(default)]
    pub opt_in: bool,
    /// How long the schedules of a target that is gone are kept. Unset is 10m for images, else 0s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub linger: Option<GoDuration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TargetType {
    Image,
    ServicePort,
    IngressHost,
    Node,
    Object,
}

/// The spec of a ScheduledScan, whose text is a Mustache template over `target` and `object`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GenerateRule {
    /// Starts the name of each ScheduledScan.
    #[schemars(length(min = 1, max = 24))]
    pub name: String,
    /// Labels for the ScheduledScan and its Scans, as templates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan_labels: Option<StringMap>,
    /// Annotations for the ScheduledScan, as templates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan_annotations: Option<StringMap>,
    /// For a scanner that has registry credentials of its own, and needs no pod's.
    #[serde(default)]
    pub ignore_pull_secrets: bool,
    #[serde(flatten)]
    pub schedule: ScheduledScanSpec,
}

/// What to patch in the background.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MutateRules {
    /// Annotates each target's object with its latest finding counts.
    pub finding_counts: bool,
    /// Brings ScheduledScans in line when the policy or their target changes.
    pub existing_schedules: bool,
}

impl Default for MutateRules {
    fn default() -> Self {
        Self { finding_counts: false, existing_schedules: true }
    }
}

/// How much of what the policy selects is scanned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = crate::schema::without_defaults)]
pub struct DiscoveryPolicyStatus {
    /// The targets that the policy selects, those that have opted out included.
    pub discovered: i64,
    /// Those whose every ScheduledScan has a whole and fresh result.
    pub scanned: i64,
    /// The others, by reason.
    pub not_scanned: BTreeMap<String, i64>,
    /// Ready, which is False with the cause while the policy does nothing.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
