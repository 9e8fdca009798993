//! The scan stage: from a new Scan to a stored report.

use std::ops::ControlFlow::{Break, Continue};

use jiff::{SignedDuration, Timestamp};
use scanmill_api::{ScanCondition, ScanState, ScanTypeSpec};

use super::diagnosis::{POD_LAG, Verdict, missing_report};
use super::{Action, Ask, Attempt, CATCH_UP, Effect, Fact, Failure, Missing, Pass, Slot, Step, World};
use crate::catalog::Kind;
use crate::job::{File, LURKER, Launch, Role, check_scan_type, report_name};
use crate::time::after;
use crate::workload::Workload;

/// One `kubectl apply` may create a Scan just before its ScanType.
const SCAN_TYPE_GRACE: SignedDuration = SignedDuration::from_secs(5);

impl Pass {
    pub(super) fn note_suspension(&mut self, world: &World) -> Step {
        self.wait_to_start("Suspended", "spec.suspend is true", world);
        // A runner must not be held for as long as the Scan is.
        self.note_outcome(world)?;
        Continue(())
    }

    /// A Scan that waits for a later attempt has started, and says nothing.
    pub(super) fn wait_to_start(&mut self, reason: &str, message: &str, world: &World) {
        if self.scan.state() == ScanState::Init {
            self.enter(ScanState::Init);
            self.set(ScanCondition::Started, false, reason, message, world);
        }
    }

    /// Also starts each later attempt of a Scan on runners.
    pub(super) fn start_scanner(&mut self, world: &World) -> Step {
        if let Attempt::Failed(failure) = self.try_to_start(world)? {
            self.fail(&Role::Scanner, &failure, world);
        }
        Continue(())
    }

    fn try_to_start(&mut self, world: &World) -> Step<Attempt> {
        let scan_type = match (self.timeout(), self.scan_type(world)?) {
            (Err(failure), _) | (_, Err(failure)) => return Continue(Attempt::Failed(failure)),
            (_, Ok(None)) => return Continue(Attempt::NotYet),
            (_, Ok(Some(scan_type))) => scan_type,
        };
        let exists = world.workload(&Role::Scanner).is_some();
        if !exists {
            let reserve = Break(Action::Reserve(Ask::new((), |(), slot| Fact::Slot(slot))));
            if let Slot::Queued(holder) = self.answers.slot.clone().map_or(reserve, Continue)? {
                self.wait_to_start("Queued", &holder, world);
                return Continue(Attempt::NotYet);
            }
        }
        let task = self.task_for_a_runner(&scan_type, world);
        if let (Some(Ok(task)), false) = (&task, exists) {
            match self.board(task, &scan_type, world)? {
                Attempt::Done => {}
                waiting => return Continue(waiting),
            }
        }
        self.name_report(&scan_type);
        self.claim_files(world)?;
        // The finalizer comes just before the Job. One from an earlier pass means that a Job may have
        // come and gone without a status to tell of it.
        let is_first_try = self.answers.marks.iter().any(|marks| marks.finalizers.is_some());
        let has_run = exists || (!is_first_try && self.inspect(File::Report)?.is_some());
        let attempt = match &task {
            _ if has_run => Attempt::Done,
            Some(Ok(_))
                if !is_first_try
                    && !self.is_absent(Missing::Job(Role::Scanner.job_name(&self.scan)), world)? =>
            {
                Attempt::NotYet
            }
            Some(Ok(task)) => return self.embark(task, scan_type, world),
            None | Some(Err(_)) => self.launch(Launch::Scanner(Box::new(scan_type)), world)?,
        };
        if attempt == Attempt::Done {
            self.status().runner = None;
            self.enter(ScanState::Scanning);
            self.set(
                ScanCondition::Started,
                true,
                "JobCreated",
                &task.and_then(Result::err).unwrap_or_default(),
                world,
            );
        }
        Continue(attempt)
    }

    pub(super) fn name_report(&mut self, scan_type: &ScanTypeSpec) {
        self.status().files_uid = self.scan.metadata.uid.clone();
        self.status().raw_result_type = Some(scan_type.extract_results.result_type.clone());
        self.status().raw_result_file = Some(report_name(scan_type.extract_results.file_name()));
    }

    /// `Ok(None)` means that it may yet appear.
    fn scan_type(&mut self, world: &World) -> Step<Result<Option<ScanTypeSpec>, Failure>> {
        let (mode, name) = (self.scan.spec.resource_mode, self.scan.spec.scan_type.clone());
        let kind = Kind::ScanType.name(mode);
        if let Some(entry) = world.catalog.scan_type(mode, &name) {
            let checked = entry.spec.clone().and_then(|spec| check_scan_type(&spec).map(|()| Some(spec)));
            let invalid =
                |cause| Failure::new("InvalidScanType", format!("{kind} {name:?} cannot be used: {cause}"));
            return Continue(checked.map_err(invalid));
        }
        let created = self.scan.metadata.creation_timestamp.as_ref().map_or(Timestamp::MIN, |time| time.0);
        if !self.is_due(created + SCAN_TYPE_GRACE, world) {
            self.wake_at(world.now + CATCH_UP / 4);
            return Continue(Ok(None));
        }
        Continue(if self.is_absent(Missing::Definition(Kind::ScanType, name.clone()), world)? {
            Err(Failure::new("ScanTypeNotFound", format!("there is no {kind} {name:?}")))
        } else {
            Ok(None)
        })
    }

