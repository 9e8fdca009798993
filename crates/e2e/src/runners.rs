//! Plays the kubelet for runners, on a cluster that has none: each Job's real agent runs as a process.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use kube::api::ListParams;
use scanmill_api::labels;
use scanmill_testkit::{Process, Signal, binary, eventually, scratch_dir};
use serde_json::json;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::objects::{container_status, exited};
use crate::{AUDIENCE, PlayedJob, Tenant};

/// A scanner starts in its runner's results folder. `$SHARED` is a folder that all have in common.
pub struct PlayedRunners<'a> {
    tenant: &'a Tenant,
    shared: TempDir,
    /// By the name of the Job. `None` once it has ended.
    agents: RefCell<BTreeMap<String, Option<Rc<Agent>>>>,
}

pub struct Agent {
    pub process: Process,
    pub job: PlayedJob,
    pub token: String,
    _folder: TempDir,
}

impl<'a> PlayedRunners<'a> {
    pub fn new(tenant: &'a Tenant) -> Result<Self> {
        Ok(Self { tenant, shared: scratch_dir()?, agents: RefCell::default() })
    }

    pub fn shared(&self) -> &Path {
        self.shared.path()
    }

    /// The lines of a file in the shared folder.
    pub fn lines(&self, file: &str) -> Vec<String> {
        fs::read_to_string(self.shared().join(file)).unwrap_or_default().lines().map(Into::into).collect()
    }

    /// How many runners there have been.
    pub fn started(&self) -> usize {
        self.agents.borrow().len()
    }

    /// The agents that run.
    pub fn agents(&self) -> Vec<Rc<Agent>> {
        self.agents.borrow().values().flatten().cloned().collect()
    }

    /// Plays every runner for as long as `test` takes.
    pub async fn during<T>(&self, test: impl Future<Output = Result<T>>) -> Result<T> {
        let play = async {
            loop {
                eventually("the runners are played", async || Box::pin(self.step()).await).await?;
                sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::select! {
            outcome = Box::pin(test) => outcome,
            failure = Box::pin(play) => failure,
        }
    }

    async fn step(&self) -> Result<()> {
        let runners = ListParams::default().labels(&format!("{}=runner", labels::JOB_TYPE));
        let jobs = self.tenant.api::<Job>().list(&runners).await?.items;
        for agent in self.agents() {
            let (name, status) = (agent.job.job.name_any(), agent.process.exit_status()?);
            match (jobs.iter().any(|job| job.name_any() == name), status) {
                (true, None) => continue,
                (true, Some(status)) => {
                    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
                    let container = exited(&agent.job.pod_spec().containers[0].name, code, "Error");
                    agent.job.pod(json!({"phase": "Failed", "containerStatuses": [container]})).await?;
                }
                (false, None) => {
                    agent.process.signal(Signal::SIGTERM)?;
                    agent.process.signal(Signal::SIGCONT).ok();
                    continue;
                }
                (false, Some(_)) => {}
            }
            self.agents.borrow_mut().insert(name, None);
        }
        for job in jobs {
            if !self.agents.borrow().contains_key(&job.name_any()) {
                let (name, agent) =
                    (job.name_any(), self.start(PlayedJob::new(job, self.tenant.client.clone())).await?);
                self.agents.borrow_mut().insert(name, Some(Rc::new(agent)));
            }
        }
        Ok(())
    }

    async fn start(&self, job: PlayedJob) -> Result<Agent> {
        let (folder, token) = (scratch_dir()?, self.tenant.pod_token(&job, AUDIENCE).await?);
        let container = container_status(&job.pod_spec().containers[0].name, json!({"running": {}}));
        job.pod(json!({"phase": "Running", "containerStatuses": [container]})).await?;
        let results = folder.path().join("results");
        fs::create_dir(&results)?;
        fs::write(folder.path().join("token"), &token)?;
        let mut install = Command::new(binary("lurker")?);
        ensure!(
            install.env_clear().arg("install").arg(folder.path()).status()?.success(),
            "the agent is not installed"
        );
        let words = job.pod_spec().containers.remove(0).command.context("the runner has no command")?;
        let mut command = Command::new(binary("lurker")?);
        command.args(words[1..].iter().filter(|word| !word.contains("=/var/run/")));
        command.args(["--kit=..", "--token-file=../token", "--results-dir"]).arg(&results);
        command.current_dir(results).env_clear().env("PATH", "/usr/bin:/bin").env("SHARED", self.shared());
        Ok(Agent { process: Process::spawn("agent", command)?, job, token, _folder: folder })
    }
}
