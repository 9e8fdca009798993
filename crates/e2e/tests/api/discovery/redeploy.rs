//! An image's series goes on across the digests of a workload.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::objects::{merged, nmap_type};
use scanmill_e2e::{Tenant, cli};
use scanmill_testkit::{Operator, Store, eventually};
use serde_json::{Value, json};

use super::{grant_stand_in, image, policy, run_pod, scoped_install};

/// Starts a pod of a Deployment with the image of this number, in which Trivy then finds these CVEs.
async fn deploy(tenant: &Tenant, name: &str, number: usize, found: Option<&[&str]>) -> Result<()> {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-v{number}"), "uid": name});
    let labels = json!({"pod-template-hash": format!("v{number}")});
    let metadata = json!({"name": format!("{name}-{number}"), "ownerReferences": [owner], "labels": labels});
    run_pod(&tenant.api::<Pod>(), metadata, &image(number), json!([])).await?;
    let Some(found) = found else { return Ok(()) };
    let of_image = async || {
        tenant
            .list::<Scan>()
            .await?
            .into_iter()
            .find(|it| it.spec.parameters == [image(number)])
            .context("it has none")
    };
    let scan = eventually("the image has a Scan", of_image).await?;
    let vulnerability = |id| json!({"VulnerabilityID": id, "PkgName": "tar", "InstalledVersion": "1.0", "Severity": "CRITICAL"});
    let vulnerabilities: Value = found.iter().map(vulnerability).collect();
    let result = json!({"Target": format!("{} (alpine 3.19)", image(number)), "Class": "os-pkgs", "Vulnerabilities": vulnerabilities});
    let report = json!({"SchemaVersion": 2, "ArtifactName": image(number), "ArtifactType": "container_image", "Results": [result]});
    tenant.deliver(scan.name(), report.to_string()).await?;
    tenant.reaches(scan.name(), ScanState::Done).await.map(drop)
}

/// Waits until these two fields of the objects that a command prints are as expected.
async fn prints(tenant: &Tenant, line: &str, fields: [&str; 2], expected: Value) -> Result<()> {
    eventually(&format!("`{line}` prints {expected}"), async || {
        let printed = cli(&tenant.cluster, &format!("{line} -o json"), 0).await?;
        let found = json!([printed.each(fields[0])?, printed.each(fields[1])?]);
        ensure!(found == expected, "it prints {found}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_redeploy_shows_what_changed_and_one_command_names_the_workloads_with_a_cve() -> Result<()> {
    let ((tenant, identity), store) = (scoped_install("").await?, Store::start().await?);
    grant_stand_in(&tenant).await?;
    let _operator =
        Operator::on(&identity)?.args(["--namespaces", &tenant.namespace]).envs(store.env()).start().await?;
    tenant.put([merged(nmap_type(), json!({"spec": {"extractResults": {"type": "trivy-json"}}}))]).await?;
    tenant.apply(&[&policy("DiscoveryPolicy", "images", "type: Image", "{{target.image}}", "")]).await?;
    deploy(&tenant, "web", 1, Some(&["CVE-1", "CVE-2"])).await?;
    deploy(&tenant, "batch", 1, None).await?;
    let workload = |name| format!("{}/Deployment/{name} (registry.example/team/app:1)", tenant.namespace);
    let (which, counted) = ("findings --field rule=cve-2 --by target", ["/target", "/severities/critical"]);
    prints(&tenant, which, counted, json!([[workload("batch"), workload("web")], [1, 1]])).await?;

    tenant.cluster.kubectl(&["delete", "pod/web-1"]).await?;
    prints(&tenant, which, counted, json!([[workload("batch")], [1]])).await?;
    deploy(&tenant, "web", 2, Some(&["CVE-1", "CVE-3"])).await?;
    deploy(&tenant, "batch", 2, None).await?;
    tenant.cluster.kubectl(&["delete", "pod/batch-1"]).await?;
    let changes = json!([["CVE-1", "CVE-3", "CVE-2"], ["unchanged", "new", "fixed"]]);
    prints(&tenant, "diff", ["/attributes/vulnerabilityId", "/change"], changes).await?;

    prints(&tenant, "coverage", ["/scanned", "/discovered"], json!([[1], [1]])).await?;
    tenant
        .cluster
        .kubectl(&["annotate", "pods", "--all", "auto-discovery.securecodebox.io/ignore=true"])
        .await?;
    prints(&tenant, "coverage", ["/notScanned", "/discovered"], json!([[{"OptedOut": 1}], [1]])).await?;
    cli(&tenant.cluster, "coverage --fail-on-gaps", 4).await?.says(&["0 of 1", &workload("batch")])?;
    cli(&tenant.cluster, "findings", 0).await?.says(&["2 findings: 2 critical"]).map(drop)
}
