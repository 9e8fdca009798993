//! A runner's Job: the scanner's own pod, with our agent in place of its command and no sidecar.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Container, PodSpec, ProjectedVolumeSource, Volume};
use kube::ResourceExt;
use scanmill_api::{RESULTS_FOLDER, ResourceMode, Scan, ScanTypeSpec, StringMap, labels};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::scanner::{job_with, pod_template};
use super::{AUDIENCE, JobSettings, append, mount, own_container, read_only_mount, scratch_volume, sidecar};
use crate::names;

/// The job type of a runner.
pub const RUNNER: &str = "runner";
const KIT: &str = "scanmill-agent";
const KIT_FOLDER: &str = "/var/run/scanmill-agent";
const TOKEN: &str = "scanmill-token";
const TOKEN_FOLDER: &str = "/var/run/scanmill-token";
/// A runner that has failed is left this long, for whoever wants to look at it.
const KEPT_SECONDS: i32 = 600;

/// Which Scans a runner can take. It is stored in an annotation, so field names must stay.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Badge {
    pub scan_type: String,
    pub resource_mode: ResourceMode,
    /// The [`edition`] of the ScanType that it was made from.
    pub edition: String,
    /// A digest of its Job. Scans share a runner only if they give the same.
    pub shape: String,
}

impl Badge {
    /// `job` has no name yet.
    pub(super) fn new(scan: &Scan, scan_type: &ScanTypeSpec, job: &Job) -> Self {
        let edition = edition(scan_type);
        Self {
            scan_type: scan.spec.scan_type.clone(),
            resource_mode: scan.spec.resource_mode,
            shape: short_digest(&(&edition, job)),
            edition,
        }
    }

    pub fn read(annotations: &StringMap) -> Option<Self> {
        serde_json::from_str(annotations.get(labels::RUNNER)?).ok()
    }
}

/// Changes with anything in a ScanType but its `runners`.
pub fn edition(scan_type: &ScanTypeSpec) -> String {
    short_digest(&(&scan_type.extract_results, &scan_type.job_template))
}

fn short_digest(value: &impl Serialize) -> String {
    names::digest(&[&serde_json::to_string(value).unwrap_or_default()])[..32].into()
}

pub(super) fn job(scan: &Scan, scan_type: &ScanTypeSpec, settings: &JobSettings) -> Job {
    let mut job = job_with(scan, scan_type, settings, |pod| add_agent(pod, scan_type, settings));
    // The operator counts each Scan's attempts and time, and starts another runner when one is needed.
    let spec = job.spec.get_or_insert_default();
    (spec.backoff_limit, spec.active_deadline_seconds) = (Some(0), None);
    spec.ttl_seconds_after_finished = Some(KEPT_SECONDS);
    // A pod that is being evicted may still be uploading.
    spec.pod_replacement_policy = Some("Failed".into());
    job
}

pub(super) fn identify(job: &mut Job, name: &str, badge: &Badge) {
    job.metadata.name = Some(name.into());
    // Argo CD prunes an object that has no owner and carries an application's label.
    job.labels_mut().remove("app.kubernetes.io/instance");
    job.metadata.annotations.get_or_insert_default().insert(labels::RUNNER.into(), json!(badge).to_string());
}

fn add_agent(pod: &mut PodSpec, scan_type: &ScanTypeSpec, settings: &JobSettings) {
    let location = &scan_type.extract_results.location;
    let scanner = &mut pod.containers[0];
    // The Scan's own come with its task.
    scanner.env = pod_template(scan_type).and_then(|pod| pod.containers.first()?.env.clone());
    scanner.command = Some(vec![
        format!("{KIT_FOLDER}/lurker"),
        "serve".into(),
        format!("--grants-url={}", settings.grants_url.as_deref().unwrap_or_default()),
        format!("--token-file={TOKEN_FOLDER}/token"),
        format!("--kit={KIT_FOLDER}"),
        format!("--file={}", location.strip_prefix(RESULTS_FOLDER).unwrap_or(location)),
        format!("--upload-window={}", settings.upload_window.as_secs().max(1)),
    ]);
    append(
        &mut scanner.volume_mounts,
        [read_only_mount(KIT, KIT_FOLDER), read_only_mount(TOKEN, TOKEN_FOLDER)],
    );

    let installer = Container {
        args: Some(vec!["install".into(), KIT_FOLDER.into()]),
        env: sidecar::authority(settings).map(|authority| vec![authority]),
        volume_mounts: Some(vec![mount(KIT, KIT_FOLDER)]),
        resources: Some(settings.lurker_resources.clone()),
        ..own_container(KIT, &settings.lurker_image, settings)
    };
    append(&mut pod.init_containers, [installer]);
    let sources = Some(vec![sidecar::token("token", Some(AUDIENCE))]);
    let projected = Some(ProjectedVolumeSource { sources, ..Default::default() });
    append(
        &mut pod.volumes,
        [scratch_volume(KIT), Volume { name: TOKEN.into(), projected, ..Default::default() }],
    );
    pod.restart_policy = Some("Never".into());
}
