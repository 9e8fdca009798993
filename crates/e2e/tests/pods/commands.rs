//! What the commands need real pods for: scanners' logs, and a store that only the cluster can reach.

use anyhow::{Context, Result};
use scanmill_e2e::{NMAP_TYPE, Release, Tenant, cli};
use scanmill_testkit::{Image, Minio, eventually};

use crate::helm::provide_volume;
use crate::rig::pod_cluster;

#[tokio::test]
async fn a_scan_is_followed_from_outside_and_a_reader_gets_its_findings_through_the_api_server() -> Result<()>
{
    let Some(pods) = pod_cluster().await? else { return Ok(()) };
    let (home, tenant) = (pods.namespace().await?, Tenant::new(pods, pods.namespace().await?).await?);
    provide_volume(pods, &home, &tenant.namespace).await?;
    let values = format!("replicas=1,namespaces={{{}}}", tenant.namespace);
    if let Err(error) = Release::new(&home).with_test_images().set(&values).flag("--wait").install(pods).await
    {
        return Err(error).context(pods.describe(&home).await);
    }
    tenant.apply(&[NMAP_TYPE]).await?;

    let followed = cli(&tenant.cluster, "scan nmap --name own --follow -- -Pn -p1 127.0.0.1", 0).await?;
    followed.says(&["own: Scanning", "own | Nmap done", "own: Done", "SEVERITY"])?;
    cli(&tenant.cluster, "explain own", 0)
        .await?
        .says(&["Scanner Job scan-own-", "Container nmap: exit code 0"])?;

    let admin = &tenant.cluster;
    admin.kubectl(&["create", "role", "reader", "--verb=get", "--resource=scans"]).await?;
    admin.kubectl(&["create", "rolebinding", "reader", "--role=reader", "--user=reader"]).await?;
    let reader = admin.as_user("reader", &[]).await?;
    let read =
        eventually("the reader has the findings", async || cli(&reader, "findings own -o json", 0).await)
            .await?;
    assert_eq!(read.each("/category")?, ["Host"]);

    // A link that the store refuses is told from a refusal by the API server, and renewed.
    let link = admin.kubectl(&["get", "scan", "own", "-o", "jsonpath={.status.findingDownloadLink}"]).await?;
    let patch =
        format!(r#"{{"status": {{"findingDownloadLink": "{}"}}}}"#, link.replace("expires=", "expires=-"));
    admin.kubectl(&["patch", "scan", "own", "--subresource=status", "--type=merge", "-p", &patch]).await?;
    cli(admin, "findings own", 0).await?.says(&["1 finding"])?;
    Ok(())
}

#[tokio::test]
async fn findings_come_from_an_s3_server_that_only_the_cluster_can_name() -> Result<()> {
    let Some(pods) = pod_cluster().await? else { return Ok(()) };
    let tenant = Tenant::new(pods, pods.namespace().await?).await?;
    let minio = Minio::start_on(pods.host_ip()).await?;
    let (home, ip, port) = (&tenant.namespace, minio.address.ip(), minio.address.port());
    let relay = format!(
        "apiVersion: v1
kind: Pod
metadata: {{name: s3, labels: {{app: s3}}}}
spec:
  terminationGracePeriodSeconds: 0
  containers: [{{name: relay, image: '{}', command: [nc, -ll, -p, '9000', -e, nc, '{ip}', '{port}']}}]
---
{{apiVersion: v1, kind: Service, metadata: {{name: s3}}, spec: {{selector: {{app: s3}}, ports: [{{port: 9000}}]}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: s3}}, stringData: {{accesskey: {}, secretkey: {}}}}}",
        Image::BUSYBOX,
        Minio::ACCESS_KEY,
        minio.secret_key
    );
    tenant.apply(&[&relay, NMAP_TYPE]).await?;
    let s3 = format!("s3.enabled=true,s3.endpoint=s3.{home}.svc:9000,s3.bucket={}", Minio::BUCKET);
    let release = Release::new(home).with_test_images().set("replicas=1,namespaces={.}");
    release.set(&s3).set("s3.keySecret=s3,s3.tls.enabled=false").flag("--wait").install(pods).await?;

    let printed = cli(&tenant.cluster, "scan nmap --wait -o json -- -Pn -p1 127.0.0.1", 0).await?;
    assert_eq!(printed.each("/category")?, ["Host"]);
    Ok(())
}
