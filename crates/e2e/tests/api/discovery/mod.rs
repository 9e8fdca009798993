//! Discovery policies, with an operator that has only the rights that the chart gives it.

mod cluster_wide;
mod redeploy;
mod scale;
mod scoped;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{Patch, PatchParams, PostParams};
use scanmill_api::ScheduledScan;
use scanmill_e2e::{NMAP_TYPE, Release, Tenant, control_plane};
use scanmill_testkit::{Cluster, eventually};
use serde_json::{Value, json};

/// `targets` and `more` hold fields of `spec.targets` and of `spec`, in YAML's flow style.
pub fn policy(kind: &str, name: &str, targets: &str, parameter: &str, more: &str) -> String {
    let rule =
        format!("name: nmap, schedule: '@yearly', scanSpec: {{scanType: nmap, parameters: ['{parameter}']}}");
    let spec = format!("targets: {{{targets}}}, generate: [{{{rule}}}], {more}");
    format!("apiVersion: scanmill.dev/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

pub fn service(name: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec: {{clusterIP: None, ports: [{{port: 80}}]}}"
    )
}

/// A namespace, and the identity of an operator that has only Roles. So it has no webhook.
async fn scoped_install(values: &str) -> Result<(Tenant, Cluster)> {
    let (tenant, plane) = (Tenant::fresh().await?, control_plane().await?);
    let release = Release::new(&tenant.namespace).set(&format!("namespaces={{.}},{values}"));
    tenant.apply(&[NMAP_TYPE]).await?;
    Ok((tenant, release.identity(plane).await?))
}

async fn grant(tenant: &Tenant, user: &str, verbs: &str, resources: &str) -> Result<()> {
    let name = scanmill_testkit::random_name("grant");
    tenant.cluster.kubectl(&["create", "role", &name, "--verb", verbs, "--resource", resources]).await?;
    tenant.cluster.kubectl(&["create", "rolebinding", &name, "--role", &name, "--user", user]).await.map(drop)
}

pub async fn grant_stand_in(tenant: &Tenant) -> Result<()> {
    let user = format!("scanmill:discovery:{}", tenant.namespace);
    grant(tenant, &user, "list,create,patch", "pods,services,scheduledscans").await
}

/// Waits until kubectl prints `expected` for a JSONPath of `what`.
async fn shows(cluster: &Cluster, what: &str, path: &str, expected: &str) -> Result<()> {
    eventually(&format!("{path} of {what} is {expected:?}"), async || {
        let printed = cluster.kubectl(&["get", what, &format!("--output=jsonpath={path}")]).await?;
        ensure!(printed == expected, "it is {printed:?}");
        Ok(())
    })
    .await
}

/// Waits until the ScheduledScans have exactly these first parameters.
async fn schedules_for(tenant: &Tenant, expected: &[&str]) -> Result<Vec<ScheduledScan>> {
    eventually(&format!("there are schedules for {expected:?}"), async || {
        let mut schedules = tenant.list::<ScheduledScan>().await?;
        schedules.sort_by_key(|it| it.spec.scan_spec.parameters.clone());
        let found: Vec<_> = schedules.iter().map(|it| &it.spec.scan_spec.parameters[0]).collect();
        ensure!(found == expected, "they are for {found:?}");
        Ok(schedules)
    })
    .await
}

fn image(number: usize) -> String {
    format!("registry.example/team/app@sha256:{number:064x}")
}

/// Makes a pod, and reports as a kubelet would that it runs this image.
async fn run_pod(pods: &Api<Pod>, metadata: Value, image: &str, pull_secrets: Value) -> Result<()> {
    let env: Vec<_> = (0..20).map(|n| json!({"name": format!("SETTING_{n}"), "value": "a value"})).collect();
    let container = json!({"name": "app", "image": "registry.example/team/app:1", "env": env});
    let status = json!({"phase": "Running", "containerStatuses": [
        {"name": "app", "image": container["image"], "imageID": image, "ready": true, "restartCount": 0},
    ]});
    let pod =
        json!({"metadata": metadata, "spec": {"containers": [container], "imagePullSecrets": pull_secrets}});
    let name = pods.create(&PostParams::default(), &serde_json::from_value(pod)?).await?.metadata.name;
    let patch = Patch::Merge(json!({"status": status}));
    pods.patch_status(&name.unwrap_or_default(), &PatchParams::default(), &patch).await?;
    Ok(())
}
