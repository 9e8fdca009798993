//! Which taints the pods of a namespace's Scans may tolerate.

use k8s_openapi::api::core::v1::Toleration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules;

/// What is added and what is allowed, and in which namespaces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scanmill.dev",
    version = "v1",
    kind = "TolerationPolicy",
    doc = "Gives Scans default tolerations, and refuses those that no policy of their namespace allows.",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Defaults","type":"string","jsonPath":".spec.defaults"}"#,
    printcolumn = r#"{"name":"Allowlist","type":"string","jsonPath":".spec.allowlist"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct TolerationPolicySpec {
    /// Selects namespaces by label. Unset selects all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::selector)]
    pub namespace_selector: Option<LabelSelector>,
    /// Given to each new Scan, for the keys that it does not tolerate itself. They are also allowed.
    #[serde(default)]
    #[schemars(transform = rules::tolerations)]
    pub defaults: Vec<Toleration>,
    /// What may be tolerated besides the defaults.
    #[serde(default)]
    #[schemars(transform = rules::allowlist)]
    pub allowlist: Vec<AllowedTaint>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AllowedTaint {
    /// The taint's key.
    pub key: String,
    /// The one value that may be tolerated. Unset allows any, and so operator: Exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}
