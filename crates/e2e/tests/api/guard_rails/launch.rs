//! Toleration policy where no webhook has seen the objects, or none could see them together.

use anyhow::Result;
use scanmill_api::ScanState;
use scanmill_e2e::Tenant;
use scanmill_e2e::objects::{cluster_twin, cluster_wide_scan, merged, nmap_type, nmap_type_with_pod, scan};
use scanmill_testkit::Store;
use serde_json::json;

use super::policy_for;

#[tokio::test]
async fn policy_holds_on_every_path_by_which_a_tenants_container_reaches_a_node() -> Result<()> {
    let (tenant, store) = (Tenant::fresh().await?, Store::start().await?);
    let (name, gpu) = (&tenant.namespace, json!([{"key": "gpu", "operator": "Exists"}]));
    let typed = |name, pod| merged(nmap_type_with_pod(pod), json!({"metadata": {"name": name}}));
    let of_cluster = |scan, more| merged(cluster_wide_scan(scan, name), json!({"spec": more}));
    tenant.apply(&[&policy_for(name, "allowlist: [{key: scans}]")]).await?;
    tenant
        .put([
            nmap_type(),
            typed("tolerant", json!({"tolerations": gpu})),
            typed("pinned", json!({"nodeName": "gpu-1"})),
            cluster_twin(nmap_type_with_pod(json!({"tolerations": gpu})), name),
            scan("own", json!({"tolerations": gpu})),
            scan("by-type", json!({"scanType": "tolerant"})),
            scan("by-node", json!({"scanType": "pinned"})),
            of_cluster(
                "by-init",
                json!({"initContainers": [{"name": "mine", "image": "localhost/mine:test"}]}),
            ),
            of_cluster("by-mount", json!({"volumeMounts": [{"name": "mine", "mountPath": "/usr/bin"}]})),
            of_cluster("as-given", json!({})),
            scan("allowed", json!({"tolerations": [{"key": "scans"}], "defaultTolerations": gpu})),
        ])
        .await?;
    let _operator = tenant.operator_through(&tenant.cluster)?.envs(store.env()).start().await?;

    for refused in ["own", "by-type", "by-node", "by-init", "by-mount"] {
        assert!(
            tenant
                .fails(refused, "TolerationNotAllowed")
                .await?
                .contains(&format!("TolerationPolicy {name}"))
        );
        assert!(tenant.jobs_of(refused).await?.is_empty());
    }
    for (scan, key) in [("as-given", "gpu"), ("allowed", "scans")] {
        tenant.reaches(scan, ScanState::Scanning).await?;
        let tolerations = tenant.job(scan, "scanner").await?.pod_spec().tolerations.unwrap_or_default();
        assert!(tolerations.iter().map(|it| it.key.as_deref()).eq([Some(key)]), "{tolerations:?}");
    }
    Ok(())
}
