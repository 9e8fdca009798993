//! What to do with a Scan's findings.

use kube::CustomResource;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::definition::cluster_twin;
use crate::{PodSettings, rules};

/// A hook image, or one of the built-in hooks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "execution.securecodebox.io",
    version = "v1",
    kind = "ScanCompletionHook",
    doc = "A step that runs on the findings of each Scan that selects it.",
    namespaced,
    derive = "PartialEq",
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
    printcolumn = r#"{"name":"Priority","type":"string","jsonPath":".spec.priority"}"#,
    printcolumn = r#"{"name":"Image","type":"string","jsonPath":".spec.image"}"#,
    printcolumn = r#"{"name":"Builtin","type":"string","jsonPath":".spec.builtin"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = spec_rules)]
pub struct ScanCompletionHookSpec {
    /// Whether the hook may change the findings.
    #[serde(rename = "type")]
    pub hook_type: HookType,
    /// Higher runs first. Within one priority, ReadAndWrite hooks run one at a time, then ReadOnly hooks together.
    #[serde(default)]
    pub priority: i64,
    /// The built-in hook to use in place of an image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub builtin: Option<BuiltinHook>,
    /// Also runs this ReadOnly hook when the Scan fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_on_failure: Option<bool>,
    /// Also runs this ReadOnly hook for Scans of the other resourceMode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub any_resource_mode: Option<bool>,
    /// The account of the hook's pod, in place of scan-completion-hook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    #[serde(flatten)]
    pub pod: PodSettings,
}

cluster_twin!(
    ScanCompletionHook(ScanCompletionHookSpec) => ClusterScanCompletionHook(ClusterScanCompletionHookSpec),
    kind = "ClusterScanCompletionHook",
    doc = "A ScanCompletionHook for Scans with resourceMode: clusterWide, in any namespace.",
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
    printcolumn = r#"{"name":"Priority","type":"string","jsonPath":".spec.priority"}"#,
    printcolumn = r#"{"name":"Image","type":"string","jsonPath":".spec.image"}"#,
    printcolumn = r#"{"name":"Builtin","type":"string","jsonPath":".spec.builtin"}"#
);

fn spec_rules(spec: &mut Schema) {
    let changers = BuiltinHook::ALL.into_iter().filter(|hook| hook.changes_findings()).map(BuiltinHook::name);
    rules::hook(spec, changers);
}

// Declared in the order they run within one priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum HookType {
    ReadAndWrite,
    ReadOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BuiltinHook {
    UpdateField,
    FindingPostProcessing,
    CascadingScans,
    GenericWebhook,
    Notification,
    Defectdojo,
    Elasticsearch,
}

impl BuiltinHook {
    pub const ALL: [Self; 7] = [
        Self::UpdateField,
        Self::FindingPostProcessing,
        Self::CascadingScans,
        Self::GenericWebhook,
        Self::Notification,
        Self::Defectdojo,
        Self::Elasticsearch,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::UpdateField => "update-field",
            Self::FindingPostProcessing => "finding-post-processing",
            Self::CascadingScans => "cascading-scans",
            Self::GenericWebhook => "generic-webhook",
            Self::Notification => "notification",
            Self::Defectdojo => "defectdojo",
            Self::Elasticsearch => "elasticsearch",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|hook| hook.name() == name)
    }

    pub fn kind(self) -> HookKind {
        match self {
            Self::UpdateField => HookKind::Transform(TransformHook::UpdateField),
            Self::FindingPostProcessing => HookKind::Transform(TransformHook::FindingPostProcessing),
            Self::CascadingScans => HookKind::Cascade,
            Self::GenericWebhook => HookKind::CallOut(CallOutHook::GenericWebhook),
            Self::Notification => HookKind::CallOut(CallOutHook::Notification),
            Self::Defectdojo => HookKind::CallOut(CallOutHook::Defectdojo),
            Self::Elasticsearch => HookKind::CallOut(CallOutHook::Elasticsearch),
        }
    }

    pub fn changes_findings(self) -> bool {
        matches!(self.kind(), HookKind::Transform(_))
    }
}

/// What a built-in hook does, which decides where and how often it may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookKind {
    /// It changes the findings.
    Transform(TransformHook),
    /// It starts follow-up Scans.
    Cascade,
    /// It connects to an address that its definition chooses.
    CallOut(CallOutHook),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransformHook {
    UpdateField,
    FindingPostProcessing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallOutHook {
    GenericWebhook,
    Notification,
    Defectdojo,
    Elasticsearch,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_hook_is_listed_under_the_name_that_users_write() {
        let schema = schemars::schema_for!(BuiltinHook);
        assert_eq!(schema.as_value()["enum"], serde_json::json!(BuiltinHook::ALL.map(BuiltinHook::name)));
    }
}
