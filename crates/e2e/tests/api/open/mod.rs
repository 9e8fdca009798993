//! What is open now: series, exceptions, messages and the commands of day two.

mod day_two;
mod exceptions;
mod series;

use anyhow::{Result, ensure};
use scanmill_api::{ScanState, ScanStatus, labels};
use scanmill_e2e::objects::{labelled, scan};
use scanmill_e2e::{Tenant, cli, nmap_report};
use scanmill_testkit::{Cluster, eventually};
use serde_json::{Value, json};

fn run_of_web(name: &str, more: Value) -> Value {
    labelled(scan(name, more), json!({labels::SERIES: "web"}))
}

/// Takes a run of the series `web` to its end, with these ports open.
async fn look(tenant: &Tenant, name: &str, ports: &[u16]) -> Result<ScanStatus> {
    tenant.put([run_of_web(name, json!({}))]).await?;
    tenant.deliver(name, nmap_report(ports)).await?;
    tenant.reaches(name, ScanState::Done).await
}

/// The findings of open ports that a command prints, by port.
async fn ports(user: &Cluster, line: &str, code: i32) -> Result<Vec<(u64, Value)>> {
    let findings = cli(user, &format!("{line} -o json"), code).await?.each("")?;
    let mut ports: Vec<_> =
        findings.into_iter().filter_map(|it| Some((it["attributes"]["port"].as_u64()?, it))).collect();
    ports.sort_by_key(|(port, _)| *port);
    Ok(ports)
}

async fn numbers(user: &Cluster, line: &str, code: i32) -> Result<Vec<u64>> {
    Ok(ports(user, line, code).await?.into_iter().map(|(port, _)| port).collect())
}

/// Waits until `findings` has these ports open.
async fn comes_to(user: &Cluster, expected: &[u64]) -> Result<()> {
    eventually(&format!("{expected:?} are open"), async || {
        let open = numbers(user, "findings", 0).await?;
        ensure!(open == expected, "{open:?} are");
        Ok(())
    })
    .await
}

/// Dates have whole seconds.
async fn next_second() {
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
}
