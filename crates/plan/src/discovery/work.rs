//! What is to be done under one UpdateRequest.

use std::collections::BTreeMap;

use kube::{Resource, ResourceExt};
use scanmill_api::{RequestState, ResourceRef, ScheduledScan, UpdateRequestSpec};

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    Carry(Box<Assignment>),
    /// Delete the request.
    Prune,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub spec: UpdateRequestSpec,
    /// In this order. Each is safe to repeat.
    pub steps: Vec<Step>,
    /// The request's `generatedResources` until the steps are done.
    pub before: Vec<ResourceRef>,
    /// The request's status once they are.
    pub after: Vec<ResourceRef>,
    pub state: RequestState,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Create(Box<ScheduledScan>),
    /// Give the schedule of this name this spec, and these labels and annotations.
    Update(Box<ScheduledScan>),
    /// Say what a schedule is about now, and suspend it while its target has opted out.
    Retarget {
        schedule: ResourceRef,
        /// As a JSON merge patch.
        changes: serde_json::Value,
    },
    /// Set or remove annotations of a target.
    Stamp {
        target: ResourceRef,
        annotations: BTreeMap<String, Option<String>>,
    },
    /// Remove this annotation, if the target is still there and has it.
    Unstamp {
        target: ResourceRef,
        annotation: String,
    },
    Delete {
        schedule: ResourceRef,
        uid: String,
    },
}

impl Step {
    /// Whether it only takes back what the policy did. That needs no author, who goes with the policy.
    pub fn is_cleanup(&self) -> bool {
        matches!(self, Self::Unstamp { .. } | Self::Delete { .. })
    }
}

pub(super) fn reference(schedule: &ScheduledScan) -> ResourceRef {
    ResourceRef {
        api_version: ScheduledScan::api_version(&()).into(),
        kind: ScheduledScan::kind(&()).into(),
        namespace: schedule.namespace().unwrap_or_default(),
        name: schedule.name_any(),
        part: String::new(),
    }
}
