//! A limit on how many scanners run at once.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which Scans share the limit, and what it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scanmill.dev",
    version = "v1",
    kind = "ScanPool",
    doc = "Limits how many of the Scans that it selects run their scanner at once. The rest wait.",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Max","type":"integer","jsonPath":".spec.maxRunning"}"#,
    printcolumn = r#"{"name":"Per namespace","type":"integer","jsonPath":".spec.maxRunningPerNamespace"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ScanPoolSpec {
    /// Selects Scans by label. Unset selects all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan_selector: Option<LabelSelector>,
    /// Selects namespaces by label. Unset selects all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// How many selected Scans may run at once. 0 holds them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_running: Option<i32>,
    /// How many selected Scans may run at once in each namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_running_per_namespace: Option<i32>,
}
