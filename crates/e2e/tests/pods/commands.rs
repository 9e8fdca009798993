//! What the commands need real pods for: scanners' logs, and a store that only the cluster can reach.

use anyhow::{Context, Result};
use scanmill_e2e::{NMAP_TYPE, Release, Tenant, cli};
use scanmill_testkit::eventually;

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
