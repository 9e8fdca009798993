//! A Scan's say in its follow-up scans.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{StringMap, rules};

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
