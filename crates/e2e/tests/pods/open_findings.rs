//! Two teams under discovery, and the life of one open port.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use scanmill_api::{ScanSeries, ScheduledScan};
use scanmill_e2e::objects::{merged, news_hook, nmap_type};
use scanmill_e2e::{Printed, Receiver, Release, Tenant, cli, with_grants_on};
use scanmill_testkit::{Browser, Cluster, Dashboard, Image, Operator, PodCluster, Store, binary, eventually};
use serde_json::json;

use crate::rig::pod_cluster;

const SERVER: &str = "
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - {name: httpd, image: 'localhost/busybox:test', command: [httpd, -f, -p, '8080'], readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}
";

/// The Service is scanned at its pod's address, since its own would answer for a pod that is gone.
const DISCOVERY: &str = "
apiVersion: v1
kind: Service
metadata: {name: web, annotations: {address: ADDRESS}}
spec: {clusterIP: None, ports: [{port: 8080}]}
---
apiVersion: scanmill.dev/v1
kind: DiscoveryPolicy
metadata: {name: ports}
spec:
  targets: {type: ServicePort}
  generate:
  - name: nmap
    interval: 24h
    successfulJobsHistoryLimit: 1
    scanSpec: {scanType: nmap, parameters: [-n, -sT, --open, '-p8080,9090', '{{object.metadata.annotations.address}}']}
";

const GATE: &str = "findings --field port=9090 --fail-on informational";

struct Team {
    tenant: Tenant,
    /// Has rights in this namespace alone.
    member: Cluster,
    slack: Receiver,
}

impl Team {
    async fn sees_all_that_in_the_dashboard(&self) -> Result<()> {
        let Some(mut browser) = Browser::start() else { return Ok(()) };
        let dashboard = Dashboard::start(&binary("scanmill")?, &self.member, &[]).await?;
        browser.visit(&dashboard.link);
        browser.shows("#doubts a, #coverage", &["is incomplete", "0 of 1"]).await?;
        browser.enter("#trend a[data-tone=fixed]");
        browser.shows("#page .where", &[":9090"]).await?;
        browser.enter("#doubts a");
        browser.shows("#log", &["Nmap done"]).await
    }

    async fn move_in(pods: &PodCluster, tenant: Tenant) -> Result<Self> {
        let (slack, admin) = (Receiver::start_on(pods.host_ip()).await?, &tenant.cluster);
        let name = format!("member-of-{}", tenant.namespace);
        let stand_in = format!("--user=scanmill:discovery:{}", tenant.namespace);
        admin
            .kubectl(&[
                "create",
                "rolebinding",
                "team",
                "--clusterrole=cluster-admin",
                &stand_in,
                "--user",
                &name,
            ])
            .await?;
        let member =
            admin.as_user(&name, &["system:authenticated"]).await?.in_namespace(&tenant.namespace).await?;
        let on_runners = merged(nmap_type(), json!({"spec": {"runners": {"max": 1}}}));
        tenant.put([on_runners, news_hook("tell", &[json!({"endPoint": slack.url})])]).await?;
        tenant.apply(&[SERVER]).await?;
        admin.kubectl(&["wait", "pod/web", "--for=condition=Ready", "--timeout=3m"]).await?;
        let address = tenant
            .api::<Pod>()
            .get("web")
            .await?
            .status
            .and_then(|it| it.pod_ip)
            .context("it has no address")?;
        tenant.apply(&[&DISCOVERY.replace("ADDRESS", &address)]).await?;
        let covered = async || cli(&member, "coverage --fail-on-gaps", 0).await;
        eventually("the Service is scanned", covered).await?.says(&["1 of 1"])?;
        Ok(Self { tenant, member, slack })
    }

    async fn on_server(&self, command: &str) -> Result<()> {
        self.tenant.cluster.kubectl(&["exec", "web", "--", "sh", "-c", command]).await.map(drop)
    }

