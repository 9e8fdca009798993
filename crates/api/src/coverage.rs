//! How much of one namespace a discovery policy has scanned, for those who cannot read the policy.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The counts, and the targets that lack a fresh result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scanmill.dev",
    version = "v1",
    kind = "CoverageReport",
    doc = "How many of one discovery policy's targets in this namespace are scanned. The operator writes these.",
    namespaced,
    derive = "PartialEq",
    printcolumn = r#"{"name":"Policy","type":"string","jsonPath":".spec.policy"}"#,
    printcolumn = r#"{"name":"Discovered","type":"integer","jsonPath":".spec.discovered"}"#,
    printcolumn = r#"{"name":"Scanned","type":"integer","jsonPath":".spec.scanned"}"#
)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = crate::schema::without_defaults)]
pub struct CoverageReportSpec {
    /// NAMESPACE/NAME of a DiscoveryPolicy, or NAME of a ClusterDiscoveryPolicy.
    pub policy: String,
    /// Why the policy does nothing for now. The counts are then from before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halted: Option<String>,
    /// Its targets here, those that have opted out included.
    pub discovered: i64,
    /// Those that have a whole and fresh result.
    pub scanned: i64,
    /// The others, by reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub not_scanned: BTreeMap<String, i64>,
    /// Up to 200 of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<CoverageGap>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CoverageGap {
    pub target: String,
    pub reason: String,
}
