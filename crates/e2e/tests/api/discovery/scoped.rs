//! A policy's life in one namespace.

use anyhow::{Result, ensure};
use kube::ResourceExt;
use scanmill_api::{RequestState, Scan, ScanState, UpdateRequest};
use scanmill_e2e::{Tenant, nmap_report, scan};
use scanmill_testkit::proxy::Fault;
use scanmill_testkit::{Cluster, Operator, Proxy, Store, eventually};

use super::{grant_stand_in, policy, schedules_for, scoped_install, service, shows};

const REASON: &str = "{.status.conditions[0].reason}";

async fn start(tenant: &Tenant, way: &Cluster, store: &Store, replica: &str) -> Result<Operator> {
    let operator = Operator::on(way)?.args(["--namespaces", &tenant.namespace, "--leader-elect"]);
    operator.args(["--lease-duration=6s"]).env("HOSTNAME", replica).envs(store.env()).start().await
}

fn services(parameter: &str) -> String {
    policy("DiscoveryPolicy", "ports", "type: ServicePort", parameter, "mutate: {findingCounts: true}")
}

#[tokio::test]
async fn a_policy_generates_stamps_updates_and_takes_back_its_own_and_nothing_else() -> Result<()> {
    let ((tenant, identity), store) =
        (scoped_install("discovery.enabled=true").await?, Store::start().await?);
    let (proxy, cluster) = (Proxy::start(&identity).await?, &tenant.cluster);
    let operator = start(&tenant, &proxy, &store, "only").await?;
    tenant.apply(&[&service("web"), &services("{{target.name}}")]).await?;
    shows(cluster, "discoverypolicy/ports", REASON, "Forbidden").await?;
    assert!(proxy.requests().iter().all(|request| request.resource() != "services"));

    grant_stand_in(&tenant).await?;
    let generated = schedules_for(&tenant, &["web"]).await?[0].name_any();
    let first =
        eventually("it runs", async || Ok(tenant.list::<Scan>().await?.pop().ok_or(std::fmt::Error)?));
    tenant.deliver(first.await?.name(), nmap_report(&[80])).await?;
    let stamp = format!(r"{{.metadata.annotations.findings\.scanmill\.dev/{generated}}}");
    let counts = r#"{"count":2,"severities":{"informational":2,"low":0,"medium":0,"high":0}}"#;
    shows(cluster, "service/web", &stamp, counts).await?;
    shows(cluster, "discoverypolicy/ports", "{.status.discovered} {.status.scanned}", "1 1").await?;
    assert!(operator.metrics().await?.contains("scanmill_discovery_scanned_targets 1"));
    let table = cluster.kubectl(&["get", "ur"]).await?;
    assert!(
        ["POLICY", "/ports", "generate", "mutate", "web", "Completed"].iter().all(|it| table.contains(it))
    );

    // A schedule that copies the marks of a generated one, and a request that lists it.
    let copy = cluster.kubectl(&["get", "scheduledscan", &generated, "--output=yaml"]).await?;
    let copy = copy.replace(&format!("name: {generated}"), "name: victim").replace("- web", "- victim");
    let copy: Vec<_> =
        copy.lines().filter(|it| !it.starts_with("  uid:") && !it.contains("resourceVersion")).collect();
    let forged = format!(
        "apiVersion: scanmill.dev/v1\nkind: UpdateRequest\nmetadata: {{name: forged}}\n\
         spec: {{requestType: generate, policy: {}/ports, resource: {{apiVersion: v1, kind: Service, name: x}}}}",
        tenant.namespace
    );
    tenant.apply(&[&copy.join("\n"), &forged]).await?;
    let listing = serde_json::json!({"status": {"state": "Pending", "generatedResources": [
        {"kind": "ScheduledScan", "namespace": tenant.namespace, "name": "victim"},
    ]}});
    cluster
        .kubectl(&["patch", "ur/forged", "--subresource=status", "--type=merge", "-p", &listing.to_string()])
        .await?;
    shows(cluster, "ur/forged", "{.status.state}", "Skip").await?;

    tenant.apply(&[&services("{{target.name}}:{{target.port}}")]).await?;
    assert_eq!(schedules_for(&tenant, &["victim", "web:80"]).await?[1].name_any(), generated);

    cluster.kubectl(&["delete", "discoverypolicy/ports"]).await?;
    schedules_for(&tenant, &["victim"]).await?;
    shows(cluster, "service/web", &stamp, "").await?;
    shows(cluster, "ur", "{.items[*].metadata.name}", "").await?;
    assert_eq!(proxy.cut_watches(|request| request.resource() == "services"), 0, "the watch goes too");
    Ok(())
}

