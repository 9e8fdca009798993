//! Who shares the cluster: the quiet tenant's webhook and pool, and what each noisy tenant brings.

use anyhow::Result;
use scanmill_testkit::Cluster;
use scanmill_testkit::nuisance::{self, Receiver};
use serde_json::{Value, json};

use super::crowd::{Crowd, Scanners};
use crate::manifests::{Manifests, QUIET, object, through_webhook};
use crate::nmap::Target;
use crate::scenario::{NoiseCounts, USUAL_PORTS};

// The noisy namespaces. Their names do not start with the run's, so the ledger sees nothing of them.
const HUNG: &str = "noise-hung";
const STALLED: &str = "noise-stalled";
const RULES: &str = "noise-rules";
const TRIVY: &str = "noise-trivy";
const POOLED: &str = "noise-pooled";
const OVERSIZED: &str = "noise-oversized";

const POOL_SLOTS: u32 = 20;
const PORTS_IN_8_MIB: u16 = 44_000;
const PORTS_UNDER_1_MIB: u16 = 5000;

pub struct Tenants {
    manifests: Manifests,
    pub healthy: Receiver,
    pub hung: Receiver,
    pub stalled: Receiver,
}

impl Tenants {
    /// Creates the namespaces and definitions. It changes a CRD, which ends its watches, so it comes first.
    pub async fn move_in(cluster: &Cluster, manifests: &Manifests) -> Result<Self> {
        let patch =
            json!([{"op": "add", "path": "/spec/versions/-", "value": nuisance::unchecked_version()}]);
        let crd = "crd/scans.execution.securecodebox.io";
        cluster.kubectl(&["patch", crd, "--type=json", "--patch", &patch.to_string()]).await?;
        for namespace in [HUNG, STALLED, RULES, TRIVY, POOLED, OVERSIZED] {
            manifests.create_namespace(namespace).await?;
        }
        let (healthy, hung, stalled) =
            (Receiver::healthy().await?, Receiver::hung().await?, Receiver::hung().await?);
        for (name, receiver) in [(QUIET, &healthy), (HUNG, &hung), (STALLED, &stalled)] {
            let env = json!([{"name": "WEBHOOK_URL", "value": receiver.url}]);
            let spec = json!({"type": "ReadOnly", "builtin": "generic-webhook", "env": env});
            let mut hook = object("ClusterScanCompletionHook", name, &spec);
            hook["metadata"]["labels"] = json!({"webhook": name});
            manifests.post("", &hook).await?;
        }
        manifests.create("", "ClusterScanType", "nmap", manifests.scan_type("nmap-xml")).await?;
        manifests.create(OVERSIZED, "ScanType", "nmap", manifests.scan_type("nmap-xml")).await?;
        manifests.post(RULES, &nuisance::post_processing_hook("rules", 9000)).await?;
        let sharers = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [manifests.run, POOLED]});
        let pool = json!({"namespaceSelector": {"matchExpressions": [sharers]}, "maxRunning": POOL_SLOTS});
        manifests.create("", "ScanPool", "shared", pool).await?;
        Ok(Self { manifests: manifests.clone(), healthy, hung, stalled })
    }

    /// Those whose reports are large and go to a stalled webhook, meet thousands of rules, or grow when parsed.
    pub async fn with_costly_reports(&self, counts: NoiseCounts) -> Result<[Scanners; 3]> {
        let stalled = nmap(STALLED, counts.stalled, through_webhook(STALLED), PORTS_IN_8_MIB);
        let ruled = nmap(RULES, counts.ruled, json!({}), PORTS_UNDER_1_MIB);
        let report = nuisance::trivy_report(1 << 20, 8000);
        let trivy =
            Crowd { namespace: TRIVY, count: counts.trivy, spec: json!({}), format: "trivy-json", report };
        let manifests = &self.manifests;
        Ok([stalled.gather(manifests).await?, ruled.gather(manifests).await?, trivy.gather(manifests).await?])
    }

    pub async fn behind_hung_webhook(&self, count: usize) -> Result<Scanners> {
        nmap(HUNG, count, through_webhook(HUNG), USUAL_PORTS.get()).gather(&self.manifests).await
    }

    pub async fn filling_the_pool(&self, count: usize) -> Result<Scanners> {
        nmap(POOLED, count, json!({"priority": i32::MAX}), USUAL_PORTS.get()).gather(&self.manifests).await
    }

    /// Past today's limits, as an earlier release would have stored them.
    pub async fn store_oversized(&self, counts: NoiseCounts) -> Result<()> {
        let bulky = (0..counts.bulky).map(|it| nuisance::scan_with_volumes(&format!("bulky-{it}"), 40_000));
        // From 5 KB of room down to 1 KB, since each write of the operator fails at another size.
        let room = |number| 5000 - number * 4000 / counts.brimful;
        let brimful =
            (0..counts.brimful).map(|it| nuisance::scan_near_etcd_limit(&format!("brimful-{it}"), room(it)));
        for scan in bulky.chain(brimful) {
            self.manifests.post(OVERSIZED, &nuisance::unchecked(scan)).await?;
        }
        Ok(())
    }
}

fn nmap(namespace: &'static str, count: usize, spec: Value, ports: u16) -> Crowd {
    let report = Target { host: "noise.test".into(), ports }.report();
    Crowd { namespace, count, spec, format: "nmap-xml", report }
}
