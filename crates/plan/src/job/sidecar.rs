//! The sidecar: a scanner's uploader, and the relay between a parser or hook and its files.

use k8s_openapi::api::core::v1::{
    Container, EnvVar, ExecAction, Lifecycle, LifecycleHandler, PodSpec, ProjectedVolumeSource,
    ServiceAccountTokenProjection, Volume, VolumeProjection,
};
use scanmill_protocol::pod::{AUTHORITY_CERT, CREDENTIALS_FOLDER, GRANTS_TOKEN, GRANTS_URL};

use super::{Access, JobSettings, append, own_container, read_only_mount, variable};

/// The name of the sidecar container.
pub const LURKER: &str = "lurker";
/// Of the token that a pod shows the operator. The API server takes no such token, and the operator no other.
pub const AUDIENCE: &str = "scanmill.dev/grants";
const RELAY_ADDRESS: &str = "127.0.0.1:29876";

/// Adds the sidecar with `own` as its particular arguments, variables and mounts, and `files` in its folder of
/// credentials. No other container gets that folder.
pub(super) fn add(
    pod: &mut PodSpec,
    own: Container,
    mut files: Vec<VolumeProjection>,
    settings: &JobSettings,
) {
    // The main container starts only when this returns. A signal that came before the handler would be lost.
    let ready = ExecAction { command: Some(vec!["/lurker".into(), "--ready".into()]) };
    let post_start = LifecycleHandler { exec: Some(ready), ..Default::default() };
    let mut sidecar = Container {
        args: own.args,
        env: own.env,
        volume_mounts: own.volume_mounts,
        restart_policy: Some("Always".into()),
        lifecycle: Some(Lifecycle { post_start: Some(post_start), ..Default::default() }),
        resources: Some(settings.lurker_resources.clone()),
        ..own_container(LURKER, &settings.lurker_image, settings)
    };
    if let Some(profile) = &settings.lurker_seccomp {
        sidecar.security_context.get_or_insert_default().seccomp_profile = Some(profile.clone());
    }
    if let Some(url) = &settings.grants_url {
        append(&mut sidecar.env, [variable(GRANTS_URL, url)]);
        files.push(token(GRANTS_TOKEN, Some(AUDIENCE)));
    }
    append(&mut sidecar.env, authority(settings));
    append(&mut sidecar.volume_mounts, [read_only_mount(LURKER, CREDENTIALS_FOLDER)]);

    let projected = ProjectedVolumeSource { sources: Some(files), ..Default::default() };
    append(
        &mut pod.volumes,
        [Volume { name: LURKER.into(), projected: Some(projected), ..Default::default() }],
    );
    append(&mut pod.init_containers, [sidecar]);
}

/// `env` is the main container's. It is the relay that must get through to storage now.
pub(super) fn add_relay(pod: &mut PodSpec, env: &[EnvVar], settings: &JobSettings) {
    let is_about_proxies = |name: &str| {
        ["http_proxy", "https_proxy", "no_proxy"].iter().any(|known| name.eq_ignore_ascii_case(known))
    };
    let mut relay =
        Container { args: Some(vec!["--relay".into(), RELAY_ADDRESS.into()]), ..Default::default() };
    append(&mut relay.env, env.iter().filter(|it| is_about_proxies(&it.name)).cloned());
    add(pod, relay, Vec::new(), settings);
}

/// The certificate behind the operator's and the store's TLS, if they have any.
pub(super) fn authority(settings: &JobSettings) -> Option<EnvVar> {
    settings.authority.as_ref().map(|pem| variable(AUTHORITY_CERT, pem))
}

/// The relay goes by the number. The name is for whoever reads the Job.
pub(super) fn relayed_urls(accesses: &[Access]) -> Vec<String> {
    let url = |(index, Access::Get(file) | Access::Put(file)): (usize, &Access)| {
        format!("http://{RELAY_ADDRESS}/{index}/{}", file.fixed_name().unwrap_or("report"))
    };
    accesses.iter().enumerate().map(url).collect()
}

pub(super) fn token(path: &str, audience: Option<&str>) -> VolumeProjection {
    let token = ServiceAccountTokenProjection {
        path: path.into(),
        audience: audience.map(Into::into),
        ..Default::default()
    };
    VolumeProjection { service_account_token: Some(token), ..Default::default() }
}
