//! What the chart renders and installs, and that its RBAC is enough for the operator and no more.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::{
    AUDIENCE, NMAP_TYPE, Release, Tenant, control_plane, install_crds, nmap_report, scan, with_grants,
};
use scanmill_testkit::{
    Cluster, ControlPlane, ControlPlaneOptions, Minio, Operator, Store, binary, eventually, http_client,
    workspace_path,
};
use scanmill_tls::Authority;

const IMAGES: &str = "
apiVersion: execution.securecodebox.io/v1
kind: ParseDefinition
metadata: {name: nmap-xml}
spec: {image: 'localhost/parser:test'}
---
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata: {name: export}
spec: {type: ReadOnly, image: 'localhost/hook:test'}
";

const SCHEDULE: &str = "
apiVersion: execution.securecodebox.io/v1
kind: ScheduledScan
metadata: {name: daily}
spec: {interval: 24h, scanSpec: {scanType: nmap, parameters: [127.0.0.1]}}
";

/// Takes a Scan through all three kinds of Job to its deletion, and starts a schedule.
async fn the_rights_suffice(tenant: &Tenant, identity: &Cluster, args: &[&str]) -> Result<()> {
    let store = Store::start().await?;
    let operator = Operator::on(identity)?.args(args).args(["--leader-elect"]);
    let operator = operator.envs(store.env()).start().await?;
    // This Role has lost its rules, so the operator must repair it.
    tenant.apply(&["apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: parser}"]).await?;
    tenant.apply(&[NMAP_TYPE, IMAGES, &scan("whole", ""), &scan("cut-short", ""), SCHEDULE]).await?;

    tenant.deliver("whole", nmap_report(&[80])).await?;
    let parser = tenant.job("whole", "parser").await?;
    parser.upload("[]").await?;
    parser.succeed().await?;
    tenant.job("whole", "export").await?.succeed().await?;
    tenant.reaches("whole", ScanState::Done).await?;
    tenant.apply(&[&scan("typo", "").replace("nmap", "nmpa")]).await?;
    tenant.event("typo", "ScanTypeNotFound").await?;

    tenant.job("cut-short", "scanner").await?.pod(serde_json::json!({"phase": "Running"})).await?;
    tenant.cluster.kubectl(&["delete", "scan", "whole", "cut-short", "typo", "--timeout=3m"]).await?;
    let has_run = "--for=jsonpath={.status.lastScheduleTime}";
    tenant.cluster.kubectl(&["wait", "scheduledscan/daily", has_run, "--timeout=3m"]).await?;

    let refused = operator.metric("scanmill_api_requests_total", &[("code", "403")]).await;
    ensure!(refused.is_err(), "the API server refused requests:\n{}", operator.metrics().await?);
    for denied in ["get secrets", "list secrets", "get configmaps", "escalate roles", "create pods/exec"] {
        ensure!(!may(identity, denied, &tenant.namespace).await?, "the operator may {denied}");
    }
    Ok(())
}

async fn may(identity: &Cluster, request: &str, namespace: &str) -> Result<bool> {
    let request = request.replace('/', " --subresource=");
    let args: Vec<_> = ["auth", "can-i", "-n", namespace].into_iter().chain(request.split(' ')).collect();
    match identity.kubectl(&args).await {
        Err(error) if error.to_string().lines().any(|line| line == "no") => Ok(false),
        answer => answer.map(|_| true),
    }
}

