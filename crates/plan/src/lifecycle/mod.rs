//! Takes a Scan from `Init` to its end.
//!
//! A [`Pass`] is one look at one Scan. Its driver asks for the [`Pass::next`] action, carries it out,
//! and hands back the outcome, until the action is `Rest`. A pass may be dropped at any point: the
//! next one starts from what is stored and comes to the same end.
//!
//! Status is a working copy that is written as late as is safe, so a Scan whose parser and hooks are
//! built in costs two status writes: one when it starts and one when it ends.

mod action;
mod cleanup;
mod diagnosis;
mod hooks;
mod parse;
mod record;
mod scan;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow::{self, Break, Continue};

use jiff::{SignedDuration, Timestamp};
use scanmill_api::{Scan, ScanState, ScanStatus};

pub use self::action::{
    Action, HookAction, HookResult, Launched, Missing, Notice, Outcome, ParseAction, Parsed, ScanAction,
    Stored,
};
use self::action::{Answers, recall};
pub use self::cleanup::other_finalizers;
use self::diagnosis::{Failure, Verdict};
use crate::catalog::Catalog;
use crate::job::{File, Launch, Role};
use crate::workload::Workload;

/// Everything besides the Scan that decisions depend on.
pub struct World<'a> {
    pub now: Timestamp,
    /// The Jobs that the Scan's UID owns.
    pub workloads: &'a [Workload],
    pub catalog: &'a dyn Catalog,
    pub limits: &'a Limits,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// Larger reports are parsed in a Job.
    pub in_process_report_bytes: u64,
    /// How long a container may be unable to start before its Scan fails.
    pub start_patience: SignedDuration,
    /// How long after the scanner's end its report may still arrive.
    pub upload_window: SignedDuration,
    /// For Scans that set no `ttlSecondsAfterFinished`.
    pub default_ttl: Option<SignedDuration>,
}

impl Limits {
    /// The largest findings that are read or written in process. They repeat what a report says once.
    pub fn in_process_findings_bytes(&self) -> u64 {
        self.in_process_report_bytes.saturating_mul(8)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            in_process_report_bytes: 64 << 20,
            start_patience: SignedDuration::from_mins(3),
            upload_window: crate::job::JobSettings::default().upload_window,
            default_ttl: None,
        }
    }
}

/// Either a value, or the action that must come first.
type Step<T = ()> = ControlFlow<Action, T>;

/// How soon to look again when the cache is known to be behind.
const CATCH_UP: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug)]
pub struct Pass {
    /// The Scan with its working status.
    scan: Scan,
    saved: ScanStatus,
    answers: Answers,
    /// The API server has confirmed, during this pass, that `scan` is not a stale copy.
    verified: bool,
    progress: Progress,
    /// The group whose call-outs this pass has made and not yet written down.
    called_out: Option<usize>,
    notices: Vec<Notice>,
    wake: Option<Timestamp>,
}

/// What this pass has done in process and not yet made durable.
#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    /// The findings at hand differ from the stored ones.
    unstored: bool,
    /// The stored status does not tell of work that is done.
    unsaved: bool,
    /// The findings at hand come from the report, and a new pass would make them again from there.
    from_report: bool,
}

impl Pass {
    pub fn new(mut scan: Scan) -> Self {
        let saved = scan.status.get_or_insert_default().clone();
        Self {
            scan,
            saved,
            answers: Answers::default(),
            verified: false,
            progress: Progress::default(),
            called_out: None,
            notices: Vec::new(),
            wake: None,
        }
    }

    /// The Scan with its working status.
    pub fn scan(&self) -> &Scan {
        &self.scan
    }

    /// The status as it is stored.
    pub fn saved(&self) -> &ScanStatus {
        &self.saved
    }

    pub fn next(&mut self, world: &World) -> Action {
        self.wake = None;
        match self.decide(world) {
            Break(action) => action,
            Continue(()) => Action::Rest(self.wake),
        }
    }

    fn decide(&mut self, world: &World) -> Step {
        if self.scan.metadata.deletion_timestamp.is_some() {
            return self.clean_up(world);
        }
        if self.scan.spec.suspend {
            self.note_suspension(world);
            return self.save();
        }
        self.advance(world)?;
        self.save()?;
        self.end_leftover_jobs(world)?;
        self.expire(world)
    }

    fn advance(&mut self, world: &World) -> Step {
        loop {
            let state = self.scan.state();
            match state {
                ScanState::Init => self.start_scanner(world)?,
                ScanState::Scanning => self.follow_scanner(world)?,
                ScanState::ScanCompleted | ScanState::Parsing => self.parse(world)?,
                ScanState::ParseCompleted => self.choose_hooks(world),
                // Hooks may have asked to run on failure.
                ScanState::HookProcessing | ScanState::Errored => self.run_hooks(world)?,
                ScanState::Done => {}
            }
            if self.scan.state() == state {
                return Continue(());
            }
        }
    }

