//! Builds a child Scan from its parent and a rendered rule.

use kube::{ResourceExt, api::ObjectMeta};
use scanmill_api::{CascadeSpec, CascadingRule, CascadingRuleSpec, ResourceMode, Scan, ScanSpec, labels};
use scanmill_findings::Finding;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    CHAIN, MATCHED_FINDING, PARENT_SCAN, SCOPE_PREFIX,
    heritage::{HOOK, Heritage},
    root_of,
};
use crate::{names, owner};

/// What all the children of one parent share.
pub(super) struct Family {
    parent: Scan,
    root: String,
    switches: CascadeSpec,
    chain: Vec<String>,
    heritage: Heritage,
}

impl Family {
    pub fn new(parent: &Scan, rules: &[&CascadingRule]) -> Self {
        let names = parent.annotations().get(CHAIN).into_iter().flat_map(|chain| chain.split(','));
        let chain: Vec<_> = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        let made_parent = chain.last().and_then(|last| rules.iter().find(|rule| rule.name_any() == *last));
        let switches = *parent.spec.cascades.clone().unwrap_or_default();
        let heritage = Heritage::of_parent(parent, made_parent.map(|rule| &rule.spec), &switches);
        Self { parent: parent.clone(), root: root_of(parent), switches, chain, heritage }
    }

    /// No rule runs twice in one chain, which is what ends every cascade.
    pub fn has_used(&self, rule: &str) -> bool {
        self.chain.iter().any(|used| used == rule)
    }

    pub fn child(&self, rule_name: &str, rule: &CascadingRuleSpec, finding: &Value) -> Scan {
        let parent = &self.parent;
        let metadata = ObjectMeta {
            namespace: parent.namespace(),
            owner_references: owner::controlled_by(parent),
            ..ObjectMeta::default()
        };
        let mut child = Scan { metadata, spec: self.spec(rule.scan_spec.clone()), status: None };
        self.heritage.bestow(rule, &self.switches, &mut child);
        child.metadata.name = Some(self.name(&child.spec));

        let chain = self.chain.iter().map(String::as_str).chain([rule_name]).collect::<Vec<_>>().join(",");
        let lineage = [
            (HOOK, "cascading-scans"),
            (PARENT_SCAN, parent.name()),
            (CHAIN, &chain),
            (labels::CASCADE_ROOT, &self.root),
        ];
        let series = parent.status.as_ref().and_then(|status| status.series.as_ref());
        let cause = series.and_then(|series| {
            Some(format!("{series}/{}", Finding::deserialize(finding).ok()?.fingerprint()))
        });
        let about = [(MATCHED_FINDING, finding["id"].as_str()), (labels::CAUSE, cause.as_deref())];
        let lineage =
            lineage.into_iter().chain(about.into_iter().filter_map(|(key, value)| Some((key, value?))));
        let scope = parent.annotations().iter().filter(|(key, _)| key.starts_with(SCOPE_PREFIX));
        let annotations = child.annotations_mut();
        annotations.extend(lineage.map(|(key, value)| (key.to_owned(), value.to_owned())));
        annotations.extend(scope.map(|(key, value)| (key.clone(), value.clone())));
        child
    }

    /// In the cascade of `web`, an sslyze Scan is `web-sslyze-DIGEST`.
    fn name(&self, spec: &ScanSpec) -> String {
        let mut work = json!(spec);
        // Inheritance repeats tolerations at each depth.
        if let Some(tolerations) = work.get_mut("tolerations").and_then(|list| list.as_array_mut()) {
            tolerations.sort_by_cached_key(ToString::to_string);
            tolerations.dedup();
        }
        let root = self.root.split('/').next().unwrap_or_default();
        names::derived(&format!("{root:.36}-{}", spec.scan_type), &[&self.root, &work.to_string()])
    }

    fn spec(&self, mut spec: ScanSpec) -> ScanSpec {
        let parent = &self.parent.spec;
        // Never the rule's: that would be a way out of the scope limiter.
        spec.cascades.clone_from(&parent.cascades);
        // The API server fills in a rule's mode, so namespaceLocal there may only mean unset.
        if spec.resource_mode == ResourceMode::NamespaceLocal {
            spec.resource_mode = parent.resource_mode;
        }
        if self.switches.inherit_affinity && spec.affinity.is_none() {
            spec.affinity.clone_from(&parent.affinity);
        }
        if self.switches.inherit_tolerations {
            match &mut spec.tolerations {
                None => spec.tolerations.clone_from(&parent.tolerations),
                Some(own) if own.is_empty() => {}
                Some(own) => drop(own.splice(..0, parent.tolerations.iter().flatten().cloned())),
            }
        }
        spec
    }
}