    /// Runs the schedule now, and gives the messages that this brought.
    async fn scan(&self, code: i32) -> Result<Vec<String>> {
        let told = self.slack.messages().await.len();
        let schedule = self.tenant.list::<ScheduledScan>().await?.pop().context("there is no schedule")?;
        self.runs(&format!("trigger {} --wait", schedule.name_any()), code).await?;
        Ok(self.slack.messages().await.split_off(told))
    }

    async fn runs(&self, line: &str, code: i32) -> Result<Printed> {
        cli(&self.member, line, code).await
    }

    async fn ports(&self, line: &str, code: i32) -> Result<Vec<serde_json::Value>> {
        self.runs(&format!("{line} -o json"), code).await?.each("/attributes/port")
    }
}

#[tokio::test]
async fn a_port_opens_is_told_of_once_is_accepted_until_that_lapses_and_is_fixed() -> Result<()> {
    let Some(pods) = pod_cluster().await? else { return Ok(()) };
    let (shop, bank) = (
        Tenant::new(pods, pods.namespace().await?).await?,
        Tenant::new(pods, pods.namespace().await?).await?,
    );
    let (namespaces, store) =
        (format!("{},{}", shop.namespace, bank.namespace), Store::start_on(pods.host_ip()).await?);
    let identity = Release::new(&shop.namespace)
        .set(&format!("namespaces={{{namespaces}}}"))
        .identity(&shop.cluster)
        .await?;
    let operator = Operator::on(&identity)?.args(["--namespaces", &namespaces]).envs(store.env());
    let operator = operator.envs([("LURKER_IMAGE", Image::LURKER), ("SCANMILL_IMAGE", Image::SCANMILL)]);
    let _operator = with_grants_on(operator, pods.host_ip()).start().await?;
    let (shop, bank) = tokio::try_join!(Team::move_in(pods, shop), Team::move_in(pods, bank))?;
    shop.runs(GATE, 0).await?;

    shop.on_server("httpd -p 9090").await?;
    let told = shop.scan(0).await?;
    assert!(
        told.len() == 1 && told[0].contains("has 1 new finding") && told[0].contains(":9090, on "),
        "{told:?}"
    );
    assert!(told[0].contains("/Service/web"), "{told:?}");
    assert_eq!(shop.scan(0).await?, [""; 0]);
    shop.runs(GATE, 3).await?;
    assert_eq!((bank.ports("findings", 0).await?, bank.slack.messages().await.len()), (vec![json!(8080)], 1));
    bank.runs(&format!("findings -n {}", shop.tenant.namespace), 1).await?.says(&["forbidden"])?;

    let accept = "accept --field port=9090 --name admin-port --reason temporary --for";
    shop.runs(&format!("{accept} 1h"), 0).await?;
    shop.runs(GATE, 0).await?.says(&["1 excepted", "temporary"])?;
    shop.runs(&format!("{accept} 3s"), 0).await?;
    eventually("the exception has lapsed", async || shop.runs(GATE, 3).await).await?;

    shop.on_server("kill $(ps -o pid,args | awk '/[h]ttpd -p 9090/ {print $1}')").await?;
    assert_eq!(shop.scan(0).await?, [""; 0]);
    shop.runs(GATE, 0).await?;
    assert_eq!(shop.ports("findings --fixed", 0).await?, [9090]);

    shop.tenant.cluster.kubectl(&["delete", "pod/web"]).await?;
    let is_down = async || {
        let told = shop.scan(4).await?;
        ensure!(told.len() == 1 && told[0].contains("is incomplete"), "{told:?}");
        Ok(())
    };
    eventually("the target is down", is_down).await?;
    assert_eq!(
        (shop.ports("findings", 4).await?, shop.ports("findings --fixed", 4).await?),
        (vec![json!(8080)], vec![json!(9090)])
    );
    let not_reached =
        async || shop.runs("coverage --fail-on-gaps", 4).await?.says(&["0 of 1", "NotReached"]).map(drop);
    eventually("the team sees that", not_reached).await?;
    assert_eq!(shop.tenant.list::<ScanSeries>().await?.len(), 1);
    shop.sees_all_that_in_the_dashboard().await
}
