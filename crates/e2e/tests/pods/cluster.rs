//! The cluster itself can do what the scan tests rely on.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use scanmill_testkit::{Image, Minio, PodCluster, eventually};

/// Runs a pod with the one `container` until it succeeds, and returns its log.
async fn run_pod(cluster: &PodCluster, namespace: &str, container: &str) -> Result<String> {
    let pod = format!(
        "apiVersion: v1
kind: Pod
metadata: {{name: once}}
spec:
  restartPolicy: OnFailure
  securityContext: {{runAsNonRoot: true}}
  containers: [{{name: main, {container}}}]"
    );
    cluster.apply_in(namespace, &pod).await?;
    let pods = Api::<Pod>::namespaced(cluster.client().await?, namespace);
    let succeeded = eventually("the pod succeeds", async || {
        let phase = pods.get("once").await?.status.and_then(|status| status.phase);
        ensure!(phase.as_deref() == Some("Succeeded"), "its phase is {phase:?}");
        Ok(())
    });
    if let Err(error) = succeeded.await {
        return Err(error).context(cluster.describe(namespace).await);
    }
    cluster.kubectl(&["logs", "once", "--namespace", namespace]).await
}

#[tokio::test]
async fn nmap_finds_the_open_port_of_a_web_server_through_its_service() -> Result<()> {
    let Some(cluster) = PodCluster::shared().await? else { return Ok(()) };
    let namespace = cluster.namespace().await?;
    let host = cluster.web_server(&namespace).await?;

    let nmap = format!("image: {}, command: [nmap, -Pn, -p, '80,81', {host}]", Image::NMAP);
    let report = run_pod(cluster, &namespace, &nmap).await?;

    let open: Vec<_> = report.lines().filter(|line| line.contains(" open ")).collect();
    assert!(matches!(open[..], [port] if port.starts_with("80/tcp")), "{report}");
    Ok(())
}

#[tokio::test]
async fn a_pod_with_an_image_of_the_test_reaches_a_server_of_the_test() -> Result<()> {
    let Some(cluster) = PodCluster::shared().await? else { return Ok(()) };
    let minio = Minio::start_on(cluster.host_ip()).await?;
    let fetch = Image::busybox("localhost/fetch:test")?.script("/fetch", r#"wget -S -O- "$1""#)?;
    cluster.load(&fetch.entrypoint(&["/fetch"]))?;

    let container = format!("image: localhost/fetch:test, args: ['{}/minio/health/live']", minio.url());
    let log = run_pod(cluster, &cluster.namespace().await?, &container).await?;

    assert!(log.contains("Server: MinIO"), "{log}");
    Ok(())
}

#[tokio::test]
async fn the_images_of_our_binaries_run_without_root() -> Result<()> {
    let Some(cluster) = PodCluster::shared().await? else { return Ok(()) };
    for image in [Image::SCANMILL, Image::LURKER] {
        run_pod(cluster, &cluster.namespace().await?, &format!("image: {image}, args: [--help]")).await?;
    }
    Ok(())
}
