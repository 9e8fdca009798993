//! The record of one piece of a discovery policy's work.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which policy's work, and for which target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "scanmill.dev",
    version = "v1",
    kind = "UpdateRequest",
    shortname = "ur",
    doc = "A discovery policy's work for one target. The operator writes these; one from anyone else does nothing.",
    namespaced,
    status = "UpdateRequestStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Policy","type":"string","jsonPath":".spec.policy"}"#,
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.requestType"}"#,
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.resource.kind"}"#,
    printcolumn = r#"{"name":"Resource","type":"string","jsonPath":".spec.resource.name"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"In","type":"string","jsonPath":".spec.resource.namespace","priority":1}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message","priority":1}"#
)]
#[serde(rename_all = "camelCase")]
pub struct UpdateRequestSpec {
    /// generate creates and deletes ScheduledScans. mutate patches what exists.
    pub request_type: RequestType,
    /// NAMESPACE/NAME of a DiscoveryPolicy, or NAME of a ClusterDiscoveryPolicy.
    pub policy: String,
    /// The target.
    pub resource: ResourceRef,
    /// The last change to the policy before this work, as admission saw it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<RequestContext>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RequestType {
    Generate,
    Mutate,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceRef {
    /// Unset for the kind Image, which is no object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's name, or an image's digest.
    pub name: String,
    /// A Service's port or an Ingress's host.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub part: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RequestContext {
    /// CREATE or UPDATE. Unset without the admission webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// Whose rights the work has.
    pub user: String,
}

/// How far the work has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = crate::schema::without_defaults)]
pub struct UpdateRequestStatus {
    /// Pending, Completed, Failed (and to be tried again) or Skip.
    pub state: RequestState,
    /// Why it failed or was skipped.
    pub message: String,
    /// The operator replica that last worked on it.
    pub handler: String,
    /// The ScheduledScans that go when the target or the policy goes.
    pub generated_resources: Vec<ResourceRef>,
    /// When the state was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RequestState {
    #[default]
    Pending,
    Completed,
    Failed,
    Skip,
}
