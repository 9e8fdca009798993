//! Hands a pod's pull secrets to the scanner of its image. Only the kubelet reads them.
//!
//! Scanners take one Docker configuration, and a pod may have several Secrets in two formats. So an init
//! container merges them into a file in memory.

use k8s_openapi::api::core::v1::{Container, EmptyDirVolumeSource, SecretVolumeSource, Volume};
use scanmill_api::ScanSpec;
use serde_json::{Map, Value, json};

use crate::job::{self, JobSettings};

const MERGED: &str = "pull-secrets";

pub(super) fn mount(scan: &mut ScanSpec, secrets: &[&str], settings: &JobSettings) {
    let mount = |name: &str| job::mount(name, &format!("/scanmill-{name}"));
    let volumes = scan.volumes.get_or_insert_default();
    let memory = EmptyDirVolumeSource { medium: Some("Memory".into()), ..Default::default() };
    volumes.push(Volume { name: MERGED.into(), empty_dir: Some(memory), ..Volume::default() });
    let mut mounts = vec![mount(MERGED)];
    for (index, &secret) in secrets.iter().enumerate() {
        let name = format!("pull-secret-{index}");
        mounts.push(mount(&name));
        // The kubelet, too, pulls without one that is missing.
        let secret = SecretVolumeSource {
            secret_name: Some(secret.into()),
            optional: Some(true),
            ..Default::default()
        };
        volumes.push(Volume { name, secret: Some(secret), ..Volume::default() });
    }
    let folders = mounts.iter().map(|mount| mount.mount_path.clone());
    scan.init_containers.get_or_insert_default().push(Container {
        command: Some(["/scanmill", "pull-secrets"].map(String::from).into_iter().chain(folders).collect()),
        resources: Some(settings.lurker_resources.clone()),
        volume_mounts: Some(mounts),
        ..job::own_container(MERGED, &settings.scanmill_image, settings)
    });
    let merged = mount(MERGED);
    scan.env.get_or_insert_default().push(job::variable("DOCKER_CONFIG", &merged.mount_path));
    scan.volume_mounts.get_or_insert_default().push(merged);
}

/// One `config.json` from files in that format or in that of `.dockercfg`. The first to name a registry wins.
pub fn merge_pull_secrets(files: impl IntoIterator<Item = Map<String, Value>>) -> Value {
    let mut merged = Map::new();
    for mut file in files {
        let registries = if let Some(Value::Object(auths)) = file.remove("auths") { auths } else { file };
        for (registry, login) in registries.into_iter().filter(|(_, login)| login.is_object()) {
            merged.entry(registry).or_insert(login);
        }
    }
    json!({"auths": merged})
}
