//! A decision that some findings need no action for a time.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Matches, rules};

/// Which findings, why, and until when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scanmill.dev",
    version = "v1",
    kind = "FindingException",
    doc = "Keeps the findings that it selects in its namespace out of gates, counts and messages, until it expires.",
    namespaced,
    status = "FindingExceptionStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Matches","type":"integer","jsonPath":".status.matches"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".spec.expires"}"#,
    printcolumn = r#"{"name":"Author","type":"string","jsonPath":".status.author"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason","priority":1}"#
)]
#[schemars(transform = rules::exception)]
pub struct FindingExceptionSpec {
    /// Whether the findings are wrong, or right and accepted.
    #[serde(rename = "type")]
    pub exception_type: ExceptionType,
    /// Why, for whoever reads the findings.
    pub reason: String,
    /// When the findings count again, as in 2030-01-31T00:00:00Z.
    pub expires: Time,
    /// Selects the findings that have one of these fingerprints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprints: Option<Vec<String>>,
    /// Selects findings as a CascadingRule does. With fingerprints, both must hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<Matches>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scanmill.dev",
    version = "v1",
    kind = "ClusterFindingException",
    doc = "A FindingException for every namespace.",
    status = "FindingExceptionStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Matches","type":"integer","jsonPath":".status.matches"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".spec.expires"}"#,
    printcolumn = r#"{"name":"Author","type":"string","jsonPath":".status.author"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason","priority":1}"#
)]
#[serde(transparent)]
pub struct ClusterFindingExceptionSpec(pub FindingExceptionSpec);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExceptionType {
    FalsePositive,
    AcceptedRisk,
}

/// What the exception does now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = crate::schema::without_defaults)]
pub struct FindingExceptionStatus {
    /// Active, Lapsed or Invalid.
    pub state: ExceptionState,
    /// Why it is invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// How many findings of ScanSeries it keeps from being open.
    pub matches: i64,
    /// Who last changed the spec, as the admission webhook saw them. Unset without the webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExceptionState {
    #[default]
    Active,
    Lapsed,
    Invalid,
}
