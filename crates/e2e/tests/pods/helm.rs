//! The chart from install to uninstall, with the operator and the store in pods.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{self, hook_image, merged, nmap_type};
use scanmill_e2e::{AUDIENCE, NMAP_TYPE, Release, Tenant, cli, scan};
use scanmill_testkit::{Image, PodCluster, eventually};
use serde_json::json;

use crate::monitoring::Prometheus;
use crate::rig::pod_cluster;

/// The cluster has no provisioner. The kubelet makes a host path for root alone, so a pod hands it over.
pub async fn provide_volume(cluster: &PodCluster, home: &str, pods_in: &str) -> Result<()> {
    let host_path = format!("hostPath: {{path: /var/lib/{home}, type: DirectoryOrCreate}}");
    let manifests = format!(
        "apiVersion: v1
kind: PersistentVolume
metadata: {{name: {home}}}
spec:
  capacity: {{storage: 10Gi}}
  accessModes: [ReadWriteOnce]
  claimRef: {{namespace: {home}, name: scanmill-store}}
  {host_path}
---
apiVersion: v1
kind: Pod
metadata: {{name: chown}}
spec:
  restartPolicy: OnFailure
  securityContext: {{runAsUser: 0}}
  volumes: [{{name: data, {host_path}}}]
  containers:
  - {{name: chown, image: '{}', command: [chown, '65532', /data], volumeMounts: [{{name: data, mountPath: /data}}]}}",
        Image::BUSYBOX
    );
    cluster.apply_in(pods_in, &manifests).await?;
    let done = "--for=jsonpath={.status.phase}=Succeeded";
    cluster.kubectl(&["wait", "pod/chown", done, "--timeout=3m", "--namespace", pods_in]).await.map(drop)
}

fn pool(namespace: &str) -> String {
    format!(
        "apiVersion: scanmill.dev/v1
kind: ScanPool
metadata: {{name: {namespace}}}
spec: {{maxRunning: 5, namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}}}"
    )
}

/// Leaves the release without its pods.
async fn monitor(release: &Release, home: &Tenant, tenant: &Tenant) -> Result<()> {
    let operators = ListParams::default().labels("app.kubernetes.io/component=operator");
    let replicas = home.api::<Pod>().list(&operators).await?.into_iter().filter_map(|pod| pod.status?.pod_ip);
    let replicas: Vec<_> = replicas.map(|ip| format!("{ip}:8080")).collect();
    let stores = ListParams::default().labels("app.kubernetes.io/component=store");
    let store = home.api::<Pod>().list(&stores).await?.into_iter().find_map(|pod| pod.status?.pod_ip);
    let store = format!("{}:9000", store.context("the store has no address")?);
    let prometheus = Prometheus::start(&home.cluster, release, &replicas, &store).await?;
    prometheus.check().await?;

    home.cluster.kubectl(&["delete", "deployment/scanmill-store", "--cascade=foreground"]).await?;
    tenant.cluster.kubectl(&["delete", "scan/refused", "--wait=false"]).await?;
    prometheus.notices(&["ScanmillStorageFailing", "ScanmillReconcilesFailing"]).await?;
    home.cluster.kubectl(&["delete", "deployment/scanmill"]).await?;
    prometheus.notices(&["ScanmillNoLeader", "ScanmillReplicaDown"]).await
}

/// The agent and `logs` each find the leader among the replicas, over TLS.
async fn check_runners(tenant: &Tenant, target: &str) -> Result<()> {
    let on_runners = json!({"metadata": {"name": "quick"}, "spec": {"runners": {"max": 1}}});
    let spec = json!({"scanType": "quick", "parameters": ["-Pn", "-p80", "--scan-delay=2s", target]});
    // These two give the dashboard's findings something to show.
    let quick =
        objects::labelled(objects::scan("quick", spec), json!({scanmill_api::labels::SERIES: "quick"}));
    let known = json!({"type": "AcceptedRisk", "reason": "Known", "expires": "2999-01-01T00:00:00Z", "fingerprints": []});
    tenant
        .put([merged(nmap_type(), on_runners), objects::object("FindingException", "known", known), quick])
        .await?;
    cli(&tenant.cluster, "logs quick --follow", 0).await?.says(&["Starting Nmap", "80/tcp open"])?;
    tenant.reaches("quick", ScanState::Done).await?.runner.map(drop).context("it had no runner")
}

/// Kubernetes' `view` shows nothing that leads to the results.
async fn check_viewer(tenant: &Tenant) -> Result<()> {
    tenant
        .cluster
        .kubectl(&["create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer"])
        .await?;
    let viewer = tenant
        .cluster
        .as_user("viewer", &["system:authenticated"])
        .await?
        .in_namespace(&tenant.namespace)
        .await?;
    let seen = eventually("the viewer sees the Jobs", async || {
        let mut seen = viewer.kubectl(&["get", "jobs,pods,configmaps,events", "-oyaml"]).await?;
        let all = [
            "logs",
            "--selector=app.kubernetes.io/managed-by=securecodebox",
            "--all-containers",
            "--tail=-1",
        ];
        seen.push_str(&viewer.kubectl(&all).await?);
        Ok(seen)
    });
    let seen = seen.await?;
    ensure!(seen.contains("plain-hook") && !seen.to_lowercase().contains("signature="), "{seen}");
    cli(&viewer, "findings web", 1).await?.says(&["forbidden"])?;
    assert!(viewer.kubectl(&["create", "token", "lurker", "--audience", AUDIENCE]).await.is_err());
    Ok(())
}

