//! Runs the programs that a release needs.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// What it prints. Its complaints go straight to the user.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let missing = || format!("cannot run {program}; docs/install.md says where to get it");
    let output = command.stderr(Stdio::inherit()).output().with_context(missing)?;
    ensure!(output.status.success(), "{program} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
