//! The ScanTypes and rules under `deploy/scanners`.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{ObjectMeta, PostParams};
use scanmill_api::ScanType;
use scanmill_e2e::{Release, Rig, Tenant, cli, install_crds, scan};
use scanmill_testkit::{ControlPlane, ControlPlaneOptions, Operator, Store, workspace_path};
use serde_json::{Value, json};

fn satisfies_quotas(container: &Value) -> bool {
    let amounts =
        ["requests", "limits"].map(|kind| ["cpu", "memory"].map(|it| &container["resources"][kind][it]));
    amounts.as_flattened().iter().all(|amount| !amount.is_null())
}

#[tokio::test]
async fn every_shipped_scan_type_gives_a_pod_that_a_restricted_namespace_admits() -> Result<()> {
    let rig = Rig::start().await?;
    let restricted = "pod-security.kubernetes.io/enforce=restricted";
    rig.cluster.kubectl(&["label", "namespace", &rig.namespace, restricted]).await?;
    for folder in ["deploy/scanners", "deploy/scanners/rules"].map(workspace_path) {
        rig.cluster.kubectl(&["apply", "--filename", &folder.to_string_lossy()]).await?;
    }

    let scan_types = rig.list::<ScanType>().await?;
    assert_eq!(scan_types.len(), 9);
    for name in scan_types.iter().map(ResourceExt::name_any) {
        rig.apply(&[&scan(&name, "").replace("scanType: nmap", &format!("scanType: {name}"))]).await?;
        let spec = rig.job(&name, "scanner").await?.pod_spec();
        assert_eq!(json!(spec)["securityContext"]["runAsUser"], 1000, "{name}");
        for container in spec.containers.iter().chain(spec.init_containers.iter().flatten()) {
            assert!(satisfies_quotas(&json!(container)), "{name}: {container:?}");
        }
        let spec = Some(spec);
        let pod =
            Pod { metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() }, spec, status: None };
        rig.api::<Pod>().create(&PostParams { dry_run: true, ..PostParams::default() }, &pod).await?;
    }
    Ok(())
}

/// The cluster has OpenShift's API group, and refuses bindings to everyone as a hardened one does.
#[tokio::test]
async fn on_a_strict_cluster_the_chart_installs_and_its_scanners_serve_every_namespace() -> Result<()> {
    if scanmill_testkit::tools::kubernetes_lacks("ValidatingAdmissionPolicy") {
        return Ok(());
    }
    let plane = ControlPlane::start(ControlPlaneOptions::default()).await?;
    install_crds(&plane).await?;
    plane.install_crds(include_str!("strict-cluster.yaml")).await?;
    let to_all =
        ["create", "rolebinding", "all", "--role=any", "--group=system:authenticated", "--dry-run=server"];
    let is_hardened = async || plane.kubectl(&to_all).await.err().map(drop).context("it is allowed");
    scanmill_testkit::eventually("the policy is in force", is_hardened).await?;

    let release =
        Release::new("default").set("scanners.enabled=true,scanners.privileged=true,webhook.enabled=false");
    release.install(&plane).await?;
    let deployments: Value = serde_json::from_str(&plane.kubectl(&["get", "deployments", "-ojson"]).await?)?;
    for pod in
        deployments["items"].as_array().context("no list")?.iter().map(|it| &it["spec"]["template"]["spec"])
    {
        let containers = ["initContainers", "containers"].into_iter().filter_map(|list| pod[list].as_array());
        assert!(
            containers.flatten().all(satisfies_quotas) && pod["securityContext"]["fsGroup"].is_null(),
            "{pod}"
        );
    }

    let (store, identity) = (Store::start().await?, plane.as_service_account("default", "scanmill").await?);
    let operator =
        Operator::on(&identity)?.envs(store.env()).args(["--open-role=scanmill-downloads"]).start().await?;
    let tenant = Tenant::new(&plane, plane.namespace().await?).await?;
    for name in ["nmap", "kube-bench"] {
        cli(&tenant.cluster, &format!("scan {name} --name {name}"), 0)
            .await?
            .says(&["the cluster's ScanType"])?;
        let pod = json!(tenant.job(name, "scanner").await?.pod_spec());
        assert!(!pod.to_string().contains("runAsUser"), "{pod}");
    }
    cli(&tenant.cluster, "scan typo", 0).await?.says(&["scanners.enabled"])?;
    let has_warned = async || operator.log().contains("store.proxyGroups").then_some(()).context("not yet");
    scanmill_testkit::eventually("it says how to allow downloads", has_warned).await
}
