//! One run of one scanner.

use k8s_openapi::api::core::v1::{
    Affinity, Container, EnvVar, ResourceRequirements, Toleration, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::HookStatus;
use crate::{
    CascadeSpec, GoDuration, HookState, RunnerStatus, ScanCondition, ScanState, ScanStatus, StringMap, rules,
};

/// What to scan, and with which scanner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "execution.securecodebox.io",
    version = "v1",
    kind = "Scan",
    doc = "One run of a scanner, with the parsing and the hooks that follow it.",
    namespaced,
    status = "ScanStatus",
    derive = "Default",
    derive = "PartialEq",
    printcolumn = r#"{"name":"UID","type":"string","jsonPath":".metadata.uid","priority":1}"#,
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.scanType"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Findings","type":"string","jsonPath":".status.findings.count"}"#,
    printcolumn = r#"{"name":"Parameters","type":"string","jsonPath":".spec.parameters","priority":1}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::scan_spec)]
pub struct ScanSpec {
    /// The name of the ScanType to run.
    pub scan_type: String,
    /// Arguments added to the scanner's command.
    pub parameters: Vec<String>,
    /// Whether the ScanType, ParseDefinition and hooks come from this namespace or from the Cluster* kinds.
    #[serde(default)]
    pub resource_mode: ResourceMode,
    /// Selects the hooks to run. Unset selects all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook_selector: Option<Box<LabelSelector>>,
    /// Starts follow-up scans from the CascadingRules that it selects. Unset starts none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cascades: Option<Box<CascadeSpec>>,
    /// Added to the scanner's environment, after the ScanType's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<Vec<EnvVar>>,
    /// Added to the scanner's pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volumes: Option<Vec<Volume>>,
    /// Added to the scanner's container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_mounts: Option<Vec<VolumeMount>>,
    /// Run before the scanner, after the ScanType's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub init_containers: Option<Vec<Container>>,
    /// Replaces the scanner's resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Box<ResourceRequirements>>,
    /// Replaces the affinity of scanner, parser and hook pods. Unset keeps each definition's; {} removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Box<Affinity>>,
    /// Replaces the tolerations of scanner, parser and hook pods. Unset keeps each definition's; [] removes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::tolerations)]
    pub tolerations: Option<Vec<Toleration>>,
    /// Set from the namespace's TolerationPolicies when the Scan is created. Each pod gains those whose key it lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::tolerations)]
    pub default_tolerations: Option<Vec<Toleration>>,
    /// Merged over the node selector of scanner, parser and hook pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<StringMap>,
    /// Pauses the Scan: pods that run go on, and nothing new starts.
    #[serde(default)]
    pub suspend: bool,
    /// Deletes the Scan and its stored files this long after it finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::ttl)]
    pub ttl_seconds_after_finished: Option<i32>,
    /// Orders a namespace's Scans that wait for a ScanPool or a runner: higher goes first. Unset is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// Fails the Scan if its scanner has not ended this long after it got its Job or runner, as in 30m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::timeout)]
    pub timeout: Option<GoDuration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ResourceMode {
    #[default]
    NamespaceLocal,
    ClusterWide,
}

impl Scan {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace_name(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// The object of that kind to which it belongs.
    pub fn owner(&self, kind: &str) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().flatten().find(|owner| owner.kind == kind)
    }

    pub fn schedule(&self) -> Option<&OwnerReference> {
        self.owner("ScheduledScan")
    }

    pub fn hooks(&self) -> impl Iterator<Item = &HookStatus> {
        self.status.iter().flat_map(ScanStatus::hooks)
    }

    pub fn uid_str(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    /// Whether the Scan has finished and no hook that runs on failure is still under way.
    pub fn is_settled(&self) -> bool {
        let mut hooks = self.hooks();
        self.state().is_finished() && !hooks.any(|hook| hook.state == HookState::InProgress)
    }

    /// Whether findings were stored. A later hook that fails does not change that.
    pub fn has_findings(&self) -> bool {
        let Some(status) = &self.status else { return false };
        // secureCodeBox writes no conditions, and writes empty counts from the start.
        let is_counted = status.findings.as_ref().is_some_and(|counts| counts.count > 0);
        let is_parsed = status.condition(ScanCondition::Parsed).map_or(is_counted, |it| it.status == "True");
        is_parsed || self.state() == ScanState::Done
    }

    /// What the Scan did not look at, and why.
    pub fn incompleteness(&self) -> Option<&str> {
        let status = self.status.as_ref()?;
        // A hook image may write a status that has no conditions.
        let counted = || status.findings.as_ref()?.incomplete.as_deref();
        status
            .condition(ScanCondition::Incomplete)
            .map(|condition| condition.message.as_str())
            .or_else(counted)
    }

    pub fn runner(&self) -> Option<&RunnerStatus> {
        self.status.as_ref()?.runner.as_deref()
    }

    /// The attempt on a runner that has yet to end.
    pub fn open_attempt(&self) -> Option<&RunnerStatus> {
        let runner = self.runner().filter(|_| self.state() == ScanState::Scanning)?;
        (runner.outcome.is_none() && !runner.job_name.is_empty()).then_some(runner)
    }

    pub fn state(&self) -> ScanState {
        self.status.as_ref().and_then(|status| status.state).unwrap_or_default()
    }
}
