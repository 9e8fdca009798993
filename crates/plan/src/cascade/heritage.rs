//! What a Scan passes on to its children: what it inherited itself, without what its own rule added.

use k8s_openapi::{
    api::core::v1::{Container, EnvVar, Volume, VolumeMount},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use kube::ResourceExt;
use scanmill_api::{CascadeSpec, CascadingRuleSpec, Scan, ScanSpec, StringMap, labels};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{CHAIN, MATCHED_FINDING, PARENT_SCAN, SCOPE_PREFIX};
use crate::patch::merge_patch;

/// On a child: the JSON merge patch that takes its rule's entries out of its [`Heritage`], and puts back
/// the ones they replaced. The rule itself may have changed or gone by the time the child has findings.
pub(super) const RULE_UNDO: &str = "scanmill.dev/rule-undo";
pub(super) const HOOK: &str = "securecodebox.io/hook";

// The serialized form is stored in annotations, so field names must stay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Heritage {
    labels: StringMap,
    annotations: StringMap,
    env: Vec<EnvVar>,
    volumes: Vec<Volume>,
    volume_mounts: Vec<VolumeMount>,
    init_containers: Vec<Container>,
    hook_labels: StringMap,
    hook_expressions: Vec<LabelSelectorRequirement>,
}

impl Heritage {
    fn new(labels: StringMap, annotations: StringMap, spec: &ScanSpec) -> Self {
        let hooks = spec.hook_selector.clone().unwrap_or_default();
        Self {
            labels,
            annotations,
            env: spec.env.clone().unwrap_or_default(),
            volumes: spec.volumes.clone().unwrap_or_default(),
            volume_mounts: spec.volume_mounts.clone().unwrap_or_default(),
            init_containers: spec.init_containers.clone().unwrap_or_default(),
            hook_labels: hooks.match_labels.unwrap_or_default(),
            hook_expressions: hooks.match_expressions.unwrap_or_default(),
        }
    }

    fn of_rule(rule: &CascadingRuleSpec) -> Self {
        let (labels, annotations) = (rule.scan_labels.clone(), rule.scan_annotations.clone());
        Self::new(labels.unwrap_or_default(), annotations.unwrap_or_default(), &rule.scan_spec)
    }

    /// `rule` made the parent. It stands in for the undo patch on a Scan that secureCodeBox made.
    pub fn of_parent(parent: &Scan, rule: Option<&CascadingRuleSpec>, switches: &CascadeSpec) -> Self {
        let mut all = Self::new(parent.labels().clone(), parent.annotations().clone(), &parent.spec);
        if let Some(undone) = parent.annotations().get(RULE_UNDO).and_then(|patch| all.patched(patch)) {
            all = undone;
        } else if let Some(rule) = rule {
            all.remove(&Self::of_rule(rule));
        }
        all.inheritable(switches)
    }

    /// Gives a child these entries and then its rule's, which replace any of the same name.
    pub fn bestow(&self, rule: &CascadingRuleSpec, switches: &CascadeSpec, child: &mut Scan) {
        let own = Self::of_rule(rule);
        let mut all = self.clone();
        all.remove(&own);
        // A later variable hides an earlier one by itself, and may refer to it.
        all.env.clone_from(&self.env);
        all.append(own.clone());
        all.annotations.remove(RULE_UNDO);
        if own.inheritable(switches) != Self::default() {
            let undo = merge_patch(&json!(all.clone().inheritable(switches)), json!(self));
            all.annotations.insert(RULE_UNDO.into(), undo.to_string());
        }

        child.metadata.labels = Some(all.labels);
        child.metadata.annotations = Some(all.annotations);
        child.spec.env = unless_empty(all.env);
        child.spec.volumes = unless_empty(all.volumes);
        child.spec.volume_mounts = unless_empty(all.volume_mounts);
        child.spec.init_containers = unless_empty(all.init_containers);
        child.spec.hook_selector = unless_empty(Box::new(LabelSelector {
            match_labels: unless_empty(all.hook_labels),
            match_expressions: unless_empty(all.hook_expressions),
        }));
    }

    fn inheritable(mut self, switches: &CascadeSpec) -> Self {
        fn keep<T: Default>(inherit: bool, value: T) -> T {
            if inherit { value } else { T::default() }
        }
        // These describe one Scan alone, or are passed on whatever the switches say.
        let own = [
            CHAIN,
            HOOK,
            labels::LAST_APPLIED,
            MATCHED_FINDING,
            PARENT_SCAN,
            RULE_UNDO,
            labels::CASCADE_ROOT,
            labels::CAUSE,
            labels::RERUN_OF_SCHEDULE,
            labels::FILES,
        ];
        self.annotations.retain(|key, _| !own.contains(&key.as_str()) && !key.starts_with(SCOPE_PREFIX));
        Self {
            labels: keep(switches.inherit_labels, self.labels),
            annotations: keep(switches.inherit_annotations, self.annotations),
            env: keep(switches.inherit_env, self.env),
            volumes: keep(switches.inherit_volumes, self.volumes),
            volume_mounts: keep(switches.inherit_volumes, self.volume_mounts),
            init_containers: keep(switches.inherit_init_containers, self.init_containers),
            hook_labels: keep(switches.inherit_hook_selector, self.hook_labels),
            hook_expressions: keep(switches.inherit_hook_selector, self.hook_expressions),
        }
    }

    fn remove(&mut self, other: &Self) {
        fn remove_by<T, K: PartialEq>(items: &mut Vec<T>, others: &[T], key: impl Fn(&T) -> &K) {
            items.retain(|item| others.iter().all(|other| key(other) != key(item)));
        }
        self.labels.retain(|key, _| !other.labels.contains_key(key));
        self.annotations.retain(|key, _| !other.annotations.contains_key(key));
        self.hook_labels.retain(|key, _| !other.hook_labels.contains_key(key));
        remove_by(&mut self.env, &other.env, |variable| &variable.name);
        remove_by(&mut self.volumes, &other.volumes, |volume| &volume.name);
        remove_by(&mut self.volume_mounts, &other.volume_mounts, |mount| &mount.mount_path);
        remove_by(&mut self.init_containers, &other.init_containers, |container| &container.name);
        remove_by(&mut self.hook_expressions, &other.hook_expressions, |expression| expression);
    }

    fn append(&mut self, other: Self) {
        self.labels.extend(other.labels);
        self.annotations.extend(other.annotations);
        self.hook_labels.extend(other.hook_labels);
        self.env.extend(other.env);
        self.volumes.extend(other.volumes);
        self.volume_mounts.extend(other.volume_mounts);
        self.init_containers.extend(other.init_containers);
        self.hook_expressions.extend(other.hook_expressions);
    }

    fn patched(&self, patch: &str) -> Option<Self> {
        let mut value = json!(self);
        json_patch::merge(&mut value, &serde_json::from_str(patch).ok()?);
        serde_json::from_value(value).ok()
    }
}

fn unless_empty<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}
