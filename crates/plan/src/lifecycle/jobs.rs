//! Making the Job of a stage, and following it.

use std::ops::ControlFlow::{Break, Continue};

use scanmill_api::HookType;

use super::diagnosis::Verdict;
use super::{
    AFTER_REFUSAL, Action, Ask, Attempt, CATCH_UP, Fact, Failure, Launched, LostJob, Missing, Pass, Step,
    World, recall,
};
use crate::job::{Launch, Role};

impl Pass {
    /// Makes a Job.
    pub(super) fn launch(&mut self, launch: Launch, world: &World) -> Step<Attempt> {
        match recall(&self.answers.launches, &launch.role()) {
            None => {
                match self.clear_placement(&launch, world) {
                    Attempt::Done => {}
                    refused => return Continue(refused),
                }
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
                self.wake_at(world.now + AFTER_REFUSAL);
                Continue(Attempt::NotYet)
            }
            Some(Launched::Refused(cause)) => {
                Continue(Attempt::Failed(Failure::new("JobRefused", format!("the Job was refused: {cause}"))))
            }
        }
    }

    /// How a Job that has been made is doing.
    pub(super) fn follow(&mut self, role: &Role, job_name: String, world: &World) -> Step<Verdict> {
        let verdict = if let Some(workload) = world.workload(role) {
            self.judge(workload, world)
        } else if recall(&self.answers.launches, role).is_some() {
            // It was made just now. If it comes and goes while its watch is down, nothing else wakes the Scan.
            self.wake_at(world.now + world.limits.start_patience);
            Verdict::Running
        } else if self.is_absent(Missing::Job(job_name.clone()), world)? {
            Verdict::Deleted
        } else {
            Verdict::Running
        };
        let job_name = world.workload(role).map_or(job_name, |workload| workload.job.name.clone());
        if verdict == Verdict::Deleted && self.reclaim(role, job_name)? {
            self.wake_at(world.now + CATCH_UP);
            return Continue(Verdict::Running);
        }
        Continue(verdict)
    }

    /// Jobs are watched by label, so one that has lost its labels looks deleted.
    fn reclaim(&self, role: &Role, name: String) -> Step<bool> {
        let mut hooks = self.scan.hooks();
        let hook = hooks.find(|hook| Role::hook(&hook.hook_name) == *role);
        let job =
            LostJob { name, labels: role.labels(hook.map_or(HookType::ReadOnly, |hook| hook.hook_type)) };
        recall(&self.answers.reclaimed, &job)
            .map_or(Break(Action::Reclaim(Ask::new(job, Fact::Reclaimed))), Continue)
    }
}
