//! Follow-up scans: the rules that start them, and a Scan's say in them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "the resource has eight independent switches")]
pub struct CascadeSpec {
    /// Selects CascadingRules by label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_labels: Option<StringMap>,
    /// Selects CascadingRules by label expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_expressions: Option<Vec<LabelSelectorRequirement>>,
    /// Limits which findings may start a scan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_limiter: Option<ScopeLimiter>,
    /// Children get this Scan's labels.
    pub inherit_labels: bool,
    /// Children get this Scan's annotations.
    pub inherit_annotations: bool,
    /// Children get this Scan's affinity, unless the rule sets one.
    pub inherit_affinity: bool,
    /// Children get this Scan's tolerations, before the rule's.
    pub inherit_tolerations: bool,
    /// Children get this Scan's environment.
    pub inherit_env: bool,
    /// Children get this Scan's volumes and mounts.
    pub inherit_volumes: bool,
    /// Children get this Scan's init containers.
    pub inherit_init_containers: bool,
    /// Children get this Scan's hook selector.
    pub inherit_hook_selector: bool,
}

impl Default for CascadeSpec {
    fn default() -> Self {
        Self {
            match_labels: None,
            match_expressions: None,
            scope_limiter: None,
            inherit_labels: true,
            inherit_annotations: true,
            inherit_affinity: true,
            inherit_tolerations: true,
            inherit_env: false,
            inherit_volumes: false,
            inherit_init_containers: false,
            inherit_hook_selector: false,
        }
    }
}

impl CascadeSpec {
    pub fn rule_selector(&self) -> LabelSelector {
        LabelSelector {
            match_labels: self.match_labels.clone(),
            match_expressions: self.match_expressions.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScopeLimiter {
    /// Whether a requirement holds when the finding lacks a field that it names.
    #[serde(default)]
    pub valid_on_missing_render: bool,
    /// Every one of these must hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::scope_requirements)]
    pub all_of: Option<Vec<ScopeRequirement>>,
    /// At least one of these must hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::scope_requirements)]
    pub any_of: Option<Vec<ScopeRequirement>>,
    /// None of these may hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::scope_requirements)]
    pub none_of: Option<Vec<ScopeRequirement>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ScopeRequirement {
    /// An annotation of the Scan, starting with scope.cascading.securecodebox.io/.
    pub key: String,
    /// In, NotIn, Contains, DoesNotContain, InCIDR, NotInCIDR, SubdomainOf or NotSubdomainOf.
    pub operator: String,
    /// Templates over the finding.
    pub values: Vec<String>,
}
