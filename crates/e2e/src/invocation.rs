//! One run of the `scanmill` command, as a user or a CI job sees it.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use scanmill_testkit::tools::{self, Tool};
use scanmill_testkit::{Cluster, PATIENCE, binary};
use serde_json::Value;
use tokio::process::Child;

pub struct Invocation(Child);

#[derive(Debug)]
pub struct Printed {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Invocation {
    /// `line` is split at spaces.
    pub fn start(identity: &Cluster, line: &str) -> Result<Self> {
        Self::of(identity.command(binary("scanmill")?), line)
    }

    /// In `folder`, with no cluster and with these scanners on the `PATH`.
    pub fn offline(folder: &Path, scanners: &[Tool], line: &str) -> Result<Self> {
        let path = tools::path_with(scanners, &[])?;
        let mut command = Command::new(binary("scanmill")?);
        command
            .current_dir(folder)
            .env("PATH", path)
            .env("KUBECONFIG", folder.join("none"))
            .env("TMPDIR", folder);
        Self::of(command, line)
    }

    pub fn of(mut command: Command, line: &str) -> Result<Self> {
        command.args(line.split(' ')).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(Self(tokio::process::Command::from(command).kill_on_drop(true).spawn()?))
    }

    pub fn id(&self) -> Option<u32> {
        self.0.id()
    }

    /// It is an error if it ends with another code.
    pub async fn exits(self, code: i32) -> Result<Printed> {
        let output =
            tokio::time::timeout(PATIENCE, self.0.wait_with_output()).await.context("it does not end")??;
        let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        let printed = Printed { code: output.status.code(), stdout, stderr };
        ensure!(printed.code == Some(code), "expected exit code {code}: {printed:#?}");
        Ok(printed)
    }
}

impl Printed {
    /// One field of each object in the JSON list on standard output.
    pub fn each(&self, pointer: &str) -> Result<Vec<Value>> {
        let objects: Vec<Value> = serde_json::from_str(&self.stdout)?;
        Ok(objects.iter().filter_map(|object| object.pointer(pointer).cloned()).collect())
    }

    /// It is an error if one of `parts` is in neither output.
    pub fn says(&self, parts: &[&str]) -> Result<&Self> {
        for part in parts {
            let (stdout, stderr) = (&self.stdout, &self.stderr);
            ensure!(
                stdout.contains(part) || stderr.contains(part),
                "{part:?} is not in:\n{stdout}\n{stderr}"
            );
        }
        Ok(self)
    }
}

/// Runs the command line to its end, which must come with `code`.
pub async fn cli(identity: &Cluster, line: &str, code: i32) -> Result<Printed> {
    Invocation::start(identity, line)?.exits(code).await
}
