//! Whether a Job has succeeded, and if it has not, why.

use jiff::{SignedDuration, Timestamp};
use scanmill_api::AttemptOutcome::{NoResultFile, NonZeroExit, OutOfMemory, PodDisrupted, UploadFailed};
use scanmill_api::ScanCondition;
use scanmill_protocol::SidecarExit;

use super::{Failure, Pass, World};
use crate::job::{LURKER, Role};
use crate::workload::{Blocker, ContainerState, ContainerView, Exit, PodView, Pull, Workload};

/// How long after a Job's end its pods may still be behind in the cache.
pub(super) const POD_LAG: SignedDuration = SignedDuration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Running,
    Succeeded,
    Failed(Failure),
    /// Gone, and nobody saw it end.
    Deleted,
}

impl Pass {
    pub(super) fn judge(&mut self, workload: &Workload, world: &World) -> Verdict {
        let job = &workload.job;
        let verdict = match &job.end {
            _ if workload.success().is_some() => Verdict::Succeeded,
            Some(end) => match &end.failure {
                None => Verdict::Succeeded,
                Some((reason, _)) if reason == "DeadlineExceeded" => {
                    Verdict::Failed(Failure::past_deadline())
                }
                Some((reason, message)) => {
                    let summary = format!("the Job failed ({reason}: {message})");
                    match explain(workload) {
                        Some(found) => {
                            Verdict::Failed(Failure::new(found.reason, format!("{}; {summary}", found.cause)))
                        }
                        None if workload.live_pods().next().is_some()
                            && !self.is_due(end.at + POD_LAG, world) =>
                        {
                            Verdict::Running
                        }
                        None => Verdict::Failed(Failure::new("JobFailed", summary)),
                    }
                }
            },
            None if job.deleted => Verdict::Deleted,
            None => return self.judge_running(workload, world),
        };
        self.clear_stall(&job.role);
        verdict
    }

    /// Finds the ways in which a Job neither ends nor gets on.
    pub(super) fn judge_running(&mut self, workload: &Workload, world: &World) -> Verdict {
        let (job, patience) = (&workload.job, world.limits.start_patience);
        for pod in workload.live_pods() {
            let is_stuck =
                !job.restarts_in_place && workload.main_exit(pod).is_some() && workload.lingers(pod);
            if let Some(failure) = explain_pod(workload, pod).filter(|_| is_stuck) {
                return Verdict::Failed(failure);
            }
            if let Some((failure, pull)) = pod.containers.iter().find_map(blocked) {
                let gives_up = pull == Some(Pull::Hopeless) || {
                    let since = self.stall(&job.role, &failure, world);
                    self.is_due(crate::time::after(since, patience), world)
                        && pull.is_none_or(|pull| self.has_last_pull_failed(pull, &job.role, &failure, world))
                };
                return if gives_up { Verdict::Failed(failure) } else { Verdict::Running };
            }
        }
        // A quota may be lifted, and a node or a volume may come, so the Scan says so and waits.
        match hold_up(workload).filter(|(since, _)| self.is_due(crate::time::after(*since, patience), world))
        {
            Some((_, failure)) => _ = self.stall(&job.role, &failure, world),
            None => self.clear_stall(&job.role),
        }
        Verdict::Running
    }

    /// A pod's status does not tell a pull under way from the failure before it. Only a change from backing off
    /// to failed shows that one has ended.
    fn has_last_pull_failed(&mut self, pull: Pull, role: &Role, failure: &Failure, world: &World) -> bool {
        const LAST_TRY: &str = "; the next try is the last";
        if pull == Pull::BackingOff {
            let message = failure.describe(role) + LAST_TRY;
            self.set(ScanCondition::Stalled, true, failure.reason, &message, world);
            return false;
        }
        self.status().condition(ScanCondition::Stalled).is_some_and(|it| it.message.ends_with(LAST_TRY))
    }
}

/// Since when, and why, none of a Job's containers has started. Some causes show only in Events.
fn hold_up(workload: &Workload) -> Option<(Timestamp, Failure)> {
    let job = &workload.job;
    if workload.pods.is_empty() && !job.suspended {
        let cause = format!("Job {} has no pod; `kubectl describe job` says why", job.name);
        return Some((job.created, Failure::new("NoPod", cause)));
    }
    let (pod, unstarted) = workload.live_pods().find_map(|pod| Some((&pod.name, pod.unstarted.as_ref()?)))?;
    let failure = match &unstarted.unschedulable {
        Some(cause) => Failure::new("Unschedulable", format!("pod {pod} has no node: {cause}")),
        None => {
            Failure::new("PodPending", format!("pod {pod} does not start; `kubectl describe pod` says why"))
        }
    };
    Some((unstarted.since, failure))
}

fn blocked(container: &ContainerView) -> Option<(Failure, Option<Pull>)> {
    let ContainerState::Blocked(blocker) = &container.state else { return None };
    Some(match &**blocker {
        Blocker::Image { image, pull } => {
            (Failure::new("ImagePullFailed", format!("image {image} cannot be pulled")), Some(*pull))
        }
        Blocker::Configuration(cause) => {
            (Failure::new("CannotStart", format!("container {} cannot start: {cause}", container.name)), None)
        }
    })
}

/// The cause of the latest failed attempt.
pub(super) fn explain(workload: &Workload) -> Option<Failure> {
    let ended = |pod: &PodView| pod.containers.iter().filter_map(|it| Some(it.latest_exit()?.at)).max();
    let explained = workload.pods.iter().filter_map(|pod| Some((ended(pod), explain_pod(workload, pod)?)));
    explained.max_by_key(|(ended, _)| *ended).map(|(_, failure)| failure)
}

fn explain_pod(workload: &Workload, pod: &PodView) -> Option<Failure> {
    if let Some(cause) = &pod.disruption {
        return Some(Failure::of(PodDisrupted, format!("the pod was ended: {cause}")));
    }
    // The sidecar also exits with an error when the scanner does, so it is blamed last.
    let blame =
        |container: &ContainerView| (container.name == LURKER, container.name != workload.job.main_container);
    let failed =
        pod.containers.iter().filter_map(|it| Some((it, it.latest_exit().filter(|exit| exit.code != 0)?)));
    let (container, exit) = failed.min_by_key(|(container, _)| blame(container))?;
    let name = &container.name;
    Some(if exit.out_of_memory {
        Failure::of(OutOfMemory, format!("container {name} ran out of memory (OOMKilled)"))
    } else {
        Failure::of(
            NonZeroExit,
            format!("container {name} ended with exit code {}{}", exit.code, quote(exit)),
        )
    })
}

/// Why a scanner that succeeded left nothing in storage.
pub(super) fn missing_report(workload: Option<&Workload>, file: &str) -> Failure {
    let exit = workload.and_then(|workload| workload.success()?.0.container(LURKER)?.latest_exit());
    match exit {
        Some(exit) if exit.code == SidecarExit::NoResultFile.code() => {
            Failure::of(NoResultFile, format!("it succeeded but wrote no result file {file}"))
        }
        Some(exit) if exit.code != 0 => Failure::of(
            UploadFailed,
            format!(
                "the result was not uploaded: the sidecar ended with exit code {}{}",
                exit.code,
                quote(exit)
            ),
        ),
        _ => Failure::of(NoResultFile, format!("it succeeded but no result file {file} is in storage")),
    }
}

fn quote(exit: &Exit) -> String {
    exit.message.as_ref().map(|message| format!(" ({})", message.trim())).unwrap_or_default()
}
