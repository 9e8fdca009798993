//! `scanmill explain`: all that the cluster knows of why a Scan stands where it does.

mod jobs;
mod placement;

use anyhow::Result;
use clap::Args;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::ResourceExt;
use kube::api::ListParams;
use scanmill_api::{RunnerStatus, Scan, ScanCondition, ScanState, labels};
use scanmill_plan::cascade::{CHAIN, PARENT_SCAN};
use scanmill_plan::lifecycle::NO_RUNNER;
use scanmill_plan::owner::owns;
use scanmill_transfer::Client;
use serde::Serialize;

use crate::cluster::{Cluster, Connection, Kind, Name};
use crate::output::{self, Output};
use crate::progress;

/// The latest of each object's Events and of each Job's pods.
const MAX_SHOWN: usize = 8;
const OUTPUT_LINES: usize = 20;

#[derive(Debug, Args)]
pub struct Explain {
    /// A Scan, or scheduledscan/NAME for its latest run
    scan: Name,
    /// The form of the output [default: text]
    #[arg(short, long, value_name = "FORMAT", value_parser = Output::of_objects())]
    output: Option<Output>,
    #[command(flatten)]
    connection: Connection,
}

/// One object, and those under it.
#[derive(Default, Serialize)]
pub(super) struct Account {
    kind: &'static str,
    name: String,
    state: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    placement: Vec<placement::Origin>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    events: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Account>,
    /// The last lines that a failed scanner printed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    output: Vec<String>,
}

impl Explain {
    pub async fn run(self) -> Result<()> {
        let cluster = self.connection.open().await?;
        let scan = cluster.latest(&self.scan).await?;
        let account = gather(&cluster, &scan).await;
        match self.output {
            Some(output) => output::print(&account, output),
            None => output::print_lines(account.lines()),
        }
    }
}

pub(super) async fn gather(cluster: &Cluster, scan: &Scan) -> Account {
    let mut account = Account { notes: notes(scan), ..Account::new("Scan", scan, progress::standing(scan)) };
    account.add_events(cluster, scan).await;
    let policies =
        cluster.everywhere().list(&ListParams::default()).await.map(|all| all.items).unwrap_or_default();
    let params = ListParams::default().labels(labels::JOB_TYPE);
    let runner = scan.runner().map(|runner| &runner.job_name);
    let is_its = |job: &Job| owns(&scan.metadata, &job.metadata) || job.metadata.name.as_ref() == runner;
    for job in account.find(cluster, params, is_its).await {
        let mut part = jobs::job(scan, &job, &policies);
        part.add_events(cluster, &job).await;
        let params = ListParams::default().labels(&format!("job-name={}", job.name_any()));
        for pod in latest(&part.find(cluster, params, |pod: &Pod| owns(&job.metadata, &pod.metadata)).await) {
            let mut leaf = jobs::pod(pod);
            leaf.add_events(cluster, pod).await;
            part.parts.push(leaf);
        }
        account.parts.push(part);
    }
    let has_failed_attempt = scan.runner().is_some_and(|runner| runner.message.is_some());
    if has_failed_attempt || scan.state() == ScanState::Errored || scan.incompleteness().is_some() {
        account.add_output(cluster, scan).await;
    }
    account
}

