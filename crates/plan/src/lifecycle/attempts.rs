//! Follows a Scan's attempts on runners. Here the operator does what the Job controller does for a Job: it
//! counts failures, pauses between them, and keeps the deadline.

use std::ops::ControlFlow::Continue;

use jiff::{SignedDuration, Timestamp};
use scanmill_api::AttemptOutcome::{
    NoResultFile, NonZeroExit, OutOfMemory, PodDisrupted, Succeeded, UploadFailed,
};
use scanmill_api::{RunnerStatus, ScanCondition};
use scanmill_protocol::Ending;

use super::diagnosis::{Verdict, explain, missing_report};
use super::record::bounded;
use super::{Effect, Failure, Missing, OutputSource, Pass, Step, World};
use crate::job::{File, Role, backoff_limit};
use crate::runner::Berth;
use crate::time::{after, stamp};

/// The Job controller's pause after a first failure. It doubles with each further one.
const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(10);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(6);

impl Pass {
    pub(super) fn follow_attempts(&mut self, world: &World) -> Step {
        if let Some(failure) = self.note_outcome(world)? {
            self.fail(&Role::Scanner, &failure, world);
            return Continue(());
        }
        let Some(last) = self.scan.runner().cloned() else { return Continue(()) };
        let scan_type = world.catalog.scan_type(self.scan.spec.resource_mode, &self.scan.spec.scan_type);
        let scan_type = scan_type.as_ref().and_then(|entry| entry.spec.as_ref().ok());
        let failure = match last.outcome {
            Some(Succeeded) if self.inspect(File::Report)?.is_some() => {
                self.accept_report(world);
                return Continue(());
            }
            Some(Succeeded) => Some(missing_report(None, File::Report.name(&self.scan))),
            // As in a Job, a scanner that has succeeded is not run again.
            Some(outcome)
                if matches!(outcome, NoResultFile | UploadFailed)
                    || last.attempt > scan_type.map_or(0, backoff_limit) =>
            {
                let count =
                    if last.attempt > 1 { format!(", in attempt {}", last.attempt) } else { String::new() };
                Some(Failure::of(outcome, last.message.clone().unwrap_or_default() + &count))
            }
            _ => self.check_limits(
                scan_type.and_then(|it| it.job_template.spec.as_ref()?.active_deadline_seconds),
                world,
            ),
        };
        if let Some(failure) = failure {
            if self.scan.open_attempt().is_some() {
                self.keep_output(last.attempt, world)?;
            }
            self.fail(&Role::Scanner, &failure, world);
        } else if self.may_start(&last, world) {
            self.start_scanner(world)?;
        }
        Continue(())
    }

    fn check_limits(&mut self, deadline: Option<i64>, world: &World) -> Option<Failure> {
        let started = self.status().condition(ScanCondition::Started)?.last_transition_time.0;
        let is_late =
            deadline.is_some_and(|it| self.is_due(after(started, SignedDuration::from_secs(it)), world));
        self.check_timeout(started, world).or(is_late.then(Failure::past_deadline))
    }

    fn may_start(&mut self, last: &RunnerStatus, world: &World) -> bool {
        if last.outcome.is_none() {
            return matches!(world.berth, Berth::None | Berth::Waiting);
        }
        let pause =
            FIRST_PAUSE.saturating_mul(2i32.saturating_pow(last.attempt.unsigned_abs().saturating_sub(1)));
        let failed = last.failed_at.as_ref().map_or(Timestamp::MIN, |time| time.0);
        self.is_due(after(failed, pause.min(LONGEST_PAUSE)), world)
    }

    /// Writes down how the open attempt has ended, if it has. A failure that no other attempt would mend is returned.
    pub(super) fn note_outcome(&mut self, world: &World) -> Step<Option<Failure>> {
        let Some(RunnerStatus { job_name, attempt, .. }) = self.scan.open_attempt().cloned() else {
            return Continue(None);
        };
        let failure = match &world.berth {
            Berth::Ended(ending) => failure_of(ending, File::Report.name(&self.scan)),
            // This pass has found it not to have begun, and is starting it.
            _ if self.answers.place.is_some() => return Continue(None),
            Berth::Due => return Continue(None),
            // A runner goes on to the next Scan as soon as it has stored a report.
            Berth::None | Berth::Waiting if self.inspect(File::Report)?.is_some() => None,
            // The command never began, so whatever becomes of that runner must cost the Scan nothing.
            Berth::None | Berth::Waiting => {
                self.status().runner = Some(Box::new(RunnerStatus { attempt, ..RunnerStatus::default() }));
                return Continue(None);
            }
            Berth::Underway | Berth::Silent => match self.fate_of(&job_name, world)? {
                Some(lost) if lost.outcome.is_some() => {
                    self.inspect(File::Report)?.map_or(Some(lost), |_| None)
                }
                lasting => return Continue(lasting),
            },
        };
        self.keep_output(attempt, world)?;
        self.clear_stall(&Role::Scanner);
        self.status().runner = Some(Box::new(RunnerStatus {
            job_name,
            attempt,
            outcome: failure.as_ref().map_or(Some(Succeeded), |failure| failure.outcome),
            message: failure.as_ref().map(|failure| bounded(&failure.cause).into()),
            failed_at: failure.as_ref().map(|_| stamp(world.now)),
        }));
        // The report proves a success, so the runner need not wait for the status.
        if failure.is_none() && world.berth != Berth::None {
            self.once(Effect::LeaveRunner)?;
        }
        Continue(None)
    }

    /// Why the runner will give no result, if it will not.
    fn fate_of(&mut self, name: &str, world: &World) -> Step<Option<Failure>> {
        let lost = |how| Failure::of(PodDisrupted, format!("its runner {name} {how}"));
        Continue(match world.runner.filter(|runner| runner.job.name == name) {
            Some(runner) if runner.is_over() => Some(explain(runner).unwrap_or_else(|| lost("has ended"))),
            _ if world.berth == Berth::Silent => Some(lost("does not call; can its pod reach the operator?")),
            Some(runner) => match self.judge_running(runner, world) {
                Verdict::Failed(failure) => Some(failure),
                _ => None,
            },
            None => self.is_absent(Missing::Runner(name.into()), world)?.then(|| lost("was deleted")),
        })
    }

    fn keep_output(&self, attempt: i32, world: &World) -> Step {
        if matches!(world.berth, Berth::None | Berth::Waiting) {
            return Continue(());
        }
        self.once(Effect::KeepOutput { from: OutputSource::Runner, is_first: attempt == 1 })
    }
}

fn failure_of(ending: &Ending, file: &str) -> Option<Failure> {
    Some(match ending {
        Ending::Uploaded => return None,
        Ending::Exited(code) => Failure::of(NonZeroExit, format!("it ended with exit code {code}")),
        Ending::NotStarted(cause) => Failure::of(NonZeroExit, format!("its command cannot start: {cause}")),
        Ending::OutOfMemory => Failure::of(OutOfMemory, "it ran out of memory (OOMKilled)"),
        Ending::Stopped => Failure::of(PodDisrupted, "its runner stopped it"),
        Ending::NoResultFile(cause) => {
            Failure::of(NoResultFile, format!("it succeeded but wrote no result file {file} ({cause})"))
        }
        Ending::UploadFailed(cause) => {
            Failure::of(UploadFailed, format!("the result was not uploaded: {cause}"))
        }
    })
}
