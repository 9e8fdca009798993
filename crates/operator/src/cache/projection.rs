//! Cuts watched objects down to what the operator reads. With 10,000 scans, this is its memory.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::JobCondition;
use k8s_openapi::api::core::v1::{ContainerState as ApiState, ContainerStateTerminated, PodCondition};
use kube::Resource;
use scanmill_api::{HookType, labels};
use scanmill_plan::job::{BUILTIN_CONTAINER, Badge, LURKER, READ_AND_WRITE_HOOK, RUNNER, Role};
use scanmill_plan::workload::{
    Blocker, ContainerState, ContainerView, Exit, JobEnd, JobView, Phase, PodView, Pull, Unstarted,
};
use scanmill_runtime::cache::{Metadata, Slim};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::task::CrewKey;

/// Drops what changes with every write or only doubles the object.
pub fn without_bookkeeping<K: Resource>(mut object: K) -> K {
    let metadata = object.meta_mut();
    (metadata.managed_fields, metadata.resource_version) = (None, None);
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(labels::LAST_APPLIED);
    }
    metadata.annotations.take_if(|annotations| annotations.is_empty());
    object
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owner {
    pub name: Box<str>,
    pub uid: Box<str>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JobRecord {
    pub view: Arc<JobView>,
    pub uid: Box<str>,
    pub scan: Owner,
    pub hook_type: HookType,
    pub renewal_digest: Option<Box<str>>,
    /// Set for a runner, which has no Scan.
    pub runner: Option<Box<(CrewKey, Badge)>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodRecord {
    pub view: Arc<PodView>,
    pub uid: Box<str>,
    pub job: Owner,
}

pub type WireJob = Slim<JobSpec, JobStatus>;
pub type WirePod = Slim<IgnoredAny, PodStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct JobSpec {
    suspend: bool,
    template: Template,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: TemplateSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec {
    restart_policy: String,
    containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct JobStatus {
    conditions: Vec<JobCondition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    phase: String,
    message: Option<String>,
    conditions: Vec<PodCondition>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

/// Reads a container of a spec or of a status.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    image: String,
    state: ApiState,
    last_state: ApiState,
}

pub fn controller(metadata: &Metadata, kind: &str) -> Option<Owner> {
    let owner = metadata.owner_references.iter().find(|it| it.controller == Some(true) && it.kind == kind)?;
    Some(Owner { name: owner.name.as_str().into(), uid: owner.uid.as_str().into() })
}

/// The first of these conditions that holds.
fn condition<'a>(job: &'a WireJob, types: &[&str]) -> Option<&'a JobCondition> {
    job.status
        .as_ref()?
        .conditions
        .iter()
        .find(|it| it.status == "True" && types.contains(&it.type_.as_str()))
}

pub fn job(mut job: WireJob) -> JobRecord {
    let created = job.metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
    // The second of each pair comes first, while the Job's pods are still ending.
    let failure = condition(&job, &["Failed", "FailureTarget"]);
    let end = failure.or(condition(&job, &["Complete", "SuccessCriteriaMet"])).map(|end| JobEnd {
        at: end.last_transition_time.as_ref().map_or(created, |time| time.0),
        failure: failure
            .map(|it| (it.reason.clone().unwrap_or_default(), it.message.clone().unwrap_or_default())),
    });
    let spec = job.spec.take().unwrap_or_default();
    let metadata = job.metadata;
    let view = JobView {
        role: Role::from_labels(&metadata.labels).unwrap_or(Role::Scanner),
        main_container: spec.template.spec.containers.into_iter().next().unwrap_or_default().name,
        restarts_in_place: spec.template.spec.restart_policy == "OnFailure",
        suspended: spec.suspend,
        deleted: metadata.deletion_timestamp.is_some(),
        name: metadata.name.clone(),
        created,
        end,
    };
    let writes = metadata.labels.get(labels::JOB_TYPE).is_some_and(|it| it == READ_AND_WRITE_HOOK);
    JobRecord {
        hook_type: if writes { HookType::ReadAndWrite } else { HookType::ReadOnly },
        view: Arc::new(view),
        scan: controller(&metadata, "Scan").unwrap_or_default(),
        renewal_digest: metadata.annotations.get(labels::RENEWAL_DIGEST).map(|digest| digest.as_str().into()),
        runner: badge(&metadata).map(|badge| {
            Box::new((
                CrewKey::new(metadata.namespace.as_str().into(), badge.resource_mode, &badge.scan_type),
                badge,
            ))
        }),
        uid: metadata.uid.into(),
    }
}

pub fn badge(job: &Metadata) -> Option<Badge> {
    job.labels.get(labels::JOB_TYPE).filter(|it| *it == RUNNER).and_then(|_| Badge::read(&job.annotations))
}

pub fn pod(pod: WirePod) -> PodRecord {
    let (metadata, status) = (pod.metadata, pod.status.unwrap_or_default());
    let phase = match status.phase.as_str() {
        "Succeeded" => Phase::Succeeded,
        "Failed" => Phase::Failed,
        _ => Phase::Live,
    };
    let mut all = status.init_container_statuses.iter().chain(&status.container_statuses);
    let has_run = phase != Phase::Live
        || all.any(|it| it.state.waiting.is_none() || it.last_state.terminated.is_some());
    let unstarted = metadata.creation_timestamp.as_ref().filter(|_| !has_run).map(|created| {
        let refusal = status.conditions.iter().find(|it| it.type_ == "PodScheduled" && it.status == "False");
        Box::new(Unstarted { since: created.0, unschedulable: refusal.and_then(|it| it.message.clone()) })
    });
    let disrupted =
        status.conditions.into_iter().find(|it| it.type_ == "DisruptionTarget" && it.status == "True");
    let inits = status.init_container_statuses.into_iter().map(|status| container(status, true));
    let others = status.container_statuses.into_iter().map(|status| container(status, false));
    let job = controller(&metadata, "Job").unwrap_or_default();
    let view = PodView {
        phase,
        disruption: status.message.filter(|_| phase == Phase::Failed).or(disrupted.and_then(|it| it.message)),
        nudged: metadata.annotations.contains_key(labels::SCANNER_SUCCEEDED),
        is_running: status.phase == "Running",
        unstarted,
        containers: inits.chain(others).collect(),
        name: metadata.name,
    };
    PodRecord { view: Arc::new(view), uid: metadata.uid.into(), job }
}

fn container(status: Container, is_init: bool) -> ContainerView {
    let is_ours = status.name == LURKER || status.name == BUILTIN_CONTAINER;
    let exit = |ended: ContainerStateTerminated| {
        Box::new(Exit {
            code: ended.exit_code,
            out_of_memory: ended.reason.as_deref() == Some("OOMKilled"),
            at: ended.finished_at.map_or_else(Timestamp::now, |time| time.0),
            message: ended.message.filter(|_| is_ours),
        })
    };
    let waiting = status.state.waiting.unwrap_or_default();
    let image = |pull| Some(Blocker::Image { image: status.image, pull });
    let blocker = match waiting.reason.as_deref().unwrap_or_default() {
        "ErrImagePull" => image(Pull::Failed),
        "ImagePullBackOff" => image(Pull::BackingOff),
        "InvalidImageName" | "ErrImageNeverPull" => image(Pull::Hopeless),
        "CreateContainerConfigError" | "CreateContainerError" => {
            Some(Blocker::Configuration(waiting.message.unwrap_or_default()))
        }
        _ => None,
    };
    let state = match (status.state.terminated, blocker) {
        (Some(ended), _) => ContainerState::Exited(exit(ended)),
        (None, Some(blocker)) => ContainerState::Blocked(Box::new(blocker)),
        (None, None) => ContainerState::Live,
    };
    ContainerView { previous: status.last_state.terminated.map(exit), name: status.name, is_init, state }
}
