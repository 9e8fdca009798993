//! Plays every Job of the run, and keeps the record by which it is judged.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::future::try_join_all;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
use scanmill_api::labels;
use scanmill_e2e::{AUDIENCE, PlayedJob, PlayedRunners, Tenant, nmap_report};
use scanmill_testkit::{eventually, get, http_client};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Case, RUNS};

pub const HOOK: &str = "read-and-write-hook";

pub struct Player<'a> {
    tenant: &'a Tenant,
    runners: &'a PlayedRunners<'a>,
    played: RefCell<Vec<Run>>,
}

struct Run {
    case: Case,
    role: String,
    /// The Job's first and last resource version. They are etcd's revisions, so they order all Jobs' events.
    span: [u64; 2],
}

impl<'a> Player<'a> {
    pub fn new(tenant: &'a Tenant, runners: &'a PlayedRunners) -> Self {
        Self { tenant, runners, played: RefCell::default() }
    }

    /// Returns only if a Job cannot be played.
    pub async fn play(&self, mut dice: Rng) -> Result<()> {
        let (jobs, running) = (self.tenant.api::<Job>(), ListParams::default().fields("status.successful=0"));
        let running = running.labels(&format!("{}!=runner", labels::JOB_TYPE));
        loop {
            let mut due =
                eventually("Jobs are listed", async || Ok(jobs.list(&running).await?.items)).await?;
            due.retain(|_| dice.bool());
            try_join_all(due.into_iter().map(|job| self.finish(job))).await?;
            sleep(Duration::from_millis(100)).await;
        }
    }

    async fn finish(&self, job: Job) -> Result<()> {
        let (jobs, name, created) = (self.tenant.api::<Job>(), job.name_any(), version(&job)?);
        let (case, role) =
            (Case::named(&job.owner_references()[0].name)?, job.labels()[labels::JOB_TYPE].clone());
        let pod = PlayedJob::new(job, self.tenant.client.clone());
        let token =
            eventually("the pod has a token", async || self.tenant.pod_token(&pod, AUDIENCE).await).await?;
        let urls = eventually("the pod has its URLs", async || pod.ask_for_urls(&token).await).await?;
        let output = eventually("the Job has its input", async || output(&urls, case, &role).await).await?;
        let upload = async || {
            Ok(http_client()?
                .put(&urls[urls.len() - 1])
                .body(output.clone())
                .send()
                .await?
                .error_for_status()?)
        };
        eventually("the Job stores its output", upload).await?;
        // The run can end the moment that the operator sees this Job succeed.
        let index = self.played.borrow().len();
        self.played.borrow_mut().push(Run { case, role: role.clone(), span: [created, u64::MAX] });
        let ended = eventually("the Job succeeds", async || {
            // It is refused if an attempt whose reply was lost took effect.
            let attempt = pod.succeed().await;
            let job = jobs.get(&name).await?;
            ensure!(job.status.as_ref().is_some_and(|status| status.succeeded.is_some()), "{attempt:?}");
            version(&job)
        });
        let ended = ended.await?;
        self.played.borrow_mut()[index].span[1] = ended;
        // As with a Job's TTL of 0. Its name is free again, so nothing but the operator prevents a second run.
        if role == "scanner" && case.0.is_multiple_of(2) {
            jobs.delete(&name, &DeleteParams::background()).await.ok();
        }
        Ok(())
    }

    /// Gives up only when no scanner at all ends any more.
    pub async fn has_ended_scanners(&self, count: usize) -> Result<()> {
        let on_runners = || HashSet::<_>::from_iter(self.runners.lines(RUNS)).len();
        let ended = || self.scanner_spans().iter().filter(|span| span[1] < u64::MAX).count() + on_runners();
        while let before = ended()
            && before < count
        {
            eventually("another scanner ends", async || (ended() > before).then_some(()).context("none has"))
                .await?;
        }
        Ok(())
    }

    /// How many Jobs ran for each Scan and role, and under [`RUNS`] how many commands on runners.
    pub fn runs(&self) -> HashMap<(u16, String), usize> {
        let mut runs = HashMap::new();
        for run in self.played.borrow().iter() {
            *runs.entry((run.case.0, run.role.clone())).or_default() += 1;
        }
        for case in self.runners.lines(RUNS) {
            *runs.entry((case.parse().unwrap(), RUNS.into())).or_default() += 1;
        }
        runs
    }

    pub fn most_scanners_at_once(&self) -> usize {
        let spans = self.scanner_spans();
        let running_at =
            |moment| spans.iter().filter(|[start, end]| (*start..*end).contains(&moment)).count();
        spans.iter().map(|[start, _]| running_at(*start)).max().unwrap_or_default()
    }

    fn scanner_spans(&self) -> Vec<[u64; 2]> {
        self.played.borrow().iter().filter(|run| run.role == "scanner").map(|run| run.span).collect()
    }
}

async fn output(urls: &[String], case: Case, role: &str) -> Result<String> {
    match role {
        "scanner" => Ok(nmap_report(&[case.0])),
        "parser" => {
            ensure!(get(&urls[0]).await? == nmap_report(&[case.0]), "it was given another report");
            let id = format!("00000000-0000-4000-8000-{:012}", case.0);
            let attributes = json!({"port": case.0});
            Ok(json!([{"id": id, "name": "Port", "category": "Port", "severity": "LOW", "attributes": attributes}])
                .to_string())
        }
        _ => {
            let mut findings: Vec<Value> = serde_json::from_str(&get(&urls[1]).await?)?;
            for counted in findings.iter_mut().map(|finding| &mut finding["attributes"]["counted"]) {
                *counted = json!(counted.as_u64().unwrap_or_default() + 1);
            }
            Ok(json!(findings).to_string())
        }
    }
}

fn version(job: &Job) -> Result<u64> {
    Ok(job.resource_version().unwrap_or_default().parse()?)
}