#[tokio::test]
async fn a_leader_killed_in_mid_request_leaves_no_duplicate_and_no_orphan() -> Result<()> {
    let ((tenant, identity), store) =
        (scoped_install("discovery.enabled=true").await?, Store::start().await?);
    grant_stand_in(&tenant).await?;
    let proxy = Proxy::start(&identity).await?;
    // Two schedules are stored without the leader hearing of it, and the third never arrives.
    let mut creates = 0;
    proxy.hold_watches(|request| request.resource() == "scheduledscans");
    proxy.inject(move |request| {
        let is_create = request.is_write() && request.resource() == "scheduledscans";
        creates += usize::from(is_create);
        match request.resource() {
            "updaterequests" if request.is_write() && creates >= 3 => Some(Fault::Refuse(500)),
            _ if is_create && creates <= 2 => Some(Fault::DropReply),
            _ => is_create.then_some(Fault::Delay(scanmill_testkit::PATIENCE)),
        }
    });
    let leader = start(&tenant, &proxy, &store, "first").await?;
    tenant.apply(&[&service("a"), &service("b"), &service("c"), &services("{{target.name}}")]).await?;
    let stored = eventually("the leader is in mid-request", async || {
        let (requests, schedules) = (tenant.list::<UpdateRequest>().await?, tenant.list().await?);
        let states: Vec<_> = requests.iter().filter_map(|it| Some(it.status.as_ref()?.state)).collect();
        ensure!(states.len() == 3 && states.contains(&RequestState::Pending), "they are {states:?}");
        ensure!(
            !states.contains(&RequestState::Completed) && schedules.len() == 2,
            "it has not got that far"
        );
        Ok::<Vec<scanmill_api::ScheduledScan>, _>(schedules)
    })
    .await?;
    leader.kill()?;

    let gone = &stored[0].spec.scan_spec.parameters[0];
    tenant.cluster.kubectl(&["delete", "service", gone]).await?;
    let _successor = start(&tenant, &identity, &store, "second").await?;
    let left: Vec<_> = ["a", "b", "c"].into_iter().filter(|name| name != gone).collect();
    let schedules = schedules_for(&tenant, &left).await?;
    assert!(schedules.iter().any(|schedule| schedule.uid() == stored[1].uid()));
    let standing = "{range .items[*]}{.status.state} by {.status.handler},{end}";
    shows(&tenant.cluster, "ur", standing, &"Completed by second,".repeat(3)).await?;
    let tracked = schedules.iter().map(ResourceExt::name_any).collect::<Vec<_>>().join(" ");
    shows(&tenant.cluster, "ur", "{.items[*].status.generatedResources[*].name}", &tracked).await
}

#[tokio::test]
async fn an_operator_without_the_rights_for_discovery_runs_scans() -> Result<()> {
    let ((tenant, identity), store) =
        (scoped_install("discovery.enabled=false").await?, Store::start().await?);
    let operator = start(&tenant, &identity, &store, "only").await?;
    tenant.apply(&[&services("x"), &scan("plain", "")]).await?;
    tenant.deliver("plain", nmap_report(&[80])).await?;
    tenant.reaches("plain", ScanState::Done).await?;
    assert!(operator.log().contains("discovery is off") && !operator.log().contains("not allowed to watch"));
    Ok(())
}
