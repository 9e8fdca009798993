//! A cluster, a store and an operator's cache in memory, with one Scan. It carries out actions and
//! keeps count of what must happen only once.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use scanmill_api::{
    FindingStats, HookType, ParseDefinitionSpec, ResourceMode, Scan, ScanStatus, ScanTypeSpec, ScheduledScan,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fleet::Fleet;
use crate::admission::Policies;
use crate::catalog::{Catalog, Entry, HookEntry};
use crate::home::{Owner, Record};
use crate::job::{File, JobSettings, Launch, Role, badge};
use crate::lifecycle::{
    Action, Answer, CascadeEnd, Effect, Excess, HookResult, Kin, Launched, Limits, Missing, Next, Parsed,
    Pass, Saved, Seat, Slot, Stored, Storing, Transformed, World, is_transformed,
};
use crate::series::Membership;
use crate::workload::{JobEnd, JobView, Workload};

/// A findings file, as the list of those who wrote to it.
pub type Findings = Vec<String>;

pub const SPOILT: &str = "spoilt";

#[derive(Default)]
pub struct Definitions {
    pub parser: Option<Arc<Entry<ParseDefinitionSpec>>>,
    pub hooks: Vec<Arc<HookEntry>>,
    /// Merged into the ScanType.
    pub scan_type: Option<Value>,
}

pub fn entry<Spec: DeserializeOwned>(name: &str, spec: Value) -> Arc<Entry<Spec>> {
    let spec = Ok(serde_json::from_value(spec).unwrap());
    Arc::new(Entry { name: name.into(), labels: [].into(), annotations: [].into(), trusted: true, spec })
}

impl Catalog for Definitions {
    fn scan_type(&self, _: ResourceMode, name: &str) -> Option<Arc<Entry<ScanTypeSpec>>> {
        let mut spec = json!({
            "extractResults": {"type": "nmap-xml", "location": "/home/securecodebox/nmap.xml"},
            "jobTemplate": {"spec": {"template": {"spec": {"containers": [{"name": "main", "command": ["nmap"]}]}}}},
        });
        self.scan_type.iter().for_each(|more| json_patch::merge(&mut spec, more));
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
    pub fleet: Fleet,
    pub has_report: bool,
    pub findings: Option<Findings>,
    pub earlier_findings: Option<Findings>,
    pub record: Option<Record>,
    /// Everything that was carried out.
    pub log: Vec<Action>,
    pub jobs_made: HashMap<Role, usize>,
    pub limits: Limits,
    pub seat: Seat,
    pub follow_ups: Option<usize>,
    pub schedule: Option<Arc<ScheduledScan>>,
    pub excess: Option<Excess>,
    /// Whether a status still fits into the stored Scan.
    pub has_room: bool,
    /// Hooks that are too costly to run in process, or whose receiver is busy.
    pub held_back: Vec<String>,
    /// Whether a quota keeps Jobs from being made.
    pub forbids_jobs: bool,
    pub series_label: Option<String>,
    /// Whether the run had failed when its series first heard of it, and the findings that were stored then.
    pub entered: Option<(bool, Option<Vec<String>>)>,
    writers: Vec<Role>,
}

impl Kin for Cluster {
    fn follow_ups(&self) -> Option<usize> {
        self.follow_ups
    }

    fn schedule(&self) -> Option<(Arc<ScheduledScan>, Vec<Arc<Scan>>)> {
        Some((self.schedule.clone()?, vec![Arc::new(self.scan().clone())]))
    }

    fn cascade_end(&self) -> CascadeEnd {
        CascadeEnd::At(None)
    }

    fn namesake(&self, _: &Owner) -> Option<OwnerReference> {
        None
    }

