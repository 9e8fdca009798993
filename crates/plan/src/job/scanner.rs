//! The scanner's Job: the ScanType's template, the Scan's additions and the sidecar.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{
    ConfigMapProjection, Container, DownwardAPIProjection, DownwardAPIVolumeFile, EnvVar, EnvVarSource,
    ExecAction, Lifecycle, LifecycleHandler, ObjectFieldSelector, PodSpec, ProjectedVolumeSource,
    ResourceRequirements, ServiceAccountTokenProjection, Volume, VolumeProjection,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use scanmill_api::{RESULTS_FOLDER, Scan, ScanTypeSpec, labels};

use super::{Grants, JobSettings, append, mount, own_container, read_only_mount, scratch_volume, variable};
use crate::names;

/// The name of the sidecar container.
pub const LURKER: &str = "lurker";
const RESULTS_VOLUME: &str = "scan-results";
const CREDENTIALS_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const NUDGE_FILE: &str = "scanner-succeeded";

pub(super) fn pod_template(scan_type: &ScanTypeSpec) -> Option<&PodSpec> {
    scan_type.job_template.spec.as_ref()?.template.spec.as_ref()
}

/// Says what keeps a ScanType from ever giving a result.
pub fn check_scan_type(scan_type: &ScanTypeSpec) -> Result<(), String> {
    let results = &scan_type.extract_results;
    let inside = results.location.strip_prefix(RESULTS_FOLDER);
    if pod_template(scan_type).is_none_or(|pod| pod.containers.is_empty()) {
        Err("its jobTemplate has no container".into())
    } else if results.result_type.is_empty() {
        Err("it has no extractResults.type".into())
    } else if inside.is_none_or(|path| path.split('/').any(|part| matches!(part, "" | "." | ".."))) {
        Err(format!("extractResults.location {:?} is not a file under {RESULTS_FOLDER}", results.location))
    } else {
        Ok(())
    }
}

pub(super) fn job(scan: &Scan, scan_type: &ScanTypeSpec, grants: &Grants, settings: &JobSettings) -> Job {
    let template = scan_type.job_template.clone();
    let ObjectMeta { labels: job_labels, mut annotations, .. } = template.metadata.unwrap_or_default();
    if settings.renewal_url.is_some() {
        let digest = names::digest(&[&grants.renewal_token]);
        annotations.get_or_insert_default().insert(labels::RENEWAL_DIGEST.into(), digest);
    }

    let mut spec = template.spec.unwrap_or_default();
    let pod = spec.template.spec.get_or_insert_default();
    if let Some(scanner) = pod.containers.first_mut() {
        configure_scanner(scanner, scan);
        let sidecar = lurker(scan, &scanner.name, &scan_type.extract_results.location, grants, settings);
        append(
            &mut pod.init_containers,
            scan.spec.init_containers.iter().flatten().cloned().chain([sidecar]),
        );
    }
    append(&mut pod.volumes, [scratch_volume(RESULTS_VOLUME), lurker_volume()]);
    append(&mut pod.volumes, scan.spec.volumes.iter().flatten().cloned());
    append(&mut pod.image_pull_secrets, settings.pull_secrets.iter().cloned());
    pod.restart_policy.get_or_insert_with(|| "Never".into());
    // The kubelet signals the sidecar when the scanner ends, and kills it when this period is over.
    pod.termination_grace_period_seconds =
        pod.termination_grace_period_seconds.max(Some(settings.upload_window.as_secs()));

    let metadata = ObjectMeta { labels: job_labels, annotations, ..Default::default() };
    Job { metadata, spec: Some(spec), status: None }
}

fn configure_scanner(scanner: &mut Container, scan: &Scan) {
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

fn lurker(
    scan: &Scan,
    scanner: &str,
    result_path: &str,
    grants: &Grants,
    settings: &JobSettings,
) -> Container {
    let url = grants.urls.first().map_or("", String::as_str);
    let nudge = format!("{CREDENTIALS_FOLDER}/{NUDGE_FILE}");
    let arguments = ["--container", scanner, "--file", result_path, "--url", url, "--nudge-file", &nudge];
    let mut env = vec![from_pod("NAMESPACE", "metadata.namespace"), from_pod("POD_NAME", "metadata.name")];
    if let Some(base) = settings.renewal_url.as_deref().map(|url| url.trim_end_matches('/')) {
        env.push(variable(
            "SCANMILL_RENEW_URL",
            &format!("{base}/renew/{}/{}", scan.namespace_name(), scan.name()),
        ));
        env.push(variable("SCANMILL_RENEW_TOKEN", &grants.renewal_token));
    }
    // The scanner starts only when this returns. A signal that came before the handler would be lost.
    let ready = ExecAction { command: Some(vec!["/lurker".into(), "--ready".into()]) };
    let post_start = LifecycleHandler { exec: Some(ready), ..Default::default() };

    let mut lurker = Container {
        args: Some(arguments.map(String::from).into()),
        env: Some(env),
        restart_policy: Some("Always".into()),
        lifecycle: Some(Lifecycle { post_start: Some(post_start), ..Default::default() }),
        resources: Some(settings.lurker_resources.clone()),
        volume_mounts: Some(vec![
            read_only_mount(RESULTS_VOLUME, RESULTS_FOLDER),
            read_only_mount(LURKER, CREDENTIALS_FOLDER),
        ]),
        ..own_container(LURKER, &settings.lurker_image, settings)
    };
    if let Some(profile) = &settings.lurker_seccomp {
        lurker.security_context.get_or_insert_default().seccomp_profile = Some(profile.clone());
    }
    lurker
}

/// The sidecar's own API credentials, so that it works where the scanner is given none.
fn lurker_volume() -> Volume {
    let token = ServiceAccountTokenProjection { path: "token".into(), ..Default::default() };
    let root_ca = ConfigMapProjection { name: "kube-root-ca.crt".into(), ..Default::default() };
    let nudge = DownwardAPIVolumeFile {
        path: NUDGE_FILE.into(),
        field_ref: Some(field(&format!("metadata.annotations['{}']", labels::SCANNER_SUCCEEDED))),
        ..Default::default()
    };
    let sources = vec![
        VolumeProjection { service_account_token: Some(token), ..Default::default() },
        VolumeProjection { config_map: Some(root_ca), ..Default::default() },
        VolumeProjection {
            downward_api: Some(DownwardAPIProjection { items: Some(vec![nudge]) }),
            ..Default::default()
        },
    ];
    let projected = ProjectedVolumeSource { sources: Some(sources), ..Default::default() };
    Volume { name: LURKER.into(), projected: Some(projected), ..Default::default() }
}

fn from_pod(name: &str, path: &str) -> EnvVar {
    let source = EnvVarSource { field_ref: Some(field(path)), ..Default::default() };
    EnvVar { name: name.into(), value: None, value_from: Some(source) }
}

fn field(path: &str) -> ObjectFieldSelector {
    ObjectFieldSelector { field_path: path.into(), api_version: None }
}
