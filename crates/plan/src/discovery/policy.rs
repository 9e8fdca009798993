//! One policy, checked and compiled.

use jiff::SignedDuration;
use scanmill_api::{DiscoveryPolicySpec, GenerateRule, StringMap, TargetType, Targets};
use scanmill_rules::expression::Expression;
use scanmill_rules::fault::FieldFault;
use scanmill_rules::template::{Slots, Template};
use serde_json::Value;

use super::variables::variables;
use crate::catalog::selects;
use crate::schedule::Timetable;

/// Long enough for a workload that stops all its pods before it starts new ones.
const IMAGE_LINGER: SignedDuration = SignedDuration::from_mins(10);
/// The name becomes a label value.
const MAX_NAME_LENGTH: usize = 63;

/// A cluster-scoped policy has an empty namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PolicyId {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl PolicyId {
    /// How requests and schedules name it.
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name).trim_start_matches('/').into()
    }
}

pub struct Policy {
    pub id: PolicyId,
    pub spec: DiscoveryPolicySpec,
    pub(super) condition: Option<Expression>,
    pub(super) linger: SignedDuration,
    /// Those of each rule.
    templates: Vec<Vec<Template>>,
}

/// Everything that keeps a policy from running.
pub fn check_policy(namespace: &str, name: &str, spec: &DiscoveryPolicySpec) -> Vec<FieldFault> {
    let id = PolicyId { namespace: namespace.into(), name: name.into(), uid: String::new() };
    Policy::compile(id, spec).err().unwrap_or_default()
}

impl Policy {
    /// Gives the policy, or at least one fault.
    pub fn compile(id: PolicyId, spec: &DiscoveryPolicySpec) -> Result<Self, Vec<FieldFault>> {
        let targets = &spec.targets;
        let mut faults = contradictions(&id, spec);
        let mut note = |field: &str, cause: String| {
            faults.push(FieldFault::new(format!("spec.targets.{field}"), cause));
        };
        for (field, selector) in
            [("selector", &targets.selector), ("namespaceSelector", &targets.namespace_selector)]
        {
            if let Err(cause) = selects(selector.as_ref(), &StringMap::new()) {
                note(field, cause);
            }
        }
        let variables = variables(targets.target_type);
        let condition = targets.condition.as_ref().and_then(|source| {
            let compiled = Expression::compile(source, &variables);
            compiled.map_err(|error| note("condition", error.to_string())).ok()
        });
        let linger = match &targets.linger {
            Some(text) => text.parse().map_err(|error| note("linger", error.to_string())).unwrap_or_default(),
            None if targets.target_type == TargetType::Image => IMAGE_LINGER,
            None => SignedDuration::ZERO,
        };
        let can_exist = |path: &str| {
            let mut steps = path.split('.');
            let (root, field) = (steps.next(), steps.next());
            variables
                .iter()
                .any(|it| Some(it.name) == root && field.is_none_or(|field| it.fields.contains(&field)))
        };
        let mut templates = Vec::new();
        for (index, rule) in spec.generate.iter().enumerate() {
            if let Err(FieldFault { field, message }) = Timetable::new(&rule.schedule) {
                faults.push(FieldFault { field: field.replacen("spec", &path(index), 1), message });
            }
            templates.push(slots(index, &mut rule.clone()).parse(can_exist, &mut faults));
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        Ok(Self { id, spec: spec.clone(), condition, linger, templates })
    }

    /// The API version and kind of the objects in which targets are found.
    pub fn source_kind(&self) -> (&str, &str) {
        source_kind(&self.spec.targets)
    }

    /// One rule with its templates filled in.
    pub(super) fn render(&self, index: usize, data: &Value) -> Result<GenerateRule, FieldFault> {
        let mut rule = self.spec.generate[index].clone();
        slots(index, &mut rule).fill(&self.templates[index], &[data])?;
        Ok(rule)
    }
}

fn source_kind(targets: &Targets) -> (&str, &str) {
    match targets.target_type {
        TargetType::Image => ("v1", "Pod"),
        TargetType::ServicePort => ("v1", "Service"),
        TargetType::IngressHost => ("networking.k8s.io/v1", "Ingress"),
        TargetType::Node => ("v1", "Node"),
        TargetType::Object => {
            (targets.api_version.as_deref().unwrap_or_default(), targets.kind.as_deref().unwrap_or_default())
        }
    }
}

fn contradictions(id: &PolicyId, spec: &DiscoveryPolicySpec) -> Vec<FieldFault> {
    let targets = &spec.targets;
    let is = |wanted| targets.target_type == wanted;
    let (api_version, kind) = source_kind(targets);
    let group = api_version.split('/').next().unwrap_or_default();
    // Scanning makes more of these, which would be scanned in turn.
    let feeds_back = matches!(group, "scanmill.dev" | "execution.securecodebox.io") || kind == "Event";
    let is_local = !id.namespace.is_empty();
    let rules = [
        (id.name.len() > MAX_NAME_LENGTH, "metadata.name", "it may have at most 63 characters"),
        (api_version.is_empty() || kind.is_empty(), "spec.targets", "type Object needs apiVersion and kind"),
        (
            !is(TargetType::Object) && (targets.api_version.is_some() || targets.kind.is_some()),
            "spec.targets",
            "only type Object takes apiVersion and kind",
        ),
        (feeds_back || group == "coordination.k8s.io", "spec.targets.kind", "this kind is never a target"),
        (is_local && is(TargetType::Node), "spec.targets.type", "nodes need a ClusterDiscoveryPolicy"),
        (
            is_local && targets.namespace_selector.is_some(),
            "spec.targets.namespaceSelector",
            "a DiscoveryPolicy looks only at its own namespace",
        ),
        (is(TargetType::Node) && spec.scan_namespace.is_none(), "spec.scanNamespace", "nodes need one"),
        (
            is(TargetType::Image) && spec.mutate.finding_counts,
            "spec.mutate.findingCounts",
            "an image is no object to annotate: its counts are in its ScheduledScan's status",
        ),
    ];
    rules.into_iter().filter(|rule| rule.0).map(|(_, field, cause)| FieldFault::new(field, cause)).collect()
}

fn path(index: usize) -> String {
    format!("spec.generate[{index}]")
}

fn slots(index: usize, rule: &mut GenerateRule) -> Slots<'_> {
    Slots::of(&path(index), &mut rule.schedule.scan_spec, &mut rule.scan_labels, &mut rule.scan_annotations)
}
