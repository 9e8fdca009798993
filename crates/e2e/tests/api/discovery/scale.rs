//! Many pods with few images. `SCANMILL_DISCOVERY_PODS` says how many, and 50 share each digest.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::DeleteParams;
use scanmill_api::{Scan, ScheduledScan};
use scanmill_e2e::{Tenant, nmap_report};
use scanmill_testkit::{Operator, Proxy, Store, eventually};
use serde_json::json;
use tokio::task::JoinSet;

use super::{grant_stand_in, image, policy, run_pod, scoped_install, shows};

const REPLICAS: usize = 50;
const MEBIBYTE: f64 = 1024.0 * 1024.0;

/// Replaces the pods of the revision before, workload by workload, and stops the old ones first.
async fn roll_out(tenant: &Tenant, workloads: usize, revision: usize) -> Result<()> {
    for workload in 0..workloads {
        let name = |revision, replica| format!("workload-{workload}-{revision:010}-{replica:05}");
        let mut replicas = JoinSet::new();
        for replica in (0..REPLICAS).filter(|_| revision > 0) {
            let (pods, old) = (tenant.api::<Pod>(), name(revision - 1, replica));
            replicas.spawn(async move { Ok(pods.delete(&old, &DeleteParams::default()).await.map(drop)?) });
        }
        std::mem::take(&mut replicas).join_all().await.into_iter().collect::<Result<()>>()?;
        for replica in 0..REPLICAS {
            let labels = json!({
                "app.kubernetes.io/name": format!("workload-{workload}"),
                "app.kubernetes.io/part-of": "shop",
                "pod-template-hash": format!("{revision:010}"),
            });
            // As a network plugin writes it. No two pods are then alike, which is the costly case.
            let annotations =
                json!({"network.example/sandbox": format!("{:064x}", workload * REPLICAS + replica)});
            let owner = format!("workload-{workload}-{revision:010}");
            let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": owner});
            let metadata = json!({
                "name": name(revision, replica), "labels": labels, "annotations": annotations, "ownerReferences": [owner],
            });
            let pods = tenant.api();
            replicas.spawn(async move { run_pod(&pods, metadata, &image(workload), json!([])).await });
        }
        replicas.join_all().await.into_iter().collect::<Result<()>>()?;
    }
    Ok(())
}

async fn scans(tenant: &Tenant, count: usize) -> Result<Vec<Scan>> {
    eventually(&format!("there are {count} Scans"), async || {
        let scans = tenant.list::<Scan>().await?;
        ensure!(scans.len() == count, "there are {}", scans.len());
        Ok(scans)
    })
    .await
}

async fn schedule_uids(tenant: &Tenant) -> Result<BTreeSet<String>> {
    Ok(tenant.list::<ScheduledScan>().await?.iter().filter_map(ResourceExt::uid).collect())
}

#[tokio::test]
async fn many_pods_give_one_schedule_for_each_digest_and_then_no_writes() -> Result<()> {
    let pods: usize = std::env::var("SCANMILL_DISCOVERY_PODS").map_or(Ok(150), |text| text.parse())?;
    let digests = pods / REPLICAS;
    let ((tenant, identity), store) =
        (scoped_install("discovery.enabled=true").await?, Store::start().await?);
    grant_stand_in(&tenant).await?;
    roll_out(&tenant, digests, 0).await?;
    let proxy = Proxy::start(&identity).await?;
    let operator = Operator::on(&proxy)?.args(["--namespaces", &tenant.namespace]).envs(store.env());
    let operator = operator.start().await?;
    let memory = async || operator.metric("scanmill_process_resident_memory_bytes", &[]).await;
    let idle = memory().await?;

    tenant.apply(&[&policy("DiscoveryPolicy", "images", "type: Image", "{{target.image}}", "")]).await?;
    for scan in scans(&tenant, digests).await? {
        tenant.deliver(scan.name(), nmap_report(&[80])).await?;
    }
    let counts = "{.status.discovered} {.status.scanned}";
    shows(&tenant.cluster, "discoverypolicy/images", counts, &format!("{digests} {digests}")).await?;
    let schedules = schedule_uids(&tenant).await?;
    assert_eq!(schedules.len(), digests);

    // A review of rights is a POST, but stores nothing.
    let writes = || {
        let mut requests = proxy.requests();
        requests.retain(|it| it.is_write() && !it.resource().ends_with("accessreviews"));
        requests
    };
    let has_settled = async || {
        ensure!(writes().last().is_some_and(|last| last.at.elapsed().as_secs() >= 3), "it is still writing");
        Ok(())
    };
    eventually("it has settled", has_settled).await?;
    let (steady, settled) = (memory().await?, writes().len());
    let watched = Duration::from_millis(10) * u32::try_from(pods)?;
    tokio::time::sleep(watched).await;
    assert_eq!(writes().len(), settled, "{:?}", writes().last());
    roll_out(&tenant, digests, 1).await?;
    let mut since = writes().split_off(settled);
    // That a workload had no pod for a moment may show in the counts, and in its schedule's note of its targets.
    since.retain(|it| ["scans", "jobs"].contains(&it.resource()) && it.method != "PATCH");
    assert!(since.is_empty(), "{since:?}");

    // Once this later pod is scanned, the operator has seen the whole restart.
    run_pod(&tenant.api(), json!({"name": "new"}), &image(digests), json!([])).await?;
    shows(&tenant.cluster, "discoverypolicy/images", counts, &format!("{} {digests}", digests + 1)).await?;
    scans(&tenant, digests + 1).await?;
    assert!(schedule_uids(&tenant).await?.is_superset(&schedules));

    let added = [steady, memory().await?].map(|bytes| (bytes - idle) / MEBIBYTE);
    println!(
        "{pods} pods, {digests} schedules, no write in {watched:?}. MiB added, and after a restart: {added:.1?}"
    );
    // A debug build's larger code counts too, as it is paged in.
    assert!(cfg!(debug_assertions) || added.iter().all(|&added| added < 30.0));
    Ok(())
}