    fn series(&self, scan: &Scan) -> Option<Membership> {
        let mut labelled = scan.clone();
        labelled.metadata.labels =
            Some([(scanmill_api::labels::SERIES.into(), self.series_label.clone()?)].into());
        Membership::of(&labelled, &labelled)
    }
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
            fleet: Fleet::new(),
            has_report: false,
            findings: None,
            earlier_findings: None,
            record: None,
            log: Vec::new(),
            jobs_made: HashMap::new(),
            limits: Limits { allows_runners: true, ..Limits::default() },
            seat: Seat::None,
            follow_ups: Some(0),
            schedule: None,
            excess: None,
            has_room: true,
            held_back: Vec::new(),
            forbids_jobs: false,
            series_label: None,
            entered: None,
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
            // A hook may write, and fail all the same.
            (Role::Hook(_), Some(_)) if self.earlier_findings.is_some() => {
                self.findings = Some(vec![SPOILT.into()]);
            }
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
        let mut pass = match self.excess.clone() {
            Some(excess) => Pass::of_excessive(scan, excess),
            None => Pass::new(scan),
        };
        let (mut at_hand, policies) = (None, Policies::default());
        for _ in 0..200 {
            let Self { now, seat, .. } = *self;
            let runner = self.fleet.workload_of(pass.scan());
            let world = World {
                now,
                workloads,
                catalog: &self.definitions,
                kin: self,
                seat,
                berth: self.fleet.crew.berth(pass.scan()),
                runner: runner.as_ref(),
                policies: Some(&policies),
                limits: &self.limits,
            };
            let action = match pass.next(&world) {
                Next::Act(action) => action,
                Next::Rest(until) => return Some(until),
                Next::Outdated => return None,
            };
            let fault = Some(fault()).filter(|fault| *fault != Fault::Fails)?;
            let answer = self.perform(action, pass.scan(), &mut at_hand);
            pass.observe(Some(answer).filter(|_| fault == Fault::None)?);
        }
        panic!("the pass does not end: {:?}", self.log.last());
    }

    /// The effects that were carried out.
    pub fn effects(&self) -> Vec<Effect> {
        let effect =
            |action: &Action| if let Action::Do(ask) = action { Some(Effect::clone(ask)) } else { None };
        self.log.iter().filter_map(effect).collect()
    }

    fn perform(&mut self, action: Action, ours: &Scan, at_hand: &mut Option<Findings>) -> Answer {
        let is_current = ours.metadata.resource_version == self.scan().metadata.resource_version;
        self.log.push(action.clone());
        match action {
            Action::Do(ask) => {
                self.apply(&ask);
                ask.answer(())
            }
            Action::Verify(ask) => ask.answer(self.scan().metadata.resource_version.clone()),
            Action::Save(ask) if !is_current => {
                ask.answer(Saved::Conflict(Some(Box::new(self.scan().clone()))))
            }
            Action::Save(ask) if !self.has_room => ask.answer(Saved::TooLarge),
            Action::Save(ask) => {
                ask.answer(Saved::Written(self.update(|scan| scan.status.clone_from(&ours.status))))
            }
            Action::Mark(ask) => {
                let mut metadata = json!(self.scan().metadata);
                json_patch::merge(&mut metadata, &ask.patch());
                let metadata = serde_json::from_value(metadata).unwrap();
                ask.answer(is_current.then(|| self.update(|scan| scan.metadata = metadata)))
            }
            Action::Reclaim(ask) => ask.answer(false),
            Action::Reserve(ask) => {
                self.seat = Seat::Scarce;
                ask.answer(Slot::Granted)
            }
            Action::Board(ask) => {
                let place = self.fleet.board(ours, &ask, self.now);
                ask.answer(place)
            }
            Action::Launch(ask) => {
                let launched = self.launch(&ask);
                ask.answer(launched)
            }
            Action::Confirm(ask) => {
                let exists =
                    matches!(&*ask, Missing::Job(name) if self.jobs.iter().any(|it| it.job.name == *name));
                let exists = exists || matches!(&*ask, Missing::Runner(name) if self.fleet.has(name));
                ask.answer(exists)
            }
            Action::Inspect(ask) => {
                let version = self.version(*ask);
                ask.answer(version.map(|version| Stored { size: 1, version }))
            }
            Action::Digest(ask) => {
                let digest = self.version(*ask);
                ask.answer(digest)
            }
            Action::Recall(ask) => ask.answer(self.record.clone().map(Box::new)),
            Action::Store(ask) => {
                let is_stored = self.store(&ask, ours, at_hand.as_ref());
                ask.answer(is_stored)
            }
            Action::Parse(ask) => ask.answer(Parsed::Findings(counts(at_hand.insert(vec!["parser".into()])))),
            Action::Count(ask) => ask.answer(Ok(counts(self.findings.as_ref().unwrap()))),
            Action::Transform(ask) if self.held_back.contains(&ask.hook.name) => {
                ask.answer(Transformed::TooCostly)
            }
            Action::Transform(ask) => {
                let findings = at_hand.get_or_insert_with(|| self.findings.clone().unwrap());
                findings.push(ask.hook.name.clone());
                let result =
                    HookResult { changed: Some(counts(findings)), ..HookResult::succeeded(&ask.hook.name) };
                ask.answer(Transformed::Ran(result))
            }
            Action::Enter(ask) => {
                self.entered.get_or_insert((ask.run.failure.is_some(), self.findings.clone()));
                ask.answer(Ok(()))
            }
            Action::Cascade(ask) => {
                let result = HookResult::succeeded(&ask.hook);
                ask.answer(result)
            }
            Action::CallOut(ask) => {
                let names = ask.iter().map(|it| &it.hook.name).filter(|name| !self.held_back.contains(name));
                let results = names.map(|name| HookResult::succeeded(name)).collect();
                ask.answer(results)
            }
        }
    }

