//! Runs a program to its end, and turns a failure into an error that quotes what it said.

use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;

/// Blocks until the program ends, and returns its standard output.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let output = command.output();
    stdout_of(command, output)
}

/// Gives the program `input`, and returns its standard output.
pub(crate) async fn feed(command: Command, input: &str) -> Result<String> {
    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let output = async {
        let mut child = command.spawn()?;
        let stdin = child.stdin.take();
        // A program that stops reading explains itself better than the broken pipe would.
        let write = async { stdin?.write_all(input.as_bytes()).await.ok() };
        tokio::join!(write, child.wait_with_output()).1
    }
    .await;
    stdout_of(command.as_std(), output)
}

fn stdout_of(command: &Command, output: std::io::Result<Output>) -> Result<String> {
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    let line = words.join(" ".as_ref());
    let Output { status, stdout, stderr } =
        output.with_context(|| format!("cannot run {}", line.display()))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    ensure!(status.success(), "{} ended with {status}\n{stdout}{stderr}", line.display());
    Ok(stdout.into_owned())
}
