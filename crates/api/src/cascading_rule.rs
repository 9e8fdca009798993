//! The rules that start follow-up scans.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ScanSpec, StringMap, rules};

/// Which findings start which scan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "cascading.securecodebox.io",
    version = "v1",
    kind = "CascadingRule",
    doc = "Starts a follow-up Scan for each finding that it matches.",
    namespaced,
    derive = "PartialEq",
    printcolumn = r#"{"name":"Starts","type":"string","jsonPath":".spec.scanSpec.scanType"}"#,
    printcolumn = r#"{"name":"Invasiveness","type":"string","jsonPath":".metadata.labels.securecodebox\\.io/invasive"}"#,
    printcolumn = r#"{"name":"Intensiveness","type":"string","jsonPath":".metadata.labels.securecodebox\\.io/intensive"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct CascadingRuleSpec {
    /// The findings that start a scan.
    pub matches: Matches,
    /// The scan to start. Its text is a Mustache template over the finding and the parent Scan.
    pub scan_spec: ScanSpec,
    /// Labels for the new Scan, as templates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan_labels: Option<StringMap>,
    /// Annotations for the new Scan, as templates.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::rule_annotations)]
    pub scan_annotations: Option<StringMap>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::matches)]
pub struct Matches {
    /// A finding matches if it has all the fields of one of these. Text may use * and a leading !.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub any_of: Option<Vec<FindingPattern>>,
    /// A CEL condition over `finding`. With anyOf, both must hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindingPattern {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub osi_layer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<BTreeMap<String, IntOrString>>,
}
