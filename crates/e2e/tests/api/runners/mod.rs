//! Scans on runners, with the real agent as a process and a shell as the scanner.

mod mishaps;
mod sharing;

use std::fs;

use anyhow::{Context, Result, ensure};
use scanmill_api::{RunnerStatus, ScanState};
use scanmill_e2e::objects::{merged, scan, script};
use scanmill_e2e::{PlayedRunners, Tenant};
use scanmill_testkit::eventually;
use serde_json::Value;

/// A Scan that notes its start in the file `runs`, prints a line, and goes on until it is [`let_go`].
fn held(name: &str, more: Value) -> Value {
    let hold = format!(
        "echo {name} >> $SHARED/runs; echo began; while [ -d $SHARED -a ! -e $SHARED/{name} ]; do sleep 0.05; done; echo ended"
    );
    scan(name, merged(script(&hold, 80), more))
}

fn let_go(runners: &PlayedRunners, scan: &str) -> Result<()> {
    Ok(fs::write(runners.shared().join(scan), "")?)
}

/// Waits until just these Scans' commands have begun, in this order.
async fn have_run(runners: &PlayedRunners<'_>, scans: &[&str]) -> Result<()> {
    let what = format!("{scans:?} have run");
    let runs = eventually(&what, async || {
        let runs = runners.lines("runs");
        ensure!(runs.len() >= scans.len(), "{runs:?} have");
        Ok(runs)
    });
    assert_eq!(runs.await?, scans);
    Ok(())
}

async fn last_attempt(tenant: &Tenant, scan: &str) -> Result<RunnerStatus> {
    Ok(*tenant.reaches(scan, ScanState::Done).await?.runner.context("it had no runner")?)
}
