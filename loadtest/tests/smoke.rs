//! A small run of the whole harness, for correctness only.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use scanmill_testkit::{binary, scratch_dir, workspace_path};
use serde_json::{Value, json};

/// scanmill stands in as the peer too, which makes it run the parser and hooks as Jobs.
#[test]
fn a_small_burst_ends_with_the_right_findings_from_built_ins_and_from_jobs() -> Result<()> {
    let (out, scanmill) = (scratch_dir()?, binary("scanmill")?);
    let mut command = Command::new(env!("CARGO_BIN_EXE_loadtest"));
    command.args(["burst", "--size=10", "--only=scanmill,peer", "--no-kwok", "--storage=store"]);
    command.arg("--scanmill").arg(&scanmill).arg("--peer").arg(&scanmill);
    command.args(["--peer-flag=operator", "--peer-crds"]).arg(workspace_path("deploy/crds.yaml"));
    let series = runs_of(command, out.path())?;
    for (index, jobs) in [1.0, 4.0].into_iter().enumerate() {
        let run = &series[index]["runs"][0];
        assert_eq!(run["faults"], json!([]));
        assert_eq!(run["requests"]["POST scans"], 10.0);
        assert_eq!(run["requests"]["POST pods"], 10.0 * jobs);
    }
    assert_eq!(fs::read_to_string(out.path().join("index.html"))?.matches("<svg").count(), 6);
    Ok(())
}

#[test]
fn a_small_burst_on_runners_ends_with_the_right_findings_and_few_pods() -> Result<()> {
    let out = scratch_dir()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_loadtest"));
    command.args(["commands", "--size=30", "--no-kwok", "--scanmill"]).arg(binary("scanmill")?);
    let run = &runs_of(command, out.path())?[0]["runs"][0];
    assert_eq!(run["faults"], json!([]));
    assert!(run["requests"]["POST pods"].as_f64().is_some_and(|pods| pods <= 8.0), "{run}");
    Ok(())
}

#[test]
fn a_new_leader_knows_what_a_few_series_have_open_without_reading_them() -> Result<()> {
    let out = scratch_dir()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_loadtest"));
    command.args(["open-findings", "--size=6", "--no-kwok", "--scanmill"]).arg(binary("scanmill")?);
    let run = &runs_of(command, out.path())?[0]["runs"][0];
    assert_eq!((&run["faults"], &run["requests"]["POST scanseries"]), (&json!([]), &json!(6.0)));
    Ok(())
}

/// Each subject's runs of the one scenario.
fn runs_of(mut command: Command, out: &Path) -> Result<Value> {
    let output = command.arg("--out").arg(out).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut results: Value = serde_json::from_slice(&fs::read(out.join("results.json"))?)?;
    Ok(results["scenarios"][0]["series"].take())
}
