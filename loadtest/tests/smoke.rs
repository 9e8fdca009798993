//! A small run of the whole harness, for correctness only.

use std::fs;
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
    command.arg("--out").arg(out.path()).arg("--scanmill").arg(&scanmill).arg("--peer").arg(&scanmill);
    command.args(["--peer-flag=operator", "--peer-crds"]).arg(workspace_path("deploy/crds.yaml"));
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let results: Value = serde_json::from_slice(&fs::read(out.path().join("results.json"))?)?;
    for (index, jobs) in [1.0, 4.0].into_iter().enumerate() {
        let run = &results["scenarios"][0]["series"][index]["runs"][0];
        assert_eq!(run["faults"], json!([]));
        assert_eq!(run["requests"]["POST scans"], 10.0);
        assert_eq!(run["requests"]["POST pods"], 10.0 * jobs);
    }
    assert_eq!(fs::read_to_string(out.path().join("index.html"))?.matches("<svg").count(), 6);
    Ok(())
}
