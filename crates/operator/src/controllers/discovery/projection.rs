//! Cuts policies and the objects that they look at down to what discovery reads.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::LocalObjectReference;
use parking_lot::Mutex;
use scanmill_api::{DiscoveryPolicySpec, DiscoveryPolicyStatus, StringMap, labels};
use scanmill_plan::discovery::Source;
use scanmill_runtime::cache::{Metadata, Slim};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cache::ScreenedSpec;

/// Network and mesh plugins put kilobytes on each pod.
const MAX_POD_ANNOTATION_BYTES: usize = 256;

/// Either kind of policy.
pub type WirePolicy = Slim<ScreenedSpec<DiscoveryPolicySpec>, DiscoveryPolicyStatus>;

#[derive(PartialEq)]
pub struct StoredPolicy {
    pub uid: String,
    pub generation: Option<i64>,
    pub is_terminating: bool,
    pub stamp: Option<String>,
    pub spec: Option<DiscoveryPolicySpec>,
    pub status: Option<DiscoveryPolicyStatus>,
}

pub fn policy(Slim { mut metadata, spec, status }: WirePolicy) -> StoredPolicy {
    StoredPolicy {
        stamp: metadata.annotations.remove(labels::AUTHOR),
        is_terminating: metadata.deletion_timestamp.is_some(),
        uid: metadata.uid,
        generation: metadata.generation,
        spec: spec.map(|ScreenedSpec(spec)| spec),
        status,
    }
}

/// Keeps the metadata and the spec, and so never a Secret's data.
pub fn object(Slim { mut metadata, spec, .. }: Slim<Value>) -> Source {
    let is_stamp = |key: &String, _: &mut String| key.starts_with(labels::FINDINGS_PREFIX);
    let stamps = metadata.annotations.extract_if(.., is_stamp).collect();
    let name = std::mem::take(&mut metadata.name);
    let mut object = json!({"metadata": shared_part(metadata), "spec": spec});
    object["metadata"]["name"] = name.into();
    Source { json: object.to_string().into(), stamps }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    image_pull_secrets: Vec<LocalObjectReference>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    phase: String,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    image: String,
    #[serde(rename = "imageID")]
    image_id: String,
}

/// Leaves out what tells replicas apart, so that they share one text and are judged once. A pod that has no owner
/// is a workload of its own, and keeps its name.
pub fn pods() -> impl Fn(Slim<PodSpec, PodStatus>) -> Source + Send + Sync {
    let texts = Mutex::new(Interner::default());
    move |Slim { mut metadata, spec, status }| {
        metadata.annotations.retain(|_, value| value.len() <= MAX_POD_ANNOTATION_BYTES);
        let own_name = metadata.owner_references.is_empty().then(|| std::mem::take(&mut metadata.name));
        let mut pod = json!({"metadata": shared_part(metadata), "spec": spec, "status": status});
        if let Some(name) = own_name {
            pod["metadata"]["name"] = name.into();
        }
        Source { json: texts.lock().share(&pod.to_string()), stamps: StringMap::new() }
    }
}

fn shared_part(mut metadata: Metadata) -> Value {
    metadata.annotations.remove(labels::LAST_APPLIED);
    let owners = metadata.owner_references.iter().map(|it| json!({"kind": it.kind, "name": it.name}));
    json!({
        "namespace": metadata.namespace,
        "labels": metadata.labels,
        "annotations": metadata.annotations,
        "ownerReferences": owners.collect::<Vec<_>>(),
        "deletionTimestamp": metadata.deletion_timestamp,
    })
}

#[derive(Default)]
struct Interner {
    texts: HashSet<Arc<str>>,
    /// The size at which texts that nobody holds any more are dropped.
    next_sweep: usize,
}

impl Interner {
    fn share(&mut self, text: &str) -> Arc<str> {
        if let Some(shared) = self.texts.get(text) {
            return shared.clone();
        }
        if self.texts.len() >= self.next_sweep {
            self.texts.retain(|text| Arc::strong_count(text) > 1);
            self.next_sweep = self.texts.len() * 5 / 4 + 64;
        }
        let shared = Arc::<str>::from(text);
        self.texts.insert(shared.clone());
        shared
    }
}
