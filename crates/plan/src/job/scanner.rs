//! The scanner's Job: the ScanType's template, the Scan's additions and the sidecar.

use scanmill_protocol::pod::CREDENTIALS_FOLDER;
use std::num::ParseIntError;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{
    ConfigMapProjection, Container, DownwardAPIProjection, DownwardAPIVolumeFile, EnvVar, EnvVarSource,
    ObjectFieldSelector, PodSpec, ResourceRequirements, VolumeProjection,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use scanmill_api::{RESULTS_FOLDER, Scan, ScanTypeSpec, labels};

use super::sidecar;
use super::{JobSettings, append, mount, read_only_mount, scratch_volume};

pub const RESULTS_VOLUME: &str = "scan-results";
const NUDGE_FILE: &str = "scanner-succeeded";

pub fn pod_template(scan_type: &ScanTypeSpec) -> Option<&PodSpec> {
    scan_type.job_template.spec.as_ref()?.template.spec.as_ref()
}

/// Says what keeps a ScanType from ever giving a result.
pub fn check_scan_type(scan_type: &ScanTypeSpec) -> Result<(), String> {
    let results = &scan_type.extract_results;
    let inside = results.location.strip_prefix(RESULTS_FOLDER);
    let pod_metadata = scan_type.job_template.spec.as_ref().and_then(|job| job.template.metadata.as_ref());
    if pod_template(scan_type).is_none_or(|pod| pod.containers.is_empty()) {
        Err("its jobTemplate has no container".into())
    } else if matches!(pod_metadata.and_then(fallback_user), Some(Err(_))) {
        Err(format!("its annotation {} is not a number", labels::FALLBACK_USER))
    } else if results.result_type.is_empty() {
        Err("it has no extractResults.type".into())
    } else if inside.is_none_or(|path| path.split('/').any(|part| matches!(part, "" | "." | ".."))) {
        Err(format!("extractResults.location {:?} is not a file under {RESULTS_FOLDER}", results.location))
    } else {
        Ok(())
    }
}

/// How often a failed attempt is repeated. The default is Kubernetes'.
pub fn backoff_limit(scan_type: &ScanTypeSpec) -> i32 {
    scan_type.job_template.spec.as_ref().and_then(|job| job.backoff_limit).unwrap_or(6)
}

pub(super) fn job(
    scan: &Scan,
    scan_type: &ScanTypeSpec,
    url: Option<&String>,
    settings: &JobSettings,
) -> Job {
    job_with(scan, scan_type, settings, |pod| {
        let url = url.filter(|_| settings.grants_url.is_none());
        let uploader = uploader(&pod.containers[0].name, &scan_type.extract_results.location, url);
        sidecar::add(pod, uploader, uploaders_files(), settings);
    })
}

/// `equip` adds what takes the report to storage, to a pod that has its scanner.
pub(super) fn job_with(
    scan: &Scan,
    scan_type: &ScanTypeSpec,
    settings: &JobSettings,
    equip: impl FnOnce(&mut PodSpec),
) -> Job {
    let template = scan_type.job_template.clone();
    let ObjectMeta { labels: job_labels, annotations, .. } = template.metadata.unwrap_or_default();
    let mut spec = template.spec.unwrap_or_default();
    let user =
        spec.template.metadata.as_ref().and_then(fallback_user).filter(|_| !settings.cluster_assigns_users);
    let pod = spec.template.spec.get_or_insert_default();
    if let Some(Ok(user)) = user {
        let security = pod.security_context.get_or_insert_default();
        security.run_as_user.get_or_insert(user);
        security.run_as_group.get_or_insert(user);
    }
    append(&mut pod.volumes, [scratch_volume(RESULTS_VOLUME)]);
    append(&mut pod.init_containers, scan.spec.init_containers.iter().flatten().cloned());
    if let Some(scanner) = pod.containers.first_mut() {
        configure_scanner(scanner, scan);
        equip(pod);
    }
    append(&mut pod.volumes, scan.spec.volumes.iter().flatten().cloned());
    append(&mut pod.image_pull_secrets, settings.pull_secrets.iter().cloned());
    pod.restart_policy.get_or_insert_with(|| "Never".into());
    // The kubelet signals the sidecar when the scanner ends, and kills it when this period is over.
    pod.termination_grace_period_seconds =
        pod.termination_grace_period_seconds.max(Some(settings.upload_window.as_secs()));

    let metadata = ObjectMeta { labels: job_labels, annotations, ..Default::default() };
    Job { metadata, spec: Some(spec), status: None }
}

fn fallback_user(pod: &ObjectMeta) -> Option<Result<i64, ParseIntError>> {
    Some(pod.annotations.as_ref()?.get(labels::FALLBACK_USER)?.parse())
}

fn configure_scanner(scanner: &mut Container, scan: &Scan) {
    // They would come after the parameters. secureCodeBox drops them, and its ScanTypes count on that.
    scanner.args = None;
    append(&mut scanner.command, scan.spec.parameters.iter().cloned());
    append(&mut scanner.env, scan.spec.env.iter().flatten().cloned());
    append(&mut scanner.volume_mounts, [mount(RESULTS_VOLUME, RESULTS_FOLDER)]);
    append(&mut scanner.volume_mounts, scan.spec.volume_mounts.iter().flatten().cloned());
    // Go clients write `resources: {}` into every Scan that they touch, so empty means unset here.
    let resources = scan.spec.resources.as_deref();
    if let Some(resources) = resources.filter(|resources| **resources != ResourceRequirements::default()) {
        scanner.resources = Some(resources.clone());
    }
}

fn uploader(scanner: &str, result_path: &str, url: Option<&String>) -> Container {
    let nudge = format!("{CREDENTIALS_FOLDER}/{NUDGE_FILE}");
    let mut arguments = vec!["--container", scanner, "--file", result_path];
    arguments.extend(url.into_iter().flat_map(|url| ["--url", url]).chain(["--nudge-file", &nudge]));
    Container {
        args: Some(arguments.into_iter().map(String::from).collect()),
        env: Some(vec![from_pod("NAMESPACE", "metadata.namespace"), from_pod("POD_NAME", "metadata.name")]),
        volume_mounts: Some(vec![read_only_mount(RESULTS_VOLUME, RESULTS_FOLDER)]),
        ..Default::default()
    }
}

/// The sidecar's own API credentials, so that it works where the scanner is given none, and the nudge.
fn uploaders_files() -> Vec<VolumeProjection> {
    let root_ca = ConfigMapProjection { name: "kube-root-ca.crt".into(), ..Default::default() };
    let nudge = DownwardAPIVolumeFile {
        path: NUDGE_FILE.into(),
        field_ref: Some(field(&format!("metadata.annotations['{}']", labels::SCANNER_SUCCEEDED))),
        ..Default::default()
    };
    vec![
        sidecar::token("token", None),
        VolumeProjection { config_map: Some(root_ca), ..Default::default() },
        VolumeProjection {
            downward_api: Some(DownwardAPIProjection { items: Some(vec![nudge]) }),
            ..Default::default()
        },
    ]
}

fn from_pod(name: &str, path: &str) -> EnvVar {
    let source = EnvVarSource { field_ref: Some(field(path)), ..Default::default() };
    EnvVar { name: name.into(), value: None, value_from: Some(source) }
}

fn field(path: &str) -> ObjectFieldSelector {
    ObjectFieldSelector { field_path: path.into(), api_version: None }
}