/// Runs `scanmill` to its end, and returns what it printed.
fn scanmill(identity: &Cluster, args: &[&str]) -> Result<String> {
    let output = identity.command(binary("scanmill")?).args(args).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

#[tokio::test]
async fn an_install_for_all_namespaces_adopts_the_crds_does_its_work_and_leaves_the_data() -> Result<()> {
    // This operator watches every namespace, so it must not meet the Scans of other tests.
    let plane = ControlPlane::start(ControlPlaneOptions::default()).await?;
    // As secureCodeBox's chart leaves them: with no release for an owner.
    if let Ok(reference) = std::env::var("SCANMILL_REFERENCE") {
        plane.kubectl(&["create", "--filename", &format!("{reference}/crds")]).await?;
    } else {
        install_crds(&plane).await?;
    }
    let release = Release::new(&plane.namespace().await?).set("crds.install=true");
    release.clone().flag("--take-ownership").flag("--force-conflicts").install(&plane).await?;

    let tenant = Tenant::new(&plane, plane.namespace().await?).await?;
    let identity = plane.as_service_account(&release.namespace, "scanmill").await?;
    the_rights_suffice(&tenant, &identity, &[]).await?;

    release.uninstall(&plane).await?;
    assert_eq!(tenant.list::<Scan>().await?.len(), 1, "the schedule's Scan, and so its CRD, is kept");
    let kept = plane.kubectl(&["get", "secrets,pvc,deployments", "-oname", "-n", &release.namespace]).await?;
    let keys = "secret/scanmill-authority\nsecret/scanmill-store\nsecret/scanmill-webhook-authors";
    assert_eq!(kept, format!("{keys}\npersistentvolumeclaim/scanmill-store\n"));
    Ok(())
}

#[tokio::test]
async fn a_scoped_install_does_its_work_with_nothing_cluster_scoped() -> Result<()> {
    let (tenant, plane) = (Tenant::fresh().await?, control_plane().await?);
    let release =
        Release::new(&plane.namespace().await?).set(&format!("namespaces={{{}}}", tenant.namespace));
    assert!(!release.render(plane).await?.contains("kind: Cluster"));

    let identity = release.identity(plane).await?;
    the_rights_suffice(&tenant, &identity, &["--namespaces", &tenant.namespace]).await?;
    assert!(!may(&identity, "create jobs", &release.namespace).await?);
    Ok(())
}

#[tokio::test]
async fn the_environment_that_the_chart_gives_for_s3_takes_a_scan_to_its_findings() -> Result<()> {
    let (tenant, minio) = (Tenant::fresh().await?, Minio::shared().await?);
    let s3 = format!("s3.enabled=true,s3.endpoint={},s3.bucket={}", minio.address, Minio::BUCKET);
    let release = Release::new(&tenant.namespace).set(&s3).set("s3.tls.enabled=false,s3.keySecret=keys");
    let release = release.set("namespaces={.},replaceStockImages=true,defaultTtl=168h");
    tenant.apply(&[&release.render(&tenant.cluster).await?]).await?;

    let [deployment] = &tenant.list::<Deployment>().await?[..] else { bail!("S3 needs no store") };
    let pod = deployment.spec.template.spec.clone().unwrap_or_default();
    let authority = Authority::generate()?;
    let keys = BTreeMap::from([
        ("accesskey", Minio::ACCESS_KEY),
        ("secretkey", &minio.secret_key),
        ("key", &authority.key),
        ("ca.crt", &authority.certificate),
    ]);
    let env = pod.containers[0].env.iter().flatten().map(|variable| {
        let source = variable.value_from.clone().unwrap_or_default();
        let secret = source.secret_key_ref.map(|it| keys[&*it.key]);
        let limit = source.resource_field_ref.map(|_| "1073741824");
        (&variable.name, secret.or(limit).or(variable.value.as_deref()).unwrap_or_default())
    });
    let identity = release.identity(&tenant.cluster).await?;
    let operator = Operator::on(&identity)?.envs(env);
    let _operator = with_grants(operator.args(["--renewal-tls-bind-address=127.0.0.1:0"])).start().await?;

    tenant.apply(&[NMAP_TYPE, &scan("first", "")]).await?;
    let scanner = tenant.job("first", "scanner").await?;
    let token = tenant.pod_token(&scanner, AUDIENCE).await?;
    let urls = eventually("the pod gets its URL", async || scanner.ask_for_urls(&token).await).await?;
    http_client()?.put(&urls[0]).body(nmap_report(&[80])).send().await?.error_for_status()?;
    scanner.succeed().await?;
    assert_eq!(tenant.findings("first").await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn pods_that_start_together_agree_on_one_key_which_applying_the_manifests_keeps() -> Result<()> {
    let plane = control_plane().await?;
    let release = Release::new(&plane.namespace().await?).set("namespaces={.}");
    let manifests = release.render(plane).await?;
    plane.apply(&manifests).await?;
    let store = plane.as_service_account(&release.namespace, "scanmill-store").await?;
    let secrets = Api::<Secret>::default_namespaced(store.client().await?);
    assert_eq!(
        eventually("it may read", async || Ok(secrets.get("scanmill-store").await?)).await?.data,
        None
    );

    let start = || {
        anyhow::Ok(
            store
                .command(binary("scanmill")?)
                .args(["keys", "--store=scanmill-store", "--authority=scanmill-authority"])
                .spawn()?,
        )
    };
    for mut pod in [start()?, start()?, start()?] {
        assert!(pod.wait()?.success());
    }
    let key = secrets.get("scanmill-store").await?.data;
    assert_eq!(key.as_ref().map(|data| data["key"].0.len()), Some(48));

    plane.apply(&manifests).await?;
    assert!(start()?.wait()?.success());
    assert_eq!(secrets.get("scanmill-store").await?.data, key);
    Ok(())
}

#[tokio::test]
async fn uninstall_takes_off_our_finalizers_in_one_namespace_and_no_others() -> Result<()> {
    let (tenant, neighbour) = (Tenant::fresh().await?, Tenant::fresh().await?);
    let held = |name: &str, by: &str| scan(&format!("{name}, finalizers: [{by}]"), "");
    let deleted = held("deleted", "s3.storage.securecodebox.io/scan-files");
    let shared = held("shared", "s3.storage.securecodebox.io, example.com/audit");
    tenant.apply(&[&deleted, &shared, &scan("free", "")]).await?;
    neighbour.apply(&[&deleted]).await?;
    tenant.cluster.kubectl(&["delete", "scan/deleted", "--wait=false"]).await?;

    let printed = scanmill(&tenant.cluster, &["uninstall"])?;

    assert!(printed.contains(&format!("{}: 2.", tenant.namespace)), "{printed}");
    let list = ["get", "scans", "-ojsonpath={range .items[*]}{.metadata.name}{.metadata.finalizers} {end}"];
    assert_eq!(tenant.cluster.kubectl(&list).await?, r#"free shared["example.com/audit"] "#);
    assert!(neighbour.cluster.kubectl(&list).await?.contains("scan-files"));
    Ok(())
}

#[tokio::test]
async fn the_committed_manifests_are_those_that_the_chart_gives() -> Result<()> {
    let rendered = Release::new("scanmill-system").render(control_plane().await?).await?;
    let committed = std::fs::read_to_string(workspace_path("deploy/scanmill.yaml"))?;
    assert!(rendered == committed, "deploy/scanmill.yaml is out of date: run `cargo xtask manifests`");
    Ok(())
}

#[tokio::test]
async fn values_that_cannot_work_are_refused_by_name() -> Result<()> {
    for (values, complaint) in [
        ("namespace=team", "'namespace' not allowed"),
        ("namespaces={team-*}", "/namespaces/0"),
        ("namespaces={a},excludeNamespaces={b}", "not both"),
        ("defaultTtl=7d", "/defaultTtl"),
        ("s3.bucket=results", "s3.enabled"),
        ("s3.enabled=true,s3.bucket=results,s3.endpoint=localhost", "s3.keySecret"),
    ] {
        let refusal = Release::new("any").set(values).render(control_plane().await?).await.unwrap_err();
        // The first line quotes the command.
        let said = refusal.to_string().lines().skip(1).collect::<String>();
        assert!(said.contains(complaint), "{refusal}");
    }
    Ok(())
}