    /// Takes the outcome of the action that [`Self::next`] gave last.
    pub fn observe(&mut self, action: Action, outcome: Outcome) {
        let answers = &mut self.answers;
        match (action, outcome) {
            (Action::Confirm(missing), Outcome::Exists(exists)) => answers.existence.push((missing, exists)),
            (Action::Inspect(file), Outcome::Inspected(stored)) => answers.files.push((file, stored)),
            (Action::Launch(launch), Outcome::Launched(result)) => {
                answers.launches.push((launch.role(), result));
            }
            (_, Outcome::Reserved(slot)) => answers.slot = Some(slot),
            (_, Outcome::Parsed(parsed)) => answers.parsed = Some(parsed),
            (_, Outcome::Counted(counted)) => answers.counted = Some(counted),
            (_, Outcome::Hooked(results)) => answers.hooks.extend(results),
            (Action::Scan(action), Outcome::Updated(metadata)) => {
                answers.done.push(action);
                self.scan.metadata = *metadata;
                self.verified = true;
            }
            (Action::Scan(action), _) => answers.done.push(action),
            (Action::Save(_), Outcome::Updated(metadata)) => {
                self.scan.metadata = *metadata;
                self.saved = self.status().clone();
                self.verified = true;
                self.progress = Progress::default();
                self.called_out = None;
                self.notices.clear();
            }
            (Action::StoreFindings, _) => {
                answers.files.retain(|(file, _)| *file != File::Findings);
                answers.counted = None;
                self.progress.unstored = false;
            }
            (Action::Verify, _) => self.verified = true,
            _ => {}
        }
    }

    /// Makes everything so far durable: the findings first, then the status that tells of them.
    fn save(&mut self) -> Step {
        self.store_findings()?;
        if self.scan.status.as_ref() == Some(&self.saved) {
            return Continue(());
        }
        Break(Action::Save(self.notices.clone()))
    }

    fn store_findings(&self) -> Step {
        if !self.progress.unstored {
            return Continue(());
        }
        self.verify()?;
        Break(Action::StoreFindings)
    }

    /// Comes before any effect that a stale copy of the Scan would wrongly repeat.
    fn verify(&self) -> Step {
        if self.verified { Continue(()) } else { Break(Action::Verify) }
    }

    fn once(&self, action: ScanAction) -> Step {
        if self.answers.done.contains(&action) { Continue(()) } else { Break(Action::Scan(action)) }
    }

    fn inspect(&self, file: File) -> Step<Option<Stored>> {
        recall(&self.answers.files, &file).map_or(Break(Action::Inspect(file)), Continue)
    }

    /// Whether an object that the cache lacks really is absent. If it is not, the pass looks again soon.
    fn is_absent(&mut self, missing: Missing, world: &World) -> Step<bool> {
        let exists =
            recall(&self.answers.existence, &missing).map_or(Break(Action::Confirm(missing)), Continue)?;
        if exists {
            self.wake_at(world.now + CATCH_UP);
        }
        Continue(!exists)
    }

    /// Makes a Job. `Ok(false)` means not yet.
    fn launch(&mut self, launch: Launch, world: &World) -> Step<Result<bool, Failure>> {
        const RETRY: SignedDuration = SignedDuration::from_secs(10);
        match recall(&self.answers.launches, &launch.role()) {
            None => {
                // A repeat of the work in this pass would overwrite what the Job goes on to write.
                if self.progress.unsaved {
                    self.save()?;
                }
                self.verify()?;
                Break(Action::Launch(Box::new(launch)))
            }
            Some(Launched::Running) => {
                self.clear_stall(&launch.role());
                Continue(Ok(true))
            }
            Some(Launched::Blocked(cause)) => {
                self.stall(
                    &launch.role(),
                    &Failure::new("JobForbidden", format!("the Job cannot be made yet: {cause}")),
                    world,
                );
                self.wake_at(world.now + RETRY);
                Continue(Ok(false))
            }
            Some(Launched::Refused(cause)) => {
                Continue(Err(Failure::new("JobRefused", format!("the Job was refused: {cause}"))))
            }
        }
    }

    /// How a Job that has been made is doing.
    fn follow(&mut self, role: &Role, job_name: String, world: &World) -> Step<Verdict> {
        if let Some(workload) = world.workload(role) {
            return Continue(self.judge(workload, world));
        }
        if recall(&self.answers.launches, role).is_some() {
            // It was made just now. If it comes and goes while its watch is down, nothing else wakes the Scan.
            self.wake_at(world.now + world.limits.start_patience);
            return Continue(Verdict::Running);
        }
        let is_gone = self.is_absent(Missing::Job(job_name), world)?;
        Continue(if is_gone { Verdict::Deleted } else { Verdict::Running })
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether `deadline` has come. If not, the pass looks again when it does.
    fn is_due(&mut self, deadline: Timestamp, world: &World) -> bool {
        if world.now < deadline {
            self.wake_at(deadline);
        }
        world.now >= deadline
    }
}

impl<'a> World<'a> {
    fn workload(&self, role: &Role) -> Option<&'a Workload> {
        self.workloads.iter().find(|workload| workload.job.role == *role)
    }
}

/// `time + span`, or the end of time.
fn after(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}
