//! Which policy, rule and target a ScheduledScan was generated for, and the proof of it.
//!
//! The schedule's name is a digest of all that, and a name cannot be changed. So no label, annotation or
//! request can pass off another schedule as a policy's and have it deleted.

use kube::ResourceExt;
use scanmill_api::{RequestType, ResourceRef, ScheduledScan, labels};
use serde::{Deserialize, Serialize};

use crate::names;

pub(super) const ORIGIN: &str = "scanmill.dev/discovery-origin";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub policy_uid: String,
    pub rule: String,
    pub resource: ResourceRef,
}

/// The key of the policy that a schedule claims to be from.
pub fn policy_of(schedule: &ScheduledScan) -> Option<&str> {
    schedule.annotations().get(labels::DISCOVERY_POLICY).map(String::as_str)
}

impl Origin {
    /// `None` unless the schedule was named for the origin that it claims.
    pub fn of(schedule: &ScheduledScan) -> Option<Self> {
        let origin: Self = serde_json::from_str(schedule.annotations().get(ORIGIN)?).ok()?;
        let name = origin.schedule_name(policy_of(schedule)?, schedule.metadata.namespace.as_ref()?);
        (name == schedule.name_any()).then_some(origin)
    }

    pub(super) fn schedule_name(&self, policy: &str, namespace: &str) -> String {
        name(&self.rule, &self.resource, &[policy, &self.policy_uid, &self.rule, namespace])
    }
}

/// One name for each policy, target and type is what coalesces requests.
pub(super) fn request_name(kind: RequestType, policy_uid: &str, resource: &ResourceRef) -> String {
    let kind = format!("{kind:?}");
    name(&kind, resource, &[policy_uid, &kind])
}

fn name(prefix: &str, resource: &ResourceRef, seed: &[&str]) -> String {
    let ResourceRef { api_version, kind, namespace, name, part } = resource;
    let short_digest = name.strip_prefix("sha256:").and_then(|hex| hex.get(..12));
    let prefix = format!("{prefix}-{}-{part}", short_digest.unwrap_or(name));
    names::derived(&prefix, &[seed, &[api_version, kind, namespace, name, part].map(String::as_str)].concat())
}
