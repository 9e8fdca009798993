//! Makes a pod trust a private CA.

use k8s_openapi::api::core::v1::{
    ConfigMapKeySelector, ConfigMapVolumeSource, Container, EnvVar, EnvVarSource, PodSpec, Volume,
    VolumeMount,
};
use scanmill_protocol::pod::TRUSTED_CA;

use super::{
    CustomCa, JobSettings, LURKER, append, mount, own_container, read_only_mount, scratch_volume, variable,
};

const BUNDLE_VOLUME: &str = "scanmill-trust";
const BUNDLE_FOLDER: &str = "/var/run/scanmill-trust";
/// Each names a file of certificates: for OpenSSL, Go and rustls, for curl, git, Python's requests, and Node.js.
const BUNDLE_VARIABLES: [&str; 5] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

pub(super) fn add(pod: &mut PodSpec, settings: &JobSettings) {
    if let Some(ca) = &settings.custom_ca {
        mount_config_map(pod, ca);
    }
    if let Some(pem) = &settings.trusted_ca {
        add_bundle(pod, pem, settings);
    }
}

/// Most programs read one file and no other, so a first container writes the public CAs and ours into one.
fn add_bundle(pod: &mut PodSpec, pem: &str, settings: &JobSettings) {
    let file = format!("{BUNDLE_FOLDER}/ca-certificates.crt");
    for container in pod.init_containers.iter_mut().flatten().chain(&mut pod.containers) {
        append(&mut container.volume_mounts, [read_only_mount(BUNDLE_VOLUME, BUNDLE_FOLDER)]);
        let is_unset = |name: &&str| container.env.iter().flatten().all(|own| own.name != *name);
        let unset: Vec<_> = BUNDLE_VARIABLES.into_iter().filter(is_unset).collect();
        append(&mut container.env, unset.into_iter().map(|name| variable(name, &file)));
    }
    let writer = Container {
        args: Some(vec!["--bundle".into(), file]),
        env: Some(match &settings.custom_ca {
            Some(ca) => {
                vec![from_config_map("CUSTOM_CA", ca), variable(TRUSTED_CA, &format!("{pem}\n$(CUSTOM_CA)"))]
            }
            None => vec![variable(TRUSTED_CA, pem)],
        }),
        volume_mounts: Some(vec![mount(BUNDLE_VOLUME, BUNDLE_FOLDER)]),
        resources: Some(settings.lurker_resources.clone()),
        ..own_container(BUNDLE_VOLUME, &settings.lurker_image, settings)
    };
    pod.init_containers.get_or_insert_default().insert(0, writer);
    append(&mut pod.volumes, [scratch_volume(BUNDLE_VOLUME)]);
}

fn from_config_map(name: &str, ca: &CustomCa) -> EnvVar {
    let key = ConfigMapKeySelector { name: ca.config_map.clone(), key: ca.file.clone(), optional: None };
    let source = EnvVarSource { config_map_key_ref: Some(key), ..Default::default() };
    EnvVar { name: name.into(), value: None, value_from: Some(source) }
}

/// As secureCodeBox does it: one more file in the system's folder, for the main container and the sidecar.
fn mount_config_map(pod: &mut PodSpec, ca: &CustomCa) {
    const VOLUME: &str = "ca-certificate";
    let source = ConfigMapVolumeSource { name: ca.config_map.clone(), ..Default::default() };
    append(
        &mut pod.volumes,
        [Volume { name: VOLUME.into(), config_map: Some(source), ..Default::default() }],
    );
    let sidecar = pod.init_containers.iter_mut().flatten().filter(|container| container.name == LURKER);
    for container in pod.containers.iter_mut().take(1).chain(sidecar) {
        let file = VolumeMount { sub_path: Some(ca.file.clone()), ..read_only_mount(VOLUME, &ca.path()) };
        append(&mut container.volume_mounts, [file]);
    }
}
