//! An install for all namespaces, whose webhook knows who wrote each policy.

use anyhow::{Result, ensure};
use scanmill_api::{ClusterDiscoveryPolicy, DiscoveryPolicy};
use scanmill_e2e::{NMAP_TYPE, Release, Tenant, install_crds};
use scanmill_testkit::{
    ControlPlane, ControlPlaneOptions, Operator, Store, Webhook, eventually, workspace_path,
};
use serde_json::json;

use super::{grant, image, policy, run_pod, schedules_for, service, shows};

const REASON: &str = "{.status.conditions[0].reason}";

#[tokio::test]
async fn policies_reach_across_namespaces_only_as_far_as_their_authors_may() -> Result<()> {
    // This operator watches every namespace, so it must not meet the objects of other tests.
    let (plane, store) = (ControlPlane::start(ControlPlaneOptions::default()).await?, Store::start().await?);
    install_crds(&plane).await?;
    let release = Release::new(&plane.namespace().await?);
    release.install(&plane).await?;
    let team = Tenant::new(&plane, plane.namespace().await?).await?;
    let central = Tenant::new(&plane, plane.namespace().await?).await?;
    let to_central = format!("scanNamespace: {}", central.namespace);
    central.apply(&[NMAP_TYPE]).await?;

    // Until the operator registers the webhook, anything can be written into the annotation.
    let claim =
        r#"{"operation":"CREATE","user":{"username":"x","groups":["system:masters"]},"signature":"00"}"#;
    let early = policy("DiscoveryPolicy", "early", "type: ServicePort", "{{target.name}}", &to_central);
    let early = early
        .replace("name: early", &format!("name: early, annotations: {{scanmill.dev/author: '{claim}'}}"));
    team.apply(&[NMAP_TYPE, &service("web"), &early]).await?;
    let identity = plane.as_service_account(&release.namespace, "scanmill").await?;
    let webhook = Webhook::named("scanmill-webhook", &release.namespace)?;
    let _operator = Operator::on(&identity)?.args(webhook.args()).envs(store.env()).start().await?;
    shows(&team.cluster, "discoverypolicy/early", REASON, "AuthorUnknown").await?;

    let broken = policy("DiscoveryPolicy", "broken", "type: Image, condition: target.imgae", "x", "");
    eventually("the webhook refuses a faulty policy", async || {
        let outcome = format!("{:?}", team.cluster.dry_run(&broken).await);
        ensure!(outcome.contains("spec.targets.condition"), "{outcome}");
        Ok(())
    })
    .await?;
    for example in ["images", "services"] {
        let text = std::fs::read_to_string(workspace_path(&format!("examples/discovery/{example}.yaml")))?;
        team.cluster.dry_run(&text).await?;
    }

    grant(&team, "dev", "get,list,patch", "services,discoverypolicies").await?;
    let dev = team.cluster.as_user("dev", &[]).await?;
    let adopt = ["annotate", "--overwrite", "discoverypolicy/early", "scanmill.dev/author=me"];
    eventually("dev adopts it", async || dev.kubectl(&adopt).await).await?;
    // An administrator who leaves the spec alone does not lend it their rights.
    team.cluster.kubectl(&["annotate", "discoverypolicy/early", "scanmill.dev/author-"]).await?;
    let refusal =
        format!("UPDATE dev Failed dev may not create scheduledscans in namespace {}", central.namespace);
    let request = "{range .items[*]}{.spec.context.operation} {.spec.context.user} {.status.state} {.status.message}{end}";
    shows(&team.cluster, "ur", request, &refusal).await?;
    shows(&team.cluster, "discoverypolicy/early", "{.status.notScanned}", r#"{"RequestFailed":1}"#).await?;
    schedules_for(&central, &[]).await?;
    grant(&central, "dev", "create", "scheduledscans").await?;

    run_pod(&team.api(), json!({"name": "public"}), &image(1), json!([])).await?;
    run_pod(&central.api(), json!({"name": "public"}), &image(1), json!([])).await?;
    run_pod(&team.api(), json!({"name": "private"}), &image(2), json!([{"name": "registry"}])).await?;
    let node = "apiVersion: v1\nkind: Node\nmetadata: {name: node-1, labels: {kubernetes.io/os: linux}}";
    let deployments = "type: Object, apiVersion: apps/v1, kind: Deployment";
    team.apply(&[
        node,
        &policy("ClusterDiscoveryPolicy", "images", "type: Image", "{{target.image}}", &to_central),
        &policy("ClusterDiscoveryPolicy", "nodes", "type: Node", "{{target.name}}", &to_central),
        &policy("ClusterDiscoveryPolicy", "unwatchable", deployments, "x", ""),
        &policy("DiscoveryPolicy", "images", "type: Image", "{{target.image}}", ""),
    ])
    .await?;
    let pinned = &schedules_for(&central, &["node-1", &image(1), "web"]).await?[0];
    assert!(json!(pinned.spec.scan_spec.affinity).to_string().contains("node-1"));
    let private = &schedules_for(&team, &[&image(1), &image(2)]).await?[1];
    assert_eq!(json!(private.spec.scan_spec.volumes)[1]["secret"]["secretName"], "registry");
    let gaps = r#"{"Pending":1,"PullSecretOutOfReach":1}"#;
    shows(&plane, "clusterdiscoverypolicy/images", "{.status.notScanned}", gaps).await?;
    shows(&plane, "clusterdiscoverypolicy/unwatchable", REASON, "CannotWatch").await?;

    let all = kube::api::ListParams::default();
    let params = kube::api::DeleteParams::default();
    kube::Api::<ClusterDiscoveryPolicy>::all(team.client.clone()).delete_collection(&params, &all).await?;
    team.api::<DiscoveryPolicy>().delete_collection(&params, &all).await?;
    schedules_for(&central, &[]).await?;
    schedules_for(&team, &[]).await?;
    shows(&identity, "ur", "{.items[*].metadata.name}", "").await
}
