//! No result is lost, forged or sent twice.

mod access;
mod hooks;
mod restore;
mod storage;
mod upgrade;

use anyhow::{Context, Result};
use scanmill_api::{Scan, ScanState, ScanStatus};
use scanmill_e2e::objects::{nmap_type, object, plain_scan};
use scanmill_e2e::{Tenant, nmap_report};
use scanmill_testkit::eventually;
use serde_json::{Value, json};

/// Takes a new Scan to its end, with two findings.
async fn finish(tenant: &Tenant, name: &str) -> Result<ScanStatus> {
    tenant.put([nmap_type(), plain_scan(name)]).await?;
    tenant.deliver(name, nmap_report(&[80])).await?;
    tenant.reaches(name, ScanState::Done).await
}

fn daily() -> Value {
    object("ScheduledScan", "daily", json!({"interval": "24h", "scanSpec": plain_scan("")["spec"]}))
}

/// Applies [`daily`], ends the scanner of its first run with two findings, and gives that run's name.
async fn scan_daily(tenant: &Tenant) -> Result<String> {
    tenant.put([nmap_type(), daily()]).await?;
    let run = eventually("it has a run", async || tenant.list::<Scan>().await?.pop().context("it has none"))
        .await?;
    tenant.deliver(run.name(), nmap_report(&[80])).await?;
    Ok(run.name().into())
}