    fn timeout(&self) -> Result<Option<SignedDuration>, Failure> {
        let invalid = |cause: String| Failure::new("InvalidSpec", format!("spec.timeout: {cause}"));
        match self.scan.spec.timeout.as_ref().map(scanmill_api::GoDuration::parse) {
            Some(Err(error)) => Err(invalid(error.to_string())),
            Some(Ok(timeout)) if !timeout.is_positive() => Err(invalid("it must be more than zero".into())),
            timeout => Ok(timeout.and_then(Result::ok)),
        }
    }

    pub(super) fn follow_scanner(&mut self, world: &World) -> Step {
        let role = Role::Scanner;
        let workload = world.workload(&role);
        let failure = match self.follow(&role, role.job_name(&self.scan), world)? {
            Verdict::Running => workload.and_then(|workload| self.check_timeout(workload.job.created, world)),
            Verdict::Failed(failure) => Some(failure),
            verdict => self.collect_report(&verdict, workload, world)?,
        };
        if self.scan.state() == ScanState::Scanning {
            self.keep_output_of_failure(failure.as_ref(), world)?;
        }
        if let Some(failure) = failure {
            self.fail(&role, &failure, world);
        }
        Continue(())
    }

    pub(super) fn check_timeout(&mut self, started: Timestamp, world: &World) -> Option<Failure> {
        let timeout = self.timeout().ok()??;
        self.is_due(after(started, timeout), world)
            .then(|| Failure::new("TimedOut", format!("it ran past the Scan's timeout of {timeout:#}")))
    }

    pub(super) fn accept_report(&mut self, world: &World) {
        self.enter(ScanState::ScanCompleted);
        self.set(ScanCondition::Scanned, true, "ReportStored", "", world);
    }

    /// The sidecar uploads only after a success, so a stored report is the proof, and nothing else is.
    fn collect_report(
        &mut self,
        verdict: &Verdict,
        workload: Option<&Workload>,
        world: &World,
    ) -> Step<Option<Failure>> {
        let upload = workload.and_then(|workload| Upload::under_way(workload, world));
        if let Some(pod) = upload.as_ref().and_then(|upload| upload.needs_nudge.clone()) {
            self.once(Effect::Nudge { pod })?;
        }
        let may_be_stale =
            upload.as_ref().is_some_and(|upload| upload.may_replace && world.now < upload.until);
        if !may_be_stale && self.inspect(File::Report)?.is_some() {
            self.keep_output_of_success(world)?;
            self.accept_report(world);
            return Continue(None);
        }
        if let Some(upload) = upload.filter(|upload| !self.is_due(upload.until, world)) {
            // A sidecar that was nudged does not exit, so no event tells of its upload.
            let pause = world.now.duration_since(upload.since) / 4;
            self.wake_at(world.now + pause.clamp(CATCH_UP / 4, CATCH_UP * 30));
            return Continue(None);
        }
        Continue(Some(match verdict {
            Verdict::Deleted => Failure::job_deleted(),
            _ => missing_report(workload, self.status().raw_result_file.as_deref().unwrap_or_default()),
        }))
    }
}

/// An upload that may still be going on.
struct Upload {
    since: Timestamp,
    until: Timestamp,
    /// A pod that will not end by itself, so the kubelet will never signal its sidecar.
    needs_nudge: Option<String>,
    /// secureCodeBox's sidecar also uploads after a failed attempt, so what is stored may be partial.
    may_replace: bool,
}

impl Upload {
    fn under_way(workload: &Workload, world: &World) -> Option<Self> {
        if let Some(end) = &workload.job.end {
            let upload =
                Self { since: end.at, until: end.at + POD_LAG, needs_nudge: None, may_replace: false };
            return workload.live_pods().next().map(|_| upload);
        }
        let (pod, exit) = workload.success().filter(|(pod, _)| pod.is_live())?;
        let lurker = pod.container(LURKER);
        if lurker.is_some_and(|lurker| lurker.exit().is_some()) {
            return None;
        }
        let is_foreign = lurker.is_some_and(|lurker| !lurker.is_init);
        Some(Self {
            since: exit.at,
            until: after(exit.at, world.limits.upload_window + POD_LAG),
            needs_nudge: (workload.lingers(pod) && !pod.nudged && !is_foreign).then(|| pod.name.clone()),
            may_replace: is_foreign,
        })
    }
}
