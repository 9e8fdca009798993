//! A policy finds a real workload, and real nmap scans it.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::ResourceExt;
use scanmill_api::{Scan, ScanState, ScheduledScan};
use scanmill_e2e::NMAP_TYPE;
use scanmill_testkit::eventually;
use serde_json::json;

use crate::rig::PodRig;

const WORKLOAD: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 0
      imagePullSecrets: [{name: registry}, {name: missing}]
      containers:
      - name: httpd
        image: localhost/busybox:test
        command: [httpd, -f, -p, '8080']
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {selector: {app: shop}, ports: [{port: 80, targetPort: 8080}]}
";

/// The init container waits until the Service leads to the pod.
const PORTS: &str = "
apiVersion: scanmill.dev/v1
kind: DiscoveryPolicy
metadata: {name: ports}
spec:
  targets: {type: ServicePort}
  mutate: {findingCounts: true}
  generate:
  - name: nmap
    interval: 24h
    scanSpec:
      scanType: nmap
      parameters: [-Pn, -p, '{{target.port}}', '{{target.host}}']
      initContainers:
      - name: wait
        image: localhost/busybox:test
        command: [sh, -c, 'until nc -w 1 $0 80 </dev/null; do sleep 1; done', '{{target.host}}']
";

/// A scanner that succeeds only if it can read the pod's registry login.
fn login_type() -> String {
    let script = "grep -q registry.example $DOCKER_CONFIG/config.json && nmap -sL -n -oX $0 127.0.0.1";
    NMAP_TYPE
        .replace("{name: nmap}", "{name: login}")
        .replace("[nmap, -oX,", &format!("[sh, -c, '{script}',"))
}

const IMAGES: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: registry}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: '{"auths": {"registry.example": {"username": "a", "password": "b"}}}'}
---
apiVersion: scanmill.dev/v1
kind: DiscoveryPolicy
metadata: {name: images}
spec:
  targets: {type: Image, linger: 0s}
  generate:
  - {name: login, interval: 24h, scanSpec: {scanType: login, parameters: ['{{target.image}}']}}
"#;

async fn scan_of(rig: &PodRig, scan_type: &str) -> Result<String> {
    let goal = format!("there is a {scan_type} Scan");
    let scan = eventually(&goal, async || {
        let found = rig.list::<Scan>().await?.into_iter().find(|scan| scan.spec.scan_type == scan_type);
        found.context(rig.cluster.kubectl(&["get", "discoverypolicies,ur", "--output=wide"]).await?)
    });
    let name = scan.await?.name_any();
    rig.ends(&name, ScanState::Done).await?;
    Ok(name)
}

#[tokio::test]
async fn a_workload_is_scanned_and_stamped_and_what_was_generated_goes_with_it() -> Result<()> {
    let Some(rig) = PodRig::start(|operator| operator).await? else { return Ok(()) };
    let stand_in = format!("--user=scanmill:discovery:{}", rig.namespace);
    rig.cluster
        .kubectl(&["create", "rolebinding", "policies", "--clusterrole=cluster-admin", &stand_in])
        .await?;
    rig.apply(&[NMAP_TYPE, &login_type(), PORTS, IMAGES, WORKLOAD]).await?;

    let findings = rig.findings(&scan_of(&rig, "nmap").await?).await?;
    let is_open =
        |it: &serde_json::Value| it["attributes"]["port"] == 80 && it["attributes"]["state"] == "open";
    assert!(findings.iter().any(is_open), "{findings:?}");
    eventually("the Service shows the counts", async || {
        let stamps = json!(rig.api::<Service>().get("shop").await?.annotations()).to_string();
        ensure!(stamps.contains(&format!(r#"{{\"count\":{},"#, findings.len())), "it has {stamps}");
        Ok(())
    })
    .await?;
    scan_of(&rig, "login").await?;
    assert_eq!(rig.list::<ScheduledScan>().await?.len(), 2, "the scanners' own images are no targets");

    rig.cluster.kubectl(&["delete", "deployment/shop", "service/shop"]).await?;
    eventually("what was generated is gone", async || {
        let (schedules, scans) = (rig.list::<ScheduledScan>().await?.len(), rig.list::<Scan>().await?.len());
        let left = [schedules, scans, rig.list::<Pod>().await?.len()];
        ensure!(left == [0; 3], "there are {left:?} schedules, Scans and pods");
        Ok(())
    })
    .await
}