    fn version(&self, file: File) -> Option<String> {
        match file {
            File::Report => self.has_report.then(String::new),
            File::Findings => self.findings.as_ref().map(|findings| findings.join(" ")),
            File::EarlierFindings => self.earlier_findings.as_ref().map(|findings| findings.join(" ")),
            File::Output | File::MarkedFindings => None,
            File::Record => self.record.as_ref().map(|record| json!(record).to_string()),
        }
    }

    fn store(&mut self, storing: &Storing, ours: &Scan, at_hand: Option<&Findings>) -> bool {
        let is_expected = storing.over == self.version(storing.file);
        match storing.file {
            File::Record if is_expected => self.record = Some(Record::of(ours)),
            File::Findings if is_expected => self.findings = at_hand.cloned(),
            _ => {}
        }
        is_expected
    }

    fn apply(&mut self, effect: &Effect) {
        match effect {
            Effect::HoldSlot => self.seat = Seat::Scarce,
            Effect::FreeSlot => self.seat = Seat::None,
            Effect::EndJob(job) => self.jobs.retain(|it| it.job.name != *job),
            Effect::DeleteFiles => (self.has_report, self.findings, self.record) = (false, None, None),
            Effect::Copy { to: File::Findings, .. } => self.findings.clone_from(&self.earlier_findings),
            Effect::Copy { .. } => self.earlier_findings.clone_from(&self.findings),
            Effect::Discard(_) => self.earlier_findings = None,
            Effect::Offer { runner, task } => self.fleet.crew.offer(runner, (**task).clone(), self.now),
            Effect::LeaveRunner => self.fleet.crew.leave("scan", self.now),
            Effect::KeepOutput { .. }
            | Effect::Nudge { .. }
            | Effect::EndPods(_)
            | Effect::MarkFindings
            | Effect::LeaveUntold(_)
            | Effect::Expire
            | Effect::Warn(_) => {}
        }
    }

    fn update(&mut self, edit: impl FnOnce(&mut Scan)) -> Box<ObjectMeta> {
        self.edit(edit);
        Box::new(self.scan().metadata.clone())
    }

    fn launch(&mut self, launch: &Launch) -> Launched {
        if self.forbids_jobs {
            return Launched::Blocked("exceeded quota".into());
        }
        if let Launch::Runner { name, scan_type } = launch {
            let badge = badge(self.scan(), scan_type, &JobSettings::default());
            self.fleet.hire(badge, self.new_job(name.clone(), Role::Scanner));
            return Launched::Running;
        }
        let role = launch.role();
        let stored = self.findings.as_ref().map(|findings| findings.join(" "));
        if let Launch::Hook { spec, input_version, .. } = launch
            && spec.hook_type == HookType::ReadAndWrite
            && !is_transformed(input_version.as_deref(), stored.as_deref())
        {
            self.writers.push(role.clone());
        }
        if !self.jobs.iter().any(|workload| workload.job.role == role) {
            *self.jobs_made.entry(role.clone()).or_default() += 1;
            self.jobs.push(self.new_job(role.job_name(self.scan()), role));
        }
        Launched::Running
    }

    fn new_job(&self, name: String, role: Role) -> Workload {
        let job = JobView {
            name,
            role,
            created: self.now,
            main_container: "main".into(),
            restarts_in_place: false,
            suspended: false,
            deleted: false,
            end: None,
        };
        Workload { job: Arc::new(job), pods: Vec::new() }
    }
}

fn counts(findings: &Findings) -> FindingStats {
    FindingStats { count: findings.len().try_into().unwrap(), ..Default::default() }
}