fn notes(scan: &Scan) -> Vec<String> {
    let mut notes = Vec::new();
    if let (Some(parent), Some(chain)) = (scan.annotations().get(PARENT_SCAN), scan.annotations().get(CHAIN))
    {
        notes.push(format!("Started by Scan {parent}, through the rules {chain}."));
    }
    if scan.metadata.deletion_timestamp.is_some() {
        notes.push(format!(
            "It is being deleted, and waits for the finalizers {}.",
            scan.finalizers().join(", ")
        ));
    }
    let Some(status) = scan.status.as_ref().filter(|status| status.state.is_some()) else {
        notes.push("No operator has taken it up. Is one running, and does it serve this namespace?".into());
        notes.push("If its ScanType has runners, it may be in a line for them that moves fast.".into());
        return notes;
    };
    match status.condition(ScanCondition::Started).map(|it| (&*it.reason, &*it.message)) {
        Some(("Queued", NO_RUNNER)) => {
            notes.push("All runners are taken: its ScanType's runners.max is the limit.".into());
        }
        Some(("Queued", _)) => {
            notes.push("It waits for a slot: `kubectl get scanpools` shows the limits.".into());
        }
        Some(("JobCreated", why)) if !why.is_empty() => notes.push(format!("{why}.")),
        _ => {}
    }
    if let Some(RunnerStatus { job_name, attempt, outcome, message, .. }) =
        scan.runner().filter(|it| !it.job_name.is_empty())
    {
        let outcome = outcome.map(|outcome| format!(": {}", outcome.name())).unwrap_or_default();
        notes.push(told(&format!("Attempt {attempt}, on runner {job_name}{outcome}"), message.as_ref()));
    }
    for hook in status.hooks() {
        let place = hook.job_name.as_ref().map(|job| format!(" in Job {job}")).unwrap_or_default();
        notes.push(told(&format!("Hook {}: {:?}{place}", hook.hook_name, hook.state), hook.message.as_ref()));
    }
    notes
}

impl Account {
    fn new(kind: &'static str, object: &impl ResourceExt, state: String) -> Self {
        Self { kind, name: object.name_any(), state, ..Self::default() }
    }

    /// The oldest first. What the user may not see is noted, and the rest is still shown.
    async fn find<K: Kind>(
        &mut self,
        cluster: &Cluster,
        params: ListParams,
        keep: impl Fn(&K) -> bool,
    ) -> Vec<K> {
        let found = cluster.list(params, keep).await;
        let mut found =
            found.inspect_err(|error| self.notes.push(format!("Not shown: {error:#}"))).unwrap_or_default();
        found.sort_by_key(ResourceExt::creation_timestamp);
        found
    }

    async fn add_events(&mut self, cluster: &Cluster, object: &impl ResourceExt) {
        let params =
            ListParams::default().fields(&format!("involvedObject.uid={}", object.uid().unwrap_or_default()));
        let events =
            self.find(cluster, params, |event: &Event| event.type_.as_deref() == Some("Warning")).await;
        let describe = |event: &Event| {
            let count = event.series.as_ref().and_then(|series| series.count).or(event.count);
            let times =
                count.filter(|&count| count > 1).map(|count| format!(" ({count} times)")).unwrap_or_default();
            told(&format!("{}{times}", event.reason.as_deref().unwrap_or_default()), event.message.as_ref())
        };
        self.events = latest(&events).iter().map(describe).collect();
    }

    async fn add_output(&mut self, cluster: &Cluster, scan: &Scan) {
        match cluster.kept_output(&Client::new(), scan).await {
            Ok(output) => {
                self.output = output.text().lines().rev().take(OUTPUT_LINES).map(Into::into).collect();
            }
            Err(error) => self.notes.push(format!("Not shown: the scanner's output: {error:#}")),
        }
        self.output.reverse();
    }

    fn lines(&self) -> Vec<String> {
        let origins = self.placement.iter().map(ToString::to_string);
        let events = self.events.iter().map(|event| format!("Warning {event}"));
        let parts = self.parts.iter().flat_map(Self::lines);
        let title = self.output.first().map(|_| "The scanner's output ends with:".to_owned());
        let output = title.into_iter().chain(self.output.iter().map(|line| format!("  | {line}")));
        let below = self.notes.iter().cloned().chain(origins).chain(events).chain(parts).chain(output);
        let heading = format!("{} {}: {}", self.kind, self.name, self.state);
        [heading].into_iter().chain(below.map(|line| format!("  {line}"))).collect()
    }
}

fn latest<T>(items: &[T]) -> &[T] {
    &items[items.len().saturating_sub(MAX_SHOWN)..]
}

/// `head: message`, or `head` alone.
fn told(head: &str, message: Option<&String>) -> String {
    message
        .filter(|it| !it.is_empty())
        .map_or_else(|| head.into(), |message| format!("{head}: {}", message.trim()))
}
