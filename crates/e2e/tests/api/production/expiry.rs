//! The operator-wide default TTL.

use anyhow::{Result, ensure};
use kube::ResourceExt;
use kube::api::DeleteParams;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::{Tenant, nmap_report};
use scanmill_testkit::eventually;
use serde_json::json;

use super::{rig, submit};

const CASCADE: &str = "
apiVersion: execution.securecodebox.io/v1
kind: ScanCompletionHook
metadata: {name: cascade}
spec: {type: ReadOnly, builtin: cascading-scans}
---
apiVersion: cascading.securecodebox.io/v1
kind: CascadingRule
metadata: {name: again}
spec:
  matches: {anyOf: [{category: Open Port}]}
  scanSpec: {scanType: nmap, parameters: [127.0.0.1], ttlSecondsAfterFinished: 3600}
";

async fn goes(tenant: &Tenant, scan: &str) -> Result<()> {
    eventually(&format!("Scan {scan} is gone"), async || {
        ensure!(tenant.api::<Scan>().get_opt(scan).await?.is_none());
        Ok(())
    })
    .await
}

/// Returns once every Scan that has finished by now is past the default TTL.
async fn outlive_the_default(tenant: &Tenant) -> Result<()> {
    submit(tenant, "clock", json!({"ttlSecondsAfterFinished": 3})).await?;
    tenant.deliver("clock", nmap_report(&[])).await?;
    goes(tenant, "clock").await
}

#[tokio::test]
async fn the_default_ttl_spares_a_scan_with_its_own_and_a_parent_until_its_children_are_gone() -> Result<()> {
    let rig = rig(&["--default-ttl=1s"]).await?;
    rig.apply(&[CASCADE]).await?;
    for (name, spec) in [
        ("plain", json!({})),
        ("kept", json!({"ttlSecondsAfterFinished": 3600})),
        ("parent", json!({"cascades": {}})),
    ] {
        submit(&rig, name, spec).await?;
        rig.deliver(name, nmap_report(&[80])).await?;
    }
    goes(&rig, "plain").await?;
    rig.reaches("parent", ScanState::Done).await?;
    let scans = rig.list::<Scan>().await?;
    let child = scans.iter().find(|scan| !scan.owner_references().is_empty()).unwrap().name_any();

    outlive_the_default(&rig).await?;
    assert_eq!(rig.findings("parent").await?.len(), 2);
    rig.deliver(&child, nmap_report(&[])).await?;
    rig.reaches(&child, ScanState::Done).await?;
    outlive_the_default(&rig).await?;
    assert_eq!(rig.findings("parent").await?.len(), 2);

    rig.api::<Scan>().delete(&child, &DeleteParams::default()).await?;
    goes(&rig, "parent").await?;
    assert_eq!(rig.findings("kept").await?.len(), 2);
    Ok(())
}
