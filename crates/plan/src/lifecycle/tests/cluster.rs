//! A cluster, a store and an operator's cache in memory, with one Scan. It carries out actions and
//! keeps count of what must happen only once.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use scanmill_api::{
    FindingStats, HookType, ParseDefinitionSpec, ResourceMode, Scan, ScanStatus, ScanTypeSpec,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::catalog::{Catalog, Entry, HookEntry};
use crate::job::{File, Launch, Role};
use crate::lifecycle::{
    Action, HookAction, HookResult, Launched, Limits, Missing, Outcome, ParseAction, Parsed, Pass,
    ScanAction, Stored, World,
};
use crate::workload::{JobEnd, JobView, Workload};

/// A findings file, as the list of those who wrote to it.
pub type Findings = Vec<String>;

#[derive(Default)]
pub struct Definitions {
    pub parser: Option<Arc<Entry<ParseDefinitionSpec>>>,
    pub hooks: Vec<Arc<HookEntry>>,
}

pub fn entry<Spec: DeserializeOwned>(name: &str, spec: Value) -> Arc<Entry<Spec>> {
    let spec = Ok(serde_json::from_value(spec).unwrap());
    Arc::new(Entry { name: name.into(), labels: [].into(), trusted: true, spec })
}

impl Catalog for Definitions {
    fn scan_type(&self, _: ResourceMode, name: &str) -> Option<Arc<Entry<ScanTypeSpec>>> {
        let spec = json!({
            "extractResults": {"type": "nmap-xml", "location": "/home/securecodebox/nmap.xml"},
            "jobTemplate": {"spec": {"template": {"spec": {"containers": [{"name": "main"}]}}}},
        });
        (name == "nmap").then(|| entry(name, spec))
    }

    fn parser(&self, _: ResourceMode, _: &str) -> Option<Arc<Entry<ParseDefinitionSpec>>> {
        self.parser.clone()
    }

    fn hooks(&self, _: ResourceMode) -> Vec<Arc<HookEntry>> {
        self.hooks.clone()
    }
}

/// What goes wrong with one action.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    Fails,
    /// It takes effect, and the operator never learns so.
    ReplyLost,
}

pub struct Cluster {
    pub now: Timestamp,
    pub definitions: Definitions,
    /// Every version of the Scan so far. The last is the stored one.
    pub versions: Vec<Scan>,
    pub jobs: Vec<Workload>,
    pub has_report: bool,
    pub findings: Option<Findings>,
    /// Everything that was carried out.
    pub log: Vec<Action>,
    pub jobs_made: HashMap<Role, usize>,
    writers: Vec<Role>,
}

impl Cluster {
    pub fn new(spec: &Value, definitions: Definitions) -> Self {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let mut scan = json!({
            "metadata": {"name": "scan", "namespace": "team", "uid": "uid", "resourceVersion": "0"},
            "spec": {"scanType": "nmap", "parameters": []},
        });
        scan["spec"].as_object_mut().unwrap().extend(spec.as_object().cloned().unwrap());
        let mut scan: Scan = serde_json::from_value(scan).unwrap();
        scan.metadata.creation_timestamp = Some(Time(now));
        Self {
            now,
            definitions,
            versions: vec![scan],
            jobs: Vec::new(),
            has_report: false,
            findings: None,
            log: Vec::new(),
            jobs_made: HashMap::new(),
            writers: Vec::new(),
        }
    }

    pub fn scan(&self) -> &Scan {
        self.versions.last().unwrap()
    }

