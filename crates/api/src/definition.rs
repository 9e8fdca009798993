//! What ScanTypes, ParseDefinitions and hooks have in common.

use k8s_openapi::api::core::v1::{
    Affinity, EnvVar, LocalObjectReference, ResourceRequirements, Toleration, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{StringMap, rules};

/// A namespaced kind or its `Cluster*` twin. Both hold the same spec, so one code path serves both.
pub trait Definition: kube::Resource<DynamicType = ()> {
    type Spec;

    fn into_spec(self) -> Self::Spec;
}

/// Declares the cluster-scoped twin of a namespaced kind.
macro_rules! cluster_twin {
    ($kind:ident($spec:ident) => $twin:ident($twin_spec:ident), $($attribute:tt)*) => {
        #[derive(
            Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema, kube::CustomResource,
        )]
        #[kube(group = "execution.securecodebox.io", version = "v1", derive = "PartialEq", $($attribute)*)]
        #[serde(transparent)]
        pub struct $twin_spec(pub $spec);

        impl $crate::Definition for $kind {
            type Spec = $spec;

            fn into_spec(self) -> $spec {
                self.spec
            }
        }

        impl $crate::Definition for $twin {
            type Spec = $spec;

            fn into_spec(self) -> $spec {
                self.spec.0
            }
        }
    };
}
pub(crate) use cluster_twin;

// The pod of a parser or hook. A doc comment here would become the description of both specs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSettings {
    /// The image to run as a Job. Give this or builtin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Always, IfNotPresent or Never.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<String>,
    /// Secrets with which to pull the image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
    /// The environment of the container, and the settings of a built-in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<Vec<EnvVar>>,
    /// Added to the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volumes: Option<Vec<Volume>>,
    /// Added to the container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_mounts: Option<Vec<VolumeMount>>,
    /// The container's resources.
    #[serde(default = "default_resources")]
    pub resources: ResourceRequirements,
    /// Applies unless the Scan sets its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// Apply unless the Scan sets its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::tolerations)]
    pub tolerations: Option<Vec<Toleration>>,
    /// Merged under the Scan's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<StringMap>,
    /// Deletes the Job this long after it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = rules::ttl)]
    pub ttl_seconds_after_finished: Option<i32>,
}

impl Default for PodSettings {
    fn default() -> Self {
        Self {
            image: None,
            image_pull_policy: None,
            image_pull_secrets: None,
            env: None,
            volumes: None,
            volume_mounts: None,
            resources: default_resources(),
            affinity: None,
            tolerations: None,
            node_selector: None,
            ttl_seconds_after_finished: None,
        }
    }
}

impl PodSettings {
    /// Charts write `resources: {}` for "not set".
    pub fn resources_or_default(&self) -> ResourceRequirements {
        if self.resources == ResourceRequirements::default() {
            default_resources()
        } else {
            self.resources.clone()
        }
    }
}

fn default_resources() -> ResourceRequirements {
    let amounts = |cpu: &str, memory: &str| {
        Some([("cpu".into(), Quantity(cpu.into())), ("memory".into(), Quantity(memory.into()))].into())
    };
    ResourceRequirements {
        requests: amounts("200m", "100Mi"),
        limits: amounts("400m", "200Mi"),
        claims: None,
    }
}