async fn install_scan_upgrade_and_uninstall(
    cluster: &PodCluster,
    home: &Tenant,
    tenant: &Tenant,
) -> Result<()> {
    let restricted = "pod-security.kubernetes.io/enforce=restricted";
    cluster.kubectl(&["label", "namespace", &home.namespace, restricted]).await?;
    let (target, ()) = tokio::try_join!(
        cluster.web_server(&tenant.namespace),
        provide_volume(cluster, &home.namespace, &tenant.namespace)
    )?;
    // Other tests' operators work in this cluster too.
    let release = Release::new(&home.namespace)
        .with_test_images()
        .set(&format!("namespaces={{{}}},clusterResources=true", tenant.namespace))
        .set("lurker.resources.limits.cpu=1,scanPods.securityContext.runAsUser=4242")
        // The first upload URL runs out, so the sidecar must reach the operator's Service.
        .set("extraEnv[0].name=URL_EXPIRATION_SCAN,extraEnv[0].value=3s")
        .set("metrics.dashboard.enabled=true")
        .flag("--wait")
        .flag("--timeout=4m");
    release.install(cluster).await?;

    // A hook image, as the stock ones are: it takes plain URLs, and knows no authority of ours.
    let script = r#"wget -qO- "$2" | grep -q '"port":80'"#;
    cluster.load(
        &Image::busybox("localhost/plain-hook:test")?.script("/hook", script)?.entrypoint(&["/hook"]),
    )?;
    tenant.put([hook_image("plain", "ReadOnly", json!({"image": "localhost/plain-hook:test"}))]).await?;
    let nmap = scan("web", "").replace("127.0.0.1", &format!("-Pn, '-p80,81', --scan-delay=3s, {target}"));
    let refused = scan("refused", "").replace("127.0.0.1", "--no-such-flag");
    tenant.apply(&[&pool(&tenant.namespace), NMAP_TYPE, &nmap, &refused]).await?;
    let link =
        tenant.reaches("web", ScanState::Done).await?.finding_download_link.context("it has no link")?;
    tenant.reaches("refused", ScanState::Errored).await?;
    let sidecar = tenant.job("web", "scanner").await?.lurker().context("it has no sidecar")?;
    assert_eq!(sidecar.security_context.and_then(|it| it.run_as_user), Some(4242));
    assert_eq!(sidecar.resources.and_then(|it| it.limits).context("it has no limits")?["cpu"].0, "1");

    check_runners(tenant, &target).await?;
    check_viewer(tenant).await?;
    tenant.findings_are_read_through_a_dead_link("web").await?;

    // Any user gets through to the store, which serves only what is signed.
    let user = cluster.as_user("someone", &["system:authenticated"]).await?;
    let (_, file) = link.split_once(":9443").context("the link is not to the store")?;
    let signed =
        format!("/api/v1/namespaces/{}/services/https:scanmill-store:9443/proxy{file}", home.namespace);
    let findings = user.kubectl(&["get", "--raw", &signed]).await?;
    ensure!(findings.contains("Open Port"), "{findings}");
    let (unsigned, _) = signed.split_once('?').context("the link has no signature")?;
    assert!(user.kubectl(&["get", "--raw", unsigned]).await.is_err());

    // Pods' addresses are out of reach in a cluster that the developer named.
    if cluster.control_plane().is_some() {
        monitor(&release, home, tenant).await?;
    }

    // This replaces every pod. The old link works only if both the key and the volume are the same.
    release.clone().set("logFormat=json,replicas=1").install(cluster).await?;
    let download = async || user.kubectl(&["get", "--raw", &signed]).await;
    assert_eq!(eventually("the old link works", download).await?, findings);

    release.uninstall(cluster).await.map(drop)
}

#[tokio::test]
async fn a_release_runs_a_scan_is_monitored_and_keeps_its_results_through_an_upgrade() -> Result<()> {
    let Some(cluster) = pod_cluster().await? else { return Ok(()) };
    let home = Tenant::new(cluster, cluster.namespace().await?).await?;
    let tenant = Tenant::new(cluster, cluster.namespace().await?).await?;
    let outcome = Box::pin(install_scan_upgrade_and_uninstall(cluster, &home, &tenant)).await;
    if outcome.is_err() {
        eprintln!("{}{}", cluster.describe(&home.namespace).await, cluster.describe(&tenant.namespace).await);
    }
    outcome
}
