//! A real Prometheus with a release's alert rules, to ask what the alerts and the dashboard ask.

use std::collections::BTreeSet;
use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use scanmill_e2e::Release;
use scanmill_testkit::tools::{self, Tool};
use scanmill_testkit::{Cluster, Server, eventually, free_address, get, scratch_dir, workspace_path};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Prometheus {
    api: Url,
    namespace: String,
    _server: Server,
    _dir: TempDir,
}

impl Prometheus {
    /// Scrapes `replicas` and `store` with the labels that a ServiceMonitor gives them.
    pub async fn start(
        cluster: &Cluster,
        release: &Release,
        replicas: &[String],
        store: &str,
    ) -> Result<Self> {
        let rule = release.clone().set("metrics.prometheusRule.enabled=true,metrics.dashboard.enabled=false");
        let rule = rule.flag("--show-only=templates/monitoring.yaml").render(cluster).await?;
        let (_, groups) = rule.split_once("\nspec:").context("the PrometheusRule has no spec")?;
        let job = |name, targets: Value| json!({"job_name": name, "static_configs": [{"targets": targets, "labels": {"namespace": release.namespace}}]});
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["alerts.yaml"],
            "scrape_configs": [job("scanmill", json!(replicas)), job("scanmill-store", json!([store]))],
        });
        let (dir, address) = (scratch_dir()?, free_address(Ipv4Addr::LOCALHOST)?);
        fs::write(dir.path().join("alerts.yaml"), groups)?;
        fs::write(dir.path().join("prometheus.yml"), config.to_string())?;

        let mut command = Command::new(tools::path(Tool::Prometheus)?);
        command.current_dir(dir.path()).env_clear().arg(format!("--web.listen-address={address}"));
        Ok(Self {
            api: format!("http://{address}/api/v1/").parse()?,
            namespace: release.namespace.clone(),
            _server: Server::start("prometheus", command, format!("http://{address}/-/ready")).await?,
            _dir: dir,
        })
    }

    /// Expects a healthy release of two replicas that has seen a Scan succeed and one fail, in a pool, and one on a runner.
    pub async fn check(&self) -> Result<()> {
        let expected =
            "count(scanmill_leader) == 2 and sum(scanmill_leader) == 1 and count(rate(up[1m])) == 3";
        eventually("both replicas are scraped, and one leads", async || self.has_answer(expected).await)
            .await?;

        let mut queries = self.alert_queries().await?;
        let dashboard: Value =
            serde_json::from_slice(&fs::read(workspace_path("deploy/chart/files/dashboard.json"))?)?;
        for target in items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"])) {
            let query = target["expr"].as_str().context("a panel has no query")?;
            let query = query.replace("$namespace", &self.namespace);
            let query = query.replace("$__rate_interval", "1m").replace("$__range", "6h");
            eventually("the panel has data", async || self.has_answer(&query).await).await?;
            queries.push(query);
        }

        let words = queries.iter().flat_map(|query| query.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let metrics: BTreeSet<_> = words
            .filter(|word| word.starts_with("scanmill_") || word.starts_with("securecodebox_"))
            .collect();
        assert!(metrics.len() > 15, "{metrics:?}");
        for metric in metrics {
            self.has_answer(metric).await?;
        }
        Ok(())
    }

    /// Waits until these alerts are pending. They would fire only minutes later.
    pub async fn notices(&self, alerts: &[&str]) -> Result<()> {
        for alert in alerts {
            let query = format!("ALERTS{{alertname='{alert}', namespace='{}'}}", self.namespace);
            eventually("the alert is pending", async || self.has_answer(&query).await).await?;
        }
        Ok(())
    }

    /// Waits until every rule has been evaluated and is quiet.
    async fn alert_queries(&self) -> Result<Vec<String>> {
        eventually("no alert is pending", async || {
            let answer = ask(self.api.join("rules")?).await?;
            let quiet = |rule: &Value| {
                ensure!(rule["health"] == "ok" && rule["state"] == "inactive", "{rule}");
                rule["query"].as_str().map(String::from).context("the rule has no query")
            };
            let queries: Vec<_> = items(&answer["groups"][0]["rules"]).map(quiet).collect::<Result<_>>()?;
            ensure!(!queries.is_empty(), "no rules are loaded");
            Ok(queries)
        })
        .await
    }

    async fn has_answer(&self, query: &str) -> Result<()> {
        let mut url = self.api.join("query")?;
        url.query_pairs_mut().append_pair("query", query);
        ensure!(items(&ask(url).await?["result"]).next().is_some(), "{query} gives nothing");
        Ok(())
    }
}

async fn ask(url: Url) -> Result<Value> {
    Ok(serde_json::from_str::<Value>(&get(url.as_str()).await?)?["data"].take())
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
