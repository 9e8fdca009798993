//! The ScanTypes and rules under `deploy/scanners`.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{ObjectMeta, PostParams};
use scanmill_api::ScanType;
use scanmill_e2e::{Rig, scan};
use scanmill_testkit::workspace_path;

#[tokio::test]
async fn every_shipped_scan_type_gives_a_pod_that_a_restricted_namespace_admits() -> Result<()> {
    let rig = Rig::start().await?;
    let restricted = "pod-security.kubernetes.io/enforce=restricted";
    rig.cluster.kubectl(&["label", "namespace", &rig.namespace, restricted]).await?;
    let folder = workspace_path("deploy/scanners");
    rig.cluster.kubectl(&["apply", "--recursive", "--filename", &folder.to_string_lossy()]).await?;

    let scan_types = rig.list::<ScanType>().await?;
    assert_eq!(scan_types.len(), 6);
    for name in scan_types.iter().map(ResourceExt::name_any) {
        rig.apply(&[&scan(&name, "").replace("scanType: nmap", &format!("scanType: {name}"))]).await?;
        let spec = Some(rig.job(&name, "scanner").await?.pod_spec());
        let pod =
            Pod { metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() }, spec, status: None };
        rig.api::<Pod>().create(&PostParams { dry_run: true, ..PostParams::default() }, &pod).await?;
    }
    Ok(())
}
