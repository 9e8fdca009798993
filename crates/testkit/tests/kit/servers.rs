use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use scanmill_testkit::{
    ControlPlane, ControlPlaneOptions, Minio, Process, eventually, eventually_within, get,
};

const READER: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: reader}, {kind: User, name: ada}]
";

#[tokio::test]
async fn accounts_and_users_have_only_the_rights_they_are_given() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace().await?;
    plane.apply_in(&namespace, &format!("---{READER}")).await?;

    for reader in [plane.as_service_account(&namespace, "reader").await?, plane.as_user("ada", &[]).await?] {
        let notes = Api::<ConfigMap>::namespaced(reader.client().await?, &namespace);
        eventually("the role takes effect", async || Ok(notes.get("note").await?)).await?;
        let refusal = reader.kubectl(&["delete", "configmap/note", "-n", &namespace]).await.unwrap_err();
        assert!(refusal.to_string().contains("Forbidden"), "{refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn the_job_controller_is_still_at_work_after_the_api_server_restarts() -> Result<()> {
    let options = ControlPlaneOptions { controller_manager: true, ..ControlPlaneOptions::default() };
    let plane = ControlPlane::start(options).await?;
    let namespace = plane.namespace().await?;

    plane.restart_api_server().await?;

    plane.kubectl(&["create", "job", "one", "--image=localhost/none", "-n", &namespace]).await?;
    let pods = Api::<k8s_openapi::api::core::v1::Pod>::namespaced(plane.client().await?, &namespace);
    eventually("the Job has a pod", async || {
        anyhow::ensure!(
            pods.list(&kube::api::ListParams::default()).await?.items.len() == 1,
            "there is none"
        );
        Ok(())
    })
    .await
}

#[tokio::test]
async fn minio_comes_back_on_its_port_after_an_outage() -> Result<()> {
    let minio = Minio::start().await?;
    let health = format!("{}/minio/health/live", minio.url());
    minio.stop()?;
    assert!(get(&health).await.is_err());
    minio.restart().await?;
    get(&health).await.map(drop)
}

#[tokio::test]
async fn a_server_that_dies_while_starting_is_reported_with_its_log() -> Result<()> {
    let mut command = Command::new("sh");
    command.args(["-c", "echo out of luck >&2; exit 3"]);
    let server = Process::spawn("doomed", command)?;
    let error = server.wait_until::<()>("is ready", async || bail!("not yet")).await.unwrap_err().to_string();
    assert!(error.contains("exit status: 3") && error.contains("out of luck"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_wait_in_vain_names_the_condition_and_the_last_complaint() {
    let wait = eventually_within::<()>(Duration::from_millis(20), "pigs fly", async || bail!("they walk"));
    assert_eq!(wait.await.unwrap_err().to_string(), "waited 20ms in vain until pigs fly: they walk");
}
