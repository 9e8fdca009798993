//! Making the Job of a stage, and following it.

use std::ops::ControlFlow::{Break, Continue};

use jiff::SignedDuration;

use super::diagnosis::Verdict;
use super::{Action, Ask, Attempt, Fact, Failure, Launched, Missing, Pass, Step, World, recall};
use crate::job::{Launch, Role};

impl Pass {
    /// Makes a Job.
    pub(super) fn launch(&mut self, launch: Launch, world: &World) -> Step<Attempt> {
        const RETRY: SignedDuration = SignedDuration::from_secs(10);
        match recall(&self.answers.launches, &launch.role()) {
            None => {
                // A repeat of the work in this pass would overwrite what the Job goes on to write.
                if self.progress.unsaved {
                    self.save()?;
                }
                self.verify()?;
                Break(Action::Launch(Ask::new(Box::new(launch), Fact::Launched)))
            }
            Some(Launched::Running) => {
                self.clear_stall(&launch.role());
                Continue(Attempt::Done)
            }
            Some(Launched::Blocked(cause)) => {
                self.stall(
                    &launch.role(),
                    &Failure::new("JobForbidden", format!("the Job cannot be made yet: {cause}")),
                    world,
                );
                self.wake_at(world.now + RETRY);
                Continue(Attempt::NotYet)
            }
            Some(Launched::Refused(cause)) => {
                Continue(Attempt::Failed(Failure::new("JobRefused", format!("the Job was refused: {cause}"))))
            }
        }
    }

    /// How a Job that has been made is doing.
    pub(super) fn follow(&mut self, role: &Role, job_name: String, world: &World) -> Step<Verdict> {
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
}
