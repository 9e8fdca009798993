//! The chart with an S3 server whose certificate is from a private CA.

use anyhow::{Context, Result};
use scanmill_api::ScanState;
use scanmill_e2e::objects::hook_image;
use scanmill_e2e::{NMAP_TYPE, Release, Tenant, scan};
use scanmill_testkit::{Image, Minio};
use scanmill_tls::Authority;
use serde_json::json;

use crate::rig::pod_cluster;

#[tokio::test]
async fn one_value_makes_the_operator_the_sidecars_and_every_container_trust_it() -> Result<()> {
    let Some(cluster) = pod_cluster().await? else { return Ok(()) };
    let tenant = Tenant::new(cluster, cluster.namespace().await?).await?;
    let (authority, ip) = (Authority::generate()?, cluster.host_ip());
    let identity = Authority::with_key(&authority.key)?.issue(&ip.to_string())?;
    let s3 = Minio::start_with_tls(ip, &identity.certificate, &identity.key).await?;
    tenant
        .put([json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3"},
            "stringData": {"accesskey": Minio::ACCESS_KEY, "secretkey": s3.secret_key}})])
        .await?;
    let release = Release::new(&tenant.namespace)
        .with_test_images()
        .set(&format!("namespaces={{.}},replicas=1,s3.enabled=true,s3.endpoint={}", s3.address))
        .set(&format!("s3.bucket={},s3.keySecret=s3", Minio::BUCKET))
        .flag(&format!("--set-json=trustedCa={}", json!(authority.certificate)))
        .flag("--wait");

    // It finds the private CA and the public ones in the file that its variables name.
    let line = authority.certificate.lines().nth(3).context("it is too short")?;
    let script = format!(
        r#"grep -qF '{line}' "$SSL_CERT_FILE"; [ $(grep -c BEGIN "$NODE_EXTRA_CA_CERTS") -gt 100 ]; wget -qO- "$2" | grep -q Host"#
    );
    let image = "localhost/trusting-hook:test";
    cluster.load(&Image::busybox(image)?.script("/hook", &script)?.entrypoint(&["/hook"]))?;
    let outcome = async {
        release.install(cluster).await?;
        tenant.put([hook_image("trusting", "ReadOnly", json!({"image": image}))]).await?;
        tenant.apply(&[NMAP_TYPE, &scan("local", "")]).await?;
        tenant.reaches("local", ScanState::Done).await
    };
    let status = match outcome.await {
        Ok(status) => status,
        Err(error) => return Err(error.context(cluster.describe(&tenant.namespace).await)),
    };
    assert!(
        status.finding_download_link.is_some_and(|link| link.starts_with(&format!("https://{}", s3.address)))
    );
    release.uninstall(cluster).await.map(drop)
}
