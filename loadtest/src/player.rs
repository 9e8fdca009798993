//! Does what the pods' programs would do, since simulated pods run none.
//!
//! A pod's uploads must come before its end. So the player writes that end itself, in place of kwok, and
//! the control plane sees the same two status writes for each pod.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use scanmill_findings::{Finding, Parser, Summary};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::agent::Agent;
use crate::api::{Api, CORE, JOBS, SCANS};
use crate::ledger::{Ledger, Mark};
use crate::manifests::HOOK_VALUE;
use crate::storage::Storage;
use crate::wire::{Container, Job, Pod, PodSpec, Work};

/// Enough to keep a busy API server's queue full, and few enough to need few connections.
const PODS_AT_ONCE: usize = 48;
const ANNOUNCEMENT_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Player {
    api: Api,
    storage: Storage,
    ledger: Ledger,
    turns: Arc<Semaphore>,
    /// There is no kwok to start pods and to remove deleted ones.
    is_kubelet: bool,
    holds_scanners: bool,
}

impl Player {
    pub fn new(api: Api, storage: Storage, ledger: Ledger, is_kubelet: bool, holds_scanners: bool) -> Self {
        Self {
            api,
            storage,
            ledger,
            turns: Arc::new(Semaphore::new(PODS_AT_ONCE)),
            is_kubelet,
            holds_scanners,
        }
    }

    pub fn play_pod(&self, pod: Pod) {
        let (player, path) = (self.clone(), pod.metadata.path(CORE, "pods"));
        if pod.metadata.deletion_timestamp.is_some() {
            if self.is_kubelet {
                self.spawn(async move { player.api.delete_now(&path).await });
            }
        } else if pod.status.phase == "Pending" && self.is_kubelet {
            self.spawn(async move { player.api.patch_status(&path, pod_status(&pod.spec, true)).await });
        } else if pod.status.phase == "Running"
            && let Some(work) = pod.spec.work()
            && self.begins(&pod, &work)
        {
            if let Work::Serve { grants } = work {
                let (storage, ledger) = (self.storage.clone(), self.ledger.clone());
                tokio::spawn(Agent { storage, ledger, grants }.serve(self.api.clone(), pod.metadata));
                return;
            }
            self.spawn(async move {
                player.perform(&pod.metadata.namespace, work).await?;
                player.api.patch_status(&path, pod_status(&pod.spec, false)).await
            });
        }
    }

    /// Notes that the pod runs, and says whether its work is to be done now.
    fn begins(&self, pod: &Pod, work: &Work) -> bool {
        let job = pod.metadata.owner().unwrap_or_default().to_owned();
        let is_new = self.ledger.book.lock().pods.insert(pod.metadata.uid.clone(), job).is_none();
        let Work::Scan { target, .. } = work else { return is_new };
        self.ledger.mark(&target.host, Mark::Running);
        let is_measured =
            self.ledger.book.lock().entries.get(&target.host).is_some_and(|it| it.group.is_some());
        is_new && !(self.holds_scanners && is_measured)
    }

    /// Plays the Job controller as well.
    pub fn play_job(&self, job: Job, work: Work) {
        let player = self.clone();
        self.spawn(async move {
            if let Work::Scan { target, .. } = &work {
                player.ledger.mark(&target.host, Mark::Running);
            }
            player.perform(&job.metadata.namespace, work).await?;
            player.api.patch_status(&job.metadata.path(JOBS, "jobs"), job_success()).await
        });
    }

    fn spawn(&self, act: impl Future<Output = Result<()>> + Send + 'static) {
        let (turns, ledger) = (self.turns.clone(), self.ledger.clone());
        tokio::spawn(async move {
            let _turn = turns.acquire().await;
            if let Err(error) = act.await {
                ledger.fault(format!("a pod could not be played: {error:#}"));
            }
        });
    }

    async fn perform(&self, namespace: &str, work: Work) -> Result<()> {
        let role = work.role().to_owned();
        let (scan, upload, (findings, summary)) = match work {
            Work::Scan { target, upload } => {
                if let Some(url) = upload {
                    self.storage.put(&url, target.report()).await?;
                }
                self.ledger.mark(&target.host, Mark::Uploaded);
                return Ok(());
            }
            Work::Serve { .. } => bail!("a runner needs a pod"),
            Work::Parse { scan, report, upload } => {
                let report = self.storage.get(&report).await?;
                (scan, upload, spawn_blocking(move || parse(&report)).await??)
            }
            Work::Hook { scan, attribute, findings, upload } => {
                let findings = self.storage.get(&findings).await?;
                (scan, upload, spawn_blocking(move || update_field(&findings, &attribute)).await??)
            }
        };
        self.storage.put(&upload, findings).await?;
        // No real pod is so quick that it writes before the operator has recorded its Job.
        timeout(ANNOUNCEMENT_PATIENCE, self.ledger.announcement_of(&scan, &role)).await.ok();
        // Stock parser and hook images report their counts themselves.
        let path = format!("{SCANS}/namespaces/{namespace}/scans/{scan}");
        self.api.patch_status(&path, json!({"findings": scanmill_plan::counts::stats(summary)})).await
    }
}

fn parse(report: &[u8]) -> Result<(Vec<u8>, Summary)> {
    let (parser, mut findings) = (Parser::named("nmap-xml").context("there is no nmap parser")?, Vec::new());
    let summary = parser.convert(report, &scanmill_findings::Context::default(), &mut findings, u64::MAX)?;
    Ok((findings, summary))
}

fn update_field(findings: &[u8], attribute: &str) -> Result<(Vec<u8>, Summary)> {
    let (mut findings, mut summary): (Vec<Finding>, _) =
        (serde_json::from_slice(findings)?, Summary::default());
    for finding in &mut findings {
        finding["attributes"][attribute] = HOOK_VALUE.into();
        summary.add(finding);
    }
    Ok((serde_json::to_vec(&findings)?, summary))
}

/// What the Job controller reports of a Job whose pod has succeeded.
pub fn job_success() -> Value {
    let now = now();
    let conditions = ["SuccessCriteriaMet", "Complete"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
    json!({"succeeded": 1, "startTime": now, "completionTime": now, "conditions": conditions})
}

/// What a kubelet reports of a pod that runs, or else of one that has succeeded.
fn pod_status(pod: &PodSpec, runs: bool) -> Value {
    let now = now();
    let (phase, ready, state) = if runs {
        ("Running", "True", json!({"running": {"startedAt": now}}))
    } else {
        let exit = json!({"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now});
        ("Succeeded", "False", json!({"terminated": exit}))
    };
    let statuses = |containers: &[Container]| -> Value {
        let status = |it: &Container| json!({"name": it.name, "image": it.image, "ready": runs, "started": runs, "restartCount": 0, "state": state});
        containers.iter().map(status).collect()
    };
    json!({
        "phase": phase,
        "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": now}],
        "containerStatuses": statuses(&pod.containers),
        "initContainerStatuses": statuses(&pod.init_containers),
    })
}

pub fn now() -> String {
    Timestamp::now().strftime("%FT%TZ").to_string()
}
