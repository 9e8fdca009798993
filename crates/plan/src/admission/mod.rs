//! What the webhook decides: whether a Scan is small enough, an object's tolerations are allowed, and its
//! expressions, templates and schedules can be read. Everything that a schema can say is in the CRDs instead,
//! and [`Schemas`] applies that where there is no API server.

mod policy;
mod schema;
mod size;
mod sources;
#[cfg(test)]
mod tests;

use k8s_openapi::api::core::v1::Toleration;
use kube::core::ApiResource;
use scanmill_api::{
    CascadingRule, ClusterFindingException, ClusterParseDefinition, FindingException, ParseDefinition, Scan,
    ScanCompletionHook, ScanType, ScheduledScan,
};
use scanmill_rules::fault::FieldFault;
use serde::Deserialize;
use serde_json::Value;

pub use self::policy::{Policies, UNREADABLE};
pub use self::schema::Schemas;
pub use self::size::oversize;

/// The field of a Scan that holds its defaults.
pub const DEFAULTS: &str = "spec.defaultTolerations";
const NODE_NAME: &str = "spec.jobTemplate.spec.template.spec.nodeName";

/// How one kind is checked. Fields are dotted paths from the object's root.
pub struct Check {
    pub resource: fn() -> ApiResource,
    pub is_namespaced: bool,
    /// Where it holds tolerations that a policy governs.
    tolerations: &'static [&'static str],
    /// What else `faults` looks at.
    sources: &'static [&'static str],
    faults: fn(&Value, &Policies) -> Vec<FieldFault>,
}

/// The Cluster* kinds belong to administrators, so no policy governs their tolerations.
pub const CHECKS: &[Check] = &[
    Check {
        resource: || ApiResource::erase::<Scan>(&()),
        is_namespaced: true,
        tolerations: &["spec.tolerations"],
        sources: &["spec.cascades.scopeLimiter"],
        faults: |scan, _| sources::scope(scan, "spec"),
    },
    Check {
        resource: || ApiResource::erase::<ScheduledScan>(&()),
        is_namespaced: true,
        tolerations: &["spec.scanSpec.tolerations"],
        sources: &["spec.schedule", "spec.timeZone", "spec.interval", "spec.scanSpec.cascades.scopeLimiter"],
        faults: |schedule, _| {
            [sources::timetable(schedule), sources::scope(schedule, "spec.scanSpec")].concat()
        },
    },
    Check {
        resource: || ApiResource::erase::<CascadingRule>(&()),
        is_namespaced: true,
        tolerations: &["spec.scanSpec.tolerations"],
        sources: &["spec"],
        faults: |rule, _| sources::rule(rule),
    },
    Check {
        resource: || ApiResource::erase::<ScanType>(&()),
        is_namespaced: true,
        tolerations: &["spec.jobTemplate.spec.template.spec.tolerations"],
        sources: &[NODE_NAME],
        faults: node_name,
    },
    PARSER,
    Check {
        resource: || ApiResource::erase::<ClusterParseDefinition>(&()),
        is_namespaced: false,
        tolerations: &[],
        ..PARSER
    },
    Check {
        resource: || ApiResource::erase::<ScanCompletionHook>(&()),
        is_namespaced: true,
        tolerations: &["spec.tolerations"],
        sources: &[],
        faults: |_, _| Vec::new(),
    },
    EXCEPTION,
    Check {
        resource: || ApiResource::erase::<ClusterFindingException>(&()),
        is_namespaced: false,
        ..EXCEPTION
    },
];

const EXCEPTION: Check = Check {
    resource: || ApiResource::erase::<FindingException>(&()),
    is_namespaced: true,
    tolerations: &[],
    sources: &["spec.matches"],
    faults: |exception, _| sources::exception(exception),
};

const PARSER: Check = Check {
    resource: || ApiResource::erase::<ParseDefinition>(&()),
    is_namespaced: true,
    tolerations: &["spec.tolerations"],
    sources: &["spec.builtin", "spec.scopeLimiterAliases"],
    faults: |parser, _| sources::parser(parser),
};

impl Check {
    pub fn of(kind: &str) -> Option<&'static Self> {
        CHECKS.iter().find(|check| (check.resource)().kind == kind)
    }

    /// A write that gives none of these a new value has no faults.
    pub fn fields(&self) -> impl Iterator<Item = &'static str> {
        self.tolerations.iter().chain(self.sources).copied()
    }

    /// The faults that the write brings. What `old` had already is none, so it never blocks an update.
    pub fn review(&self, object: &Value, old: Option<&Value>, policies: &Policies) -> Vec<FieldFault> {
        let mut faults = (self.faults)(object, policies);
        if let Some(old) = old.filter(|_| !faults.is_empty()) {
            let known = (self.faults)(old, policies);
            faults.retain(|fault| !known.contains(fault));
        }
        // A new Scan's defaults are the webhook's own. Later, they are tolerations like any other.
        let defaults = old.map(|_| &DEFAULTS);
        for &field in self.tolerations.iter().chain(defaults) {
            let known = old.map(|old| tolerations(old, field)).unwrap_or_default();
            for (index, toleration) in tolerations(object, field).iter().enumerate() {
                let refusal = policies.refusal(toleration).filter(|_| !known.contains(toleration));
                faults.extend(refusal.map(|cause| FieldFault::new(format!("{field}[{index}]"), cause)));
            }
        }
        faults
    }
}

/// What a new Scan's [`DEFAULTS`] must be, whatever its author put there.
pub fn defaults_for(scan: &Value, policies: &Policies) -> Vec<Toleration> {
    policies.defaults_beside(&tolerations(scan, "spec.tolerations"))
}

fn node_name(scan_type: &Value, policies: &Policies) -> Vec<FieldFault> {
    let node = at(scan_type, NODE_NAME).as_str().filter(|node| !node.is_empty());
    let refusal = node.zip(policies.node_name_refusal());
    refusal
        .map(|(node, cause)| FieldFault::new(NODE_NAME, format!("{node:?}: {cause}")))
        .into_iter()
        .collect()
}

/// One that cannot be read becomes one without a key, which no allowlist has.
fn tolerations(object: &Value, field: &str) -> Vec<Toleration> {
    let items = at(object, field).as_array().into_iter().flatten();
    items.map(|item| Toleration::deserialize(item).unwrap_or_default()).collect()
}

fn at<'a>(object: &'a Value, field: &str) -> &'a Value {
    field.split('.').fold(object, |value, name| &value[name])
}
