//! Getting a Scan onto a runner, and off it.
//!
//! The status names the runner and the attempt before the runner gets the command. So a pass that is repeated,
//! or a new leader, always knows which runner to ask.

use std::ops::ControlFlow::{Break, Continue};

use scanmill_api::{RunnerStatus, ScanCondition, ScanState, ScanTypeSpec};
use scanmill_protocol::Task;

use super::{Action, Ask, Attempt, Boarding, Effect, Fact, Pass, Step, World};
use crate::job::{Launch, Role};
use crate::runner::{self, Berth, Place};

/// The message of a Scan that is queued for one.
pub const NO_RUNNER: &str = "waiting for a runner";

impl Pass {
    /// `None` if the ScanType has no runners. `Err` says why the Scan gets a Job all the same.
    pub(super) fn task_for_a_runner(
        &self,
        scan_type: &ScanTypeSpec,
        world: &World,
    ) -> Option<Result<Task, String>> {
        scan_type.runners.as_ref()?;
        let task = if world.limits.allows_runners {
            runner::task(&self.scan, scan_type, self.next_attempt())
        } else {
            Err("the operator has no --renewal-url at which runners could reach it".into())
        };
        Some(task.map_err(|obstacle| format!("It has a Job of its own, since {obstacle}")))
    }

    /// A Scan that lost its runner before the command began keeps its number.
    fn next_attempt(&self) -> i32 {
        self.scan.runner().map_or(1, |last| last.attempt.saturating_add(last.outcome.is_some().into()).max(1))
    }

    /// `Done` once the Scan has a place. It has written nothing by then.
    pub(super) fn board(&mut self, task: &Task, scan_type: &ScanTypeSpec, world: &World) -> Step<Attempt> {
        Continue(match &self.answers.place {
            Some(Place::On { .. }) => Attempt::Done,
            Some(Place::InLine { is_slow }) => {
                // In a line that moves fast, saying so would cost a quarter more writes.
                if *is_slow || self.saved.state.is_some() {
                    self.clear_stall(&Role::Scanner);
                    self.wait_to_start("Queued", NO_RUNNER, world);
                }
                Attempt::NotYet
            }
            None => match self.clear_placement(&Launch::Scanner(Box::new(scan_type.clone())), world) {
                Attempt::Done => {
                    let boarding =
                        Boarding { ticket: task.ticket.clone(), scan_type: Box::new(scan_type.clone()) };
                    return Break(Action::Board(Ask::new(boarding, |_, place| Fact::Place(place))));
                }
                refused => refused,
            },
        })
    }

    pub(super) fn embark(&mut self, task: &Task, scan_type: ScanTypeSpec, world: &World) -> Step<Attempt> {
        let Some(Place::On { runner, is_new }) = self.answers.place.clone() else {
            return Continue(Attempt::NotYet);
        };
        if is_new {
            match self
                .launch(Launch::Runner { name: runner.clone(), scan_type: Box::new(scan_type) }, world)?
            {
                Attempt::Done => {}
                unmade => return Continue(unmade),
            }
        }
        let attempt =
            RunnerStatus { job_name: runner.clone(), attempt: self.next_attempt(), ..Default::default() };
        self.status().runner = Some(Box::new(attempt));
        self.clear_stall(&Role::Scanner);
        self.enter(ScanState::Scanning);
        self.set(ScanCondition::Started, true, "OnRunner", "", world);
        self.save()?;
        self.verify()?;
        self.once(Effect::Offer { runner, task: Box::new(task.clone()) })?;
        Continue(Attempt::Done)
    }

    /// Comes after the status is saved, since a runner keeps a failure until then.
    pub(super) fn leave_unused_runner(&self, world: &World) -> Step {
        let is_used = match world.berth {
            Berth::Waiting => {
                let is_to_start = self.scan.state() == ScanState::Init || self.scan.runner().is_some();
                self.answers.place.is_some() && is_to_start && self.scan.state() <= ScanState::Scanning
            }
            _ => self.scan.open_attempt().is_some(),
        };
        if is_used { Continue(()) } else { self.leave_runner(world) }
    }

    pub(super) fn leave_runner(&self, world: &World) -> Step {
        match world.berth {
            Berth::None => return Continue(()),
            Berth::Waiting => {}
            // A stale copy of the Scan must not stop its command.
            _ => self.verify()?,
        }
        self.once(Effect::LeaveRunner)
    }
}
