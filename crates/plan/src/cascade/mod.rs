//! Follow-up Scans: a parent's findings go in one at a time, and its children and the refusals come out.
//!
//! A child's name comes from its cascade and from what it runs. So creating the children can be retried, and a
//! follow-up that several rules or parents ask for is made once.

mod child;
mod heritage;
mod lineage;
mod problems;
#[cfg(test)]
mod recordings;
mod rule;
mod scope;
#[cfg(test)]
mod tests;

use std::{cell::LazyCell, collections::HashSet};

use crate::matcher::FINDING;
use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};
pub use lineage::{Lineages, MAX_FOLLOW_UPS, root_of};
pub use problems::{MAX_PROBLEMS, Problem, Reason};
pub use rule::check_rule;
pub use scanmill_api::labels::SCOPE_PREFIX;
use scanmill_api::{CascadingRule, Scan, StringMap};
use scanmill_rules::expression::Inputs;
use scanmill_rules::fault::FieldFault;
pub use scope::check_scope;
use serde_json::{Value, json};

use self::{child::Family, problems::Problems, rule::Rule, scope::Scope};

/// The most that one Scan's children may take together, as JSON.
pub const MAX_CHILDREN_BYTES: usize = 64 << 20;

/// The name of the Scan that started this one.
pub const PARENT_SCAN: &str = "cascading.securecodebox.io/parent-scan";
/// The rules that led to this Scan, from the root on, separated by commas.
pub const CHAIN: &str = "cascading.securecodebox.io/chain";
/// The ID of the finding that started this Scan.
pub const MATCHED_FINDING: &str = "cascading.securecodebox.io/matched-finding";

/// The Scans to create, and what to tell the parent's owner.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub children: Vec<Child>,
    /// At most [`MAX_PROBLEMS`], the gravest first.
    pub problems: Vec<Problem>,
}

/// A follow-up Scan, kept as JSON, which takes a fraction of the memory that a [`Scan`] does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    pub name: String,
    pub json: Vec<u8>,
}

impl Child {
    pub fn scan(&self) -> serde_json::Result<Scan> {
        serde_json::from_slice(&self.json)
    }
}

/// One parent's cascade in progress.
pub struct Cascade {
    family: Family,
    rules: Vec<Rule>,
    scope: Scope,
    /// The parent as templates see it.
    parent: Value,
    findings_seen: usize,
    children: Vec<Child>,
    names: HashSet<String>,
    children_bytes: usize,
    problems: Problems,
}

impl Cascade {
    /// Takes all the rules of the parent's namespace, and the aliases of its ParseDefinition.
    pub fn new<'r>(
        parent: &Scan,
        rules: impl IntoIterator<Item = &'r CascadingRule>,
        aliases: &StringMap,
    ) -> Self {
        let mut rules: Vec<_> = rules.into_iter().collect();
        rules.sort_by_key(|rule| &rule.metadata.name);
        let mut cascade = Self {
            family: Family::new(parent, &rules),
            rules: Vec::new(),
            scope: Scope::default(),
            parent: json!(parent),
            findings_seen: 0,
            children: Vec::new(),
            names: HashSet::new(),
            children_bytes: 0,
            problems: Problems::default(),
        };
        if let Err(fault) = cascade.compile(parent, &rules, aliases) {
            cascade.problems.add(Reason::InvalidCascade, "", || format!("no child is started: {fault}"));
        }
        cascade
    }

    fn compile(
        &mut self,
        parent: &Scan,
        rules: &[&CascadingRule],
        aliases: &StringMap,
    ) -> Result<(), FieldFault> {
        let Some(cascades) = &parent.spec.cascades else { return Ok(()) };
        let selector = Selector::try_from(cascades.rule_selector())
            .map_err(|error| FieldFault::new("spec.cascades.matchExpressions", error))?;
        if let Some(limiter) = &cascades.scope_limiter {
            self.scope = Scope::new(limiter, parent.annotations(), aliases)?;
        }
        for rule in rules.iter().filter(|rule| selector.matches(rule.labels())) {
            let name = rule.name_any();
            if self.family.has_used(&name) {
                continue;
            }
            match Rule::compile(&name, &rule.spec) {
                Ok(rule) => self.rules.push(rule),
                Err(faults) => self.problems.add(Reason::InvalidRule, &name, || faults[0].to_string()),
            }
        }
        Ok(())
    }

    /// Whether any finding could start a child. If not, the findings need not be read.
    pub fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    /// Takes the next finding.
    pub fn offer(&mut self, finding: &Value) {
        self.findings_seen += 1;
        let number = self.findings_seen;
        let inputs = LazyCell::new(|| Inputs::new([(FINDING, finding)]));
        let helpers = LazyCell::new(|| json!({"$": {"hostOrIP": host_or_ip(finding)}}));
        let in_scope = LazyCell::new(|| self.scope.admit(&[finding, &helpers]));

        for rule in &mut self.rules {
            let matched = rule.matches(finding, || &inputs);
            if matched == Ok(false) {
                continue;
            }
            let mut refuse = |reason, cause: &dyn std::fmt::Display| {
                self.problems.add(reason, &rule.name, || format!("no child for finding {number}: {cause}"));
            };
            if let Err(error) = matched {
                refuse(Reason::ExpressionFailed, &error);
            } else if let Err(fault) = &*in_scope {
                refuse(Reason::OutOfScope, fault);
            } else {
                let rendered = rule.render(&[finding, &self.parent, &helpers]);
                match rendered.map(|it| self.family.child(&rule.name, &it, finding)) {
                    Err(fault) => refuse(Reason::UnsafeValue, &fault),
                    Ok(child) if self.names.contains(child.name()) => {}
                    Ok(_)
                        if self.children.len() >= MAX_FOLLOW_UPS
                            || self.children_bytes >= MAX_CHILDREN_BYTES =>
                    {
                        let mebibytes = MAX_CHILDREN_BYTES >> 20;
                        let limit = format_args!(
                            "a Scan starts at most {MAX_FOLLOW_UPS} children, of {mebibytes} MiB in all"
                        );
                        refuse(Reason::TooManyChildren, &limit);
                    }
                    Ok(child) => {
                        let json = serde_json::to_vec(&child).expect("a Scan has only text keys");
                        self.children_bytes += json.len();
                        self.names.insert(child.name().into());
                        self.children.push(Child { name: child.name().into(), json });
                    }
                }
            }
        }
    }

    pub fn finish(self) -> Outcome {
        Outcome { children: self.children, problems: self.problems.finish() }
    }
}

/// The finding's host name, or else the alphabetically first of its addresses.
fn host_or_ip(finding: &Value) -> Option<&str> {
    let attributes = &finding["attributes"];
    let hostname = attributes["hostname"].as_str().filter(|hostname| !hostname.is_empty());
    hostname.or_else(|| attributes["ip_addresses"].as_array()?.iter().filter_map(Value::as_str).min())
}
