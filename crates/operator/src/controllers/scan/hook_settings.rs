//! Resolves the settings of a hook that runs in process, as the kubelet would for its pod.
//!
//! Only a cluster-scoped hook gets here with references, and they are read from the operator's own
//! namespace: the operator never reads a tenant's Secrets.

use std::collections::BTreeMap;
use std::path::Path;

use k8s_openapi::api::core::v1::{ConfigMap, EnvVarSource, KeyToPath, Secret, Volume};
use kube::{Api, Client};
use scanmill_api::{PodSettings, StringMap};
use scanmill_plan::catalog::{HookEntry, literal_env};
use scanmill_rules::variables;
use scanmill_steps::Settings;

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source<'a> {
    Secret(&'a str),
    ConfigMap(&'a str),
}

struct Resolver<'a> {
    client: &'a Client,
    namespace: &'a str,
    fetched: BTreeMap<Source<'a>, Option<StringMap>>,
}

/// The inner error says which reference leads nowhere.
pub async fn resolve(client: &Client, namespace: &str, hook: &HookEntry) -> Result<Result<Settings, String>> {
    let pod = match &hook.spec {
        Ok(spec) => &spec.pod,
        Err(cause) => return Ok(Err(cause.clone())),
    };
    let mut settings = Settings::from_iter(literal_env(pod));
    let mut resolver = Resolver { client, namespace, fetched: BTreeMap::new() };
    if hook.trusted
        && let Err(missing) = resolver.fill(pod, &mut settings).await?
    {
        return Ok(Err(missing));
    }
    Ok(Ok(settings))
}

impl<'a> Resolver<'a> {
    async fn fill(&mut self, pod: &'a PodSettings, settings: &mut Settings) -> Result<Result<(), String>> {
        let namespace = self.namespace;
        let mut fetched = StringMap::new();
        for variable in pod.env.iter().flatten() {
            let Some(from) = &variable.value_from else { continue };
            let Some((source, key, optional)) = key_reference(from) else {
                return Ok(Err(format!("{} can come only from a Secret or a ConfigMap", variable.name)));
            };
            match self.fetch(source).await?.and_then(|data| data.get(key)) {
                Some(value) => drop(fetched.insert(variable.name.clone(), value.clone())),
                None if optional == Some(true) => {}
                None => return Ok(Err(format!("namespace {namespace} has no {source} with the key {key}"))),
            }
        }
        settings.env = variables::resolve(pod.env.iter().flatten(), &fetched);
        for mount in pod.volume_mounts.iter().flatten() {
            let volume = pod.volumes.iter().flatten().find(|volume| volume.name == mount.name);
            let Some((source, items, optional)) = volume.and_then(volume_reference) else { continue };
            let data = self.fetch(source).await?;
            if data.is_none() && optional != Some(true) {
                return Ok(Err(format!("namespace {namespace} has no {source}")));
            }
            for (key, content) in data.into_iter().flatten() {
                let file = items
                    .map_or(Some(key), |items| items.iter().find(|it| it.key == *key).map(|it| &it.path));
                let folder = Path::new(&mount.mount_path);
                let path = match mount.sub_path.as_ref().filter(|path| !path.is_empty()) {
                    None => file.map(|file| folder.join(file)),
                    only => (file == only).then(|| folder.to_owned()),
                };
                settings.files.extend(path.map(|path| (path, content.clone())));
            }
        }
        Ok(Ok(()))
    }

    async fn fetch(&mut self, source: Source<'a>) -> Result<Option<&StringMap>> {
        if !self.fetched.contains_key(&source) {
            let (client, namespace) = (self.client.clone(), self.namespace);
            let data = match source {
                Source::ConfigMap(name) => {
                    let found = Api::<ConfigMap>::namespaced(client, namespace).get_opt(name).await?;
                    found.map(|found| found.data.unwrap_or_default())
                }
                Source::Secret(name) => {
                    Api::<Secret>::namespaced(client, namespace).get_opt(name).await?.map(|found| {
                        let data = found.data.into_iter().flatten();
                        data.map(|(key, bytes)| (key, String::from_utf8_lossy(&bytes.0).into_owned()))
                            .collect()
                    })
                }
            };
            self.fetched.insert(source, data);
        }
        Ok(self.fetched.get(&source).and_then(Option::as_ref))
    }
}

fn key_reference(from: &EnvVarSource) -> Option<(Source<'_>, &str, Option<bool>)> {
    let secret =
        from.secret_key_ref.as_ref().map(|it| (Source::Secret(&it.name), it.key.as_str(), it.optional));
    secret.or(from
        .config_map_key_ref
        .as_ref()
        .map(|it| (Source::ConfigMap(&it.name), it.key.as_str(), it.optional)))
}

type VolumeReference<'a> = (Source<'a>, Option<&'a [KeyToPath]>, Option<bool>);

fn volume_reference(volume: &Volume) -> Option<VolumeReference<'_>> {
    if let Some(secret) = &volume.secret {
        return Some((
            Source::Secret(secret.secret_name.as_ref()?),
            secret.items.as_deref(),
            secret.optional,
        ));
    }
    volume.config_map.as_ref().map(|it| (Source::ConfigMap(&it.name), it.items.as_deref(), it.optional))
}

impl std::fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "Secret {name}"),
            Self::ConfigMap(name) => write!(f, "ConfigMap {name}"),
        }
    }
}
