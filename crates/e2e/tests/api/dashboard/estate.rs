//! A cluster whose teams have been scanning for a month. The vulnerabilities are made up.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use kube::api::{Patch, PatchParams};
use scanmill_api::{Scan, ScanState, labels};
use scanmill_e2e::objects::{merged, nmap_type, scan};
use scanmill_e2e::{Release, Tenant, install_crds, nmap_report, with_grants};
use scanmill_testkit::{Cluster, ControlPlane, ControlPlaneOptions, Operator, Store, eventually};
use serde_json::{Value, json};

use crate::discovery::{grant_stand_in, policy, service};

pub const MARKUP: &str = "<img src=x onerror=document.title=1><b>bold</b>";

const FLAWS: [[&str; 5]; 8] = [
    ["CRITICAL", "libssl3", "3.0.11", "3.0.15", "A crafted certificate overflows a buffer"],
    ["HIGH", "tar", "1.34", "1.35", "An archive can overwrite files outside its folder"],
    ["HIGH", "libxml2", "2.9.14", "2.9.16", "Memory is used after it is freed"],
    ["MEDIUM", "curl", "7.88.1", "8.4.0", "Credentials follow a redirect to another host"],
    ["MEDIUM", "zlib1g", "1.2.13", "", "A long header is read past its end"],
    ["LOW", "bash", "5.2.15", "5.2.21", "The history file can be read by other users"],
    ["LOW", "coreutils", "9.1", "", "A race lets a link be followed"],
    ["HIGH", "libc6", "2.36", "2.37", "A long host name crashes the resolver"],
];

