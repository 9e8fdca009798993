//! Which of a scanner Job's logs is kept with its Scan.

use std::ops::ControlFlow::Continue;

use super::{Effect, Failure, OutputSource, Pass, Step, World};
use crate::job::Role;
use crate::workload::{ContainerView, PodView, Workload};

impl Pass {
    pub(super) fn keep_output_of_success(&self, world: &World) -> Step {
        let Some(job) = world.workload(&Role::Scanner) else { return Continue(()) };
        job.success().map_or(Continue(()), |(pod, _)| self.keep_log(job, pod, false))
    }

    /// Kubernetes deletes a pod that restarts in place when its Job gives up. So each failed run of such a
    /// pod is kept as soon as it shows, also before the Scan has a `failure`.
    pub(super) fn keep_output_of_failure(&self, failure: Option<&Failure>, world: &World) -> Step {
        let Some(job) = world.workload(&Role::Scanner) else { return Continue(()) };
        let scanners = job.pods.iter().filter_map(|pod| Some((pod, scanner(job, pod)?)));
        // One that has not ended is the latest.
        let latest =
            scanners.max_by_key(|(_, it)| (it.latest_exit().is_none(), it.latest_exit().map(|exit| exit.at)));
        let Some((pod, scanner)) = latest else { return Continue(()) };
        let has_restarted = scanner.exit().is_none() && scanner.previous.is_some();
        match failure {
            Some(failure) => self.keep_log(job, pod, has_restarted && failure.outcome.is_some()),
            None if job.job.restarts_in_place && scanner.latest_exit().is_some_and(|exit| exit.code != 0) => {
                self.keep_log(job, pod, has_restarted)
            }
            None => Continue(()),
        }
    }

    fn keep_log(&self, job: &Workload, pod: &PodView, previous: bool) -> Step {
        let from =
            OutputSource::Pod { name: pod.name.clone(), container: job.job.main_container.clone(), previous };
        self.once(Effect::KeepOutput {
            from,
            is_first: scanner(job, pod).is_none_or(|it| it.previous.is_none()),
        })
    }
}

fn scanner<'a>(job: &Workload, pod: &'a PodView) -> Option<&'a ContainerView> {
    pod.container(&job.job.main_container)
}
