//! A policy's counts, in its status and in the metrics.

use std::sync::LazyLock;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::api::{ApiResource, Patch, PatchParams};
use prometheus::{IntGauge, IntGaugeVec};
use scanmill_api::{ClusterDiscoveryPolicy, DiscoveryPolicy, DiscoveryPolicyStatus};
use scanmill_plan::discovery::Decision;
use scanmill_plan::patch::merge_patch;
use scanmill_runtime::events::EventType;
use scanmill_runtime::{ObjectKey, metrics};
use serde_json::json;

use super::Discovery;
use super::projection::StoredPolicy;
use crate::api::{self, unless_gone};
use crate::error::Result;

static DISCOVERED: LazyLock<IntGauge> =
    LazyLock::new(|| metrics::gauge("scanmill_discovery_targets", "Targets that policies select."));
static SCANNED: LazyLock<IntGauge> =
    LazyLock::new(|| metrics::gauge("scanmill_discovery_scanned_targets", "Targets that have a result."));
static NOT_SCANNED: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauges("scanmill_discovery_unscanned_targets", "Targets that are not scanned.", &["reason"])
});

/// Why a policy does nothing for now. What it generated stays as it is.
pub struct Halt {
    pub reason: &'static str,
    pub message: String,
}

/// One policy's counts, which are part of the metrics until it is dropped.
#[derive(Default)]
pub struct Tally(pub DiscoveryPolicyStatus);

impl Tally {
    pub fn of(decision: &Decision) -> Self {
        let gaps = &decision.not_scanned;
        let tally = Self(DiscoveryPolicyStatus {
            discovered: decision.scanned + gaps.values().sum::<i64>(),
            scanned: decision.scanned,
            not_scanned: gaps.iter().map(|(reason, count)| (format!("{reason:?}"), *count)).collect(),
            conditions: Vec::new(),
        });
        tally.count(1);
        tally
    }

    fn count(&self, sign: i64) {
        DISCOVERED.add(sign * self.0.discovered);
        SCANNED.add(sign * self.0.scanned);
        for (reason, count) in &self.0.not_scanned {
            NOT_SCANNED.with_label_values(&[reason]).add(sign * count);
        }
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.count(-1);
    }
}

pub fn kind_of(policy: &ObjectKey) -> ApiResource {
    if policy.namespace.is_empty() {
        ApiResource::erase::<ClusterDiscoveryPolicy>(&())
    } else {
        ApiResource::erase::<DiscoveryPolicy>(&())
    }
}

pub fn warn(discovery: &Discovery, key: &ObjectKey, uid: &str, halt: &Halt) {
    let ApiResource { api_version, kind, .. } = kind_of(key);
    let regarding = ObjectReference {
        api_version: Some(api_version),
        kind: Some(kind),
        namespace: Some(key.namespace.to_string()).filter(|namespace| !namespace.is_empty()),
        name: Some(key.name.to_string()),
        uid: Some(uid.into()),
        ..ObjectReference::default()
    };
    discovery.shared.events.publish(regarding, EventType::Warning, halt.reason, &halt.message);
}

/// Writes the counts and the condition, unless the policy shows them.
pub async fn write(
    discovery: &Discovery,
    key: &ObjectKey,
    policy: &StoredPolicy,
    mut status: DiscoveryPolicyStatus,
    halt: Option<&Halt>,
) -> Result {
    let is_ready = if halt.is_none() { "True" } else { "False" };
    let old = policy.status.as_ref().and_then(|old| old.conditions.iter().find(|it| it.status == is_ready));
    status.conditions = vec![Condition {
        type_: "Ready".into(),
        status: is_ready.into(),
        reason: halt.map_or("Active", |halt| halt.reason).into(),
        message: halt.map(|halt| halt.message.clone()).unwrap_or_default(),
        observed_generation: policy.generation,
        last_transition_time: old
            .map_or_else(|| Time(Timestamp::now()), |it| it.last_transition_time.clone()),
    }];
    if policy.status.as_ref() == Some(&status) {
        return Ok(());
    }
    halt.inspect(|halt| warn(discovery, key, &policy.uid, halt));
    let patch = Patch::Merge(json!({"status": merge_patch(&json!(policy.status), json!(status))}));
    let policies = api::untyped(&discovery.shared.client, &kind_of(key), &key.namespace);
    unless_gone(policies.patch_status(&key.name, &PatchParams::default(), &patch).await).map(drop)
}