    pub fn status(&self) -> ScanStatus {
        self.scan().status.clone().unwrap_or_default()
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Scan)) {
        let mut scan = self.scan().clone();
        edit(&mut scan);
        scan.metadata.resource_version = Some(self.versions.len().to_string());
        self.versions.push(scan);
    }

    pub fn pass_time(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    pub fn workload(&mut self, role: &Role) -> &mut Workload {
        self.jobs.iter_mut().find(|workload| workload.job.role == *role).unwrap()
    }

    /// Ends a Job as its pod and the Job controller would, with what a success leaves in storage.
    pub fn end_job(&mut self, role: &Role, failure: Option<&str>) {
        match (role, failure) {
            (_, Some(_)) => {}
            (Role::Scanner, _) => self.has_report = true,
            (Role::Parser, _) => self.findings = Some(vec!["parser".into()]),
            (Role::Hook(name), _) if self.writers.contains(role) => {
                self.findings.as_mut().unwrap().push(name.clone());
            }
            (Role::Hook(_), _) => {}
        }
        let end = JobEnd { at: self.now, failure: failure.map(|reason| (reason.into(), "played".into())) };
        Arc::make_mut(&mut self.workload(role).job).end = Some(end);
    }

    /// One pass with a cache that is up to date and nothing going wrong. Returns when to look again.
    pub fn reconcile(&mut self) -> Option<Timestamp> {
        let (scan, jobs) = (self.scan().clone(), self.jobs.clone());
        self.reconcile_from(scan, &jobs, &mut || Fault::None).unwrap()
    }

    /// One pass from what a cache shows. `None` if it was dropped.
    #[expect(clippy::option_option, reason = "a pass may end without a wake-up time")]
    pub fn reconcile_from(
        &mut self,
        scan: Scan,
        workloads: &[Workload],
        fault: &mut dyn FnMut() -> Fault,
    ) -> Option<Option<Timestamp>> {
        let (mut pass, mut at_hand) = (Pass::new(scan), None);
        for _ in 0..200 {
            let limits = Limits::default();
            let action =
                pass.next(&World { now: self.now, workloads, catalog: &self.definitions, limits: &limits });
            if let Action::Rest(until) = action {
                return Some(until);
            }
            let fault = Some(fault()).filter(|fault| *fault != Fault::Fails)?;
            let outcome =
                self.perform(&action, pass.scan(), &mut at_hand).filter(|_| fault == Fault::None)?;
            pass.observe(action, outcome);
        }
        panic!("the pass does not end: {:?}", self.log.last());
    }

    /// `None` is a conflict.
    fn perform(&mut self, action: &Action, ours: &Scan, at_hand: &mut Option<Findings>) -> Option<Outcome> {
        let is_current = ours.metadata.resource_version == self.scan().metadata.resource_version;
        let is_conditional =
            matches!(action, Action::Verify | Action::Save(_) | Action::Scan(ScanAction::SetFinalizers(_)));
        if is_conditional && !is_current {
            return None;
        }
        self.log.push(action.clone());
        Some(match action {
            Action::Save(_) => self.update(|scan| scan.status.clone_from(&ours.status)),
            Action::Scan(ScanAction::SetFinalizers(list)) => {
                self.update(|it| it.metadata.finalizers = Some(list.clone()))
            }
            Action::Scan(ScanAction::Reserve) => Outcome::Reserved(Ok(())),
            Action::Launch(launch) => self.launch(launch),
            Action::Confirm(Missing::Job(name)) => {
                Outcome::Exists(self.jobs.iter().any(|it| it.job.name == *name))
            }
            Action::Confirm(Missing::Definition(..)) => Outcome::Exists(false),
            Action::Inspect(file) => {
                let version = match file {
                    File::Report => self.has_report.then(String::new),
                    File::Findings => self.findings.as_ref().map(|findings| findings.join(" ")),
                };
                Outcome::Inspected(version.map(|version| Stored { size: 1, version }))
            }
            Action::Parse(ParseAction::Parse { .. }) => {
                Outcome::Parsed(Parsed::Findings(counts(at_hand.insert(vec!["parser".into()]))))
            }
            Action::Parse(ParseAction::Count) => {
                Outcome::Counted(Ok(counts(self.findings.as_ref().unwrap())))
            }
            Action::Hook(HookAction::Transform(_, hook)) => {
                let findings = at_hand.get_or_insert_with(|| self.findings.clone().unwrap());
                findings.push(hook.name.clone());
                Outcome::Hooked(vec![HookResult {
                    changed: Some(counts(findings)),
                    ..HookResult::succeeded(&hook.name)
                }])
            }
            Action::Hook(HookAction::Cascade { hook, .. }) => {
                Outcome::Hooked(vec![HookResult::succeeded(hook)])
            }
            Action::Hook(HookAction::CallOut(hooks)) => {
                Outcome::Hooked(hooks.iter().map(|(_, hook)| HookResult::succeeded(&hook.name)).collect())
            }
            other => {
                self.apply(other, at_hand.as_ref());
                Outcome::Done
            }
        })
    }

    fn apply(&mut self, action: &Action, at_hand: Option<&Findings>) {
        match action {
            Action::StoreFindings => self.findings = at_hand.cloned(),
            Action::Scan(ScanAction::EndJob(job)) => self.jobs.retain(|it| it.job.name != *job),
            Action::Scan(ScanAction::DeleteFiles) => (self.has_report, self.findings) = (false, None),
            _ => {}
        }
    }

    fn update(&mut self, edit: impl FnOnce(&mut Scan)) -> Outcome {
        self.edit(edit);
        Outcome::Updated(Box::new(self.scan().metadata.clone()))
    }

    fn launch(&mut self, launch: &Launch) -> Outcome {
        let role = launch.role();
        if matches!(launch, Launch::Hook { spec, .. } if spec.hook_type == HookType::ReadAndWrite) {
            self.writers.push(role.clone());
        }
        if !self.jobs.iter().any(|workload| workload.job.role == role) {
            *self.jobs_made.entry(role.clone()).or_default() += 1;
            let job = JobView {
                name: role.job_name(self.scan()),
                created: self.now,
                main_container: "main".into(),
                restarts_in_place: false,
                suspended: false,
                deleted: false,
                end: None,
                role,
            };
            self.jobs.push(Workload { job: Arc::new(job), pods: Vec::new() });
        }
        Outcome::Launched(Launched::Running)
    }
}

fn counts(findings: &Findings) -> FindingStats {
    FindingStats { count: findings.len().try_into().unwrap(), ..Default::default() }
}