/// How many days ago a run was, and the places in [`FLAWS`] of what it found.
type Run = (i64, &'static [usize]);

pub struct Estate {
    pub plane: ControlPlane,
    pub shop: Tenant,
    pub billing: Tenant,
    release: Release,
    pub store: Store,
    _operator: Operator,
}

impl Estate {
    /// With nothing scanned yet.
    pub async fn start() -> Result<Self> {
        let (plane, store) =
            (ControlPlane::start(ControlPlaneOptions::default()).await?, Store::start().await?);
        install_crds(&plane).await?;
        let release = Release::new(&plane.namespace().await?).set("discovery.enabled=true");
        release.install(&plane).await?;
        let identity = plane.as_service_account(&release.namespace, "scanmill").await?;
        let operator = with_grants(Operator::on(&identity)?.envs(store.env())).start().await?;
        let (shop, billing) = tokio::try_join!(team(&plane, "shop"), team(&plane, "billing"))?;
        Ok(Self { plane, shop, billing, release, store, _operator: operator })
    }

    /// That leaves 15 findings open in `shop`, 9 in `billing` and 4 in `platform`.
    pub async fn scan_for_a_month(&self) -> Result<()> {
        let (shop, billing, platform) = (&self.shop, &self.billing, &team(&self.plane, "platform").await?);
        let histories: [(&Tenant, &str, &[Run]); 6] = [
            (
                shop,
                "web",
                &[(41, &[1, 3, 5]), (22, &[1, 3, 4, 5, 6]), (9, &[0, 1, 4, 5, 6]), (2, &[0, 1, 2, 4, 5])],
            ),
            (shop, "checkout", &[(27, &[2, 3, 6, 7]), (16, &[3, 4, 6]), (5, &[0, 3, 4, 5, 6])]),
            (billing, "invoices", &[(35, &[3, 7]), (19, &[1, 2, 3, 5, 7]), (7, &[1, 3, 5, 6, 7])]),
            (billing, "ledger", &[(25, &[0, 4, 6]), (12, &[4, 6]), (1, &[2, 3, 4, 6])]),
            (platform, "gateway", &[(28, &[1, 5]), (14, &[3, 5, 6]), (3, &[3, 5])]),
            (platform, "registry", &[(20, &[4, 7]), (6, &[4, 6])]),
        ];
        let series = histories.map(async |(team, name, runs)| {
            for run in runs {
                look(team, name, run).await?;
            }
            anyhow::Ok(())
        });
        tokio::try_join!(try_join_all(series), self.discover()).map(drop)
    }

    /// Of three Services, two are scanned and one has opted out.
    async fn discover(&self) -> Result<()> {
        let shop = &self.shop;
        grant_stand_in(shop).await?;
        shop.apply(&[&service("web"), &service("search"), &service("mail")]).await?;
        shop.cluster
            .kubectl(&["annotate", "service/mail", &format!("{}=true", labels::DISCOVERY_IGNORE)])
            .await?;
        shop.apply(&[&policy("DiscoveryPolicy", "services", "type: ServicePort", "{{target.host}}", "")])
            .await?;
        for (host, ports) in [("web.", &[80, 443][..]), ("search.", &[9200])] {
            let find = async || {
                let is_its = |it: &Scan| it.spec.parameters.first().is_some_and(|it| it.starts_with(host));
                shop.list::<Scan>().await?.into_iter().find(is_its).context("it has none")
            };
            shop.deliver(eventually("the Service has a Scan", find).await?.name(), nmap_report(ports))
                .await?;
        }
        Ok(())
    }

    /// A user with the chart's role `edit` or `view` in `shop`, and no other right.
    pub async fn member(&self, role: &str) -> Result<Cluster> {
        let (kubectl, name) = (&self.shop.cluster, format!("{role}-user"));
        let role = format!("--clusterrole=scanmill.{}:{role}", self.release.namespace);
        kubectl.kubectl(&["create", "serviceaccount", &name]).await?;
        let subject = format!("--serviceaccount=shop:{name}");
        kubectl.kubectl(&["create", "rolebinding", &name, &role, &subject]).await?;
        let user = self.plane.as_service_account("shop", &name).await?;
        eventually("the user has their rights", async || user.kubectl(&["get", "scans"]).await).await?;
        Ok(user)
    }
}

async fn team(plane: &Cluster, name: &str) -> Result<Tenant> {
    plane.kubectl(&["create", "namespace", name]).await?;
    let team = Tenant::new(plane, name.into()).await?;
    let trivy = json!({"metadata": {"name": "trivy"}, "spec": {"extractResults": {"type": "trivy-json"}}});
    team.put([nmap_type(), merged(nmap_type(), trivy)]).await?;
    Ok(team)
}

/// The Scan joins its series only once it has been dated back.
pub async fn look(team: &Tenant, series: &str, (days_ago, flaws): &Run) -> Result<()> {
    let (name, image) = (format!("{series}-{days_ago}"), format!("registry.example/{series}:1.4"));
    team.put([scan(&name, json!({"scanType": "trivy", "parameters": [image]}))]).await?;
    let flaw = |&place: &usize| {
        let [severity, package, installed, fixed, title] = FLAWS[place];
        json!({
            "VulnerabilityID": format!("CVE-2026-9000{place}"), "Severity": severity, "PkgName": package, "Title": title,
            "InstalledVersion": installed, "FixedVersion": fixed, "PrimaryURL": format!("https://advisories.example/{place}"),
            "Description": format!("{title}. Whoever can send input to {package} can use this, and needs no account."),
        })
    };
    let found: Value = flaws.iter().map(flaw).collect();
    let result =
        json!({"Target": format!("{image} (debian 12.5)"), "Class": "os-pkgs", "Vulnerabilities": found});
    let report = json!({"SchemaVersion": 2, "ArtifactName": image, "ArtifactType": "container_image", "Results": [result]});
    team.deliver(&name, report.to_string()).await?;

    let mut conditions = json!(team.reaches(&name, ScanState::Done).await?.conditions);
    for condition in conditions.as_array_mut().context("it has no conditions")? {
        condition["lastTransitionTime"] =
            format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(24 * days_ago)).into();
    }
    team.patch_status(&name, json!({"conditions": conditions})).await?;
    let label = Patch::Merge(json!({"metadata": {"labels": {labels::SERIES: series}}}));
    team.api::<Scan>().patch(&name, &PatchParams::default(), &label).await?;
    eventually("the run is in its series", async || {
        ensure!(team.reaches(&name, ScanState::Done).await?.series.is_some(), "it is not");
        Ok(())
    })
    .await
}
