//! What is left when a stage or a Scan is over: pods that will not end, the TTL, and stored files.

use std::ops::ControlFlow::Continue;

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use scanmill_api::{ScanState, labels};

use super::{CATCH_UP, Pass, ScanAction, Step, World, after};
use crate::job::Role;
use crate::workload::{Phase, PodView, Workload};

/// How long a deleted Scan waits for a pod that might store a file after the files are gone.
const WRITER_PATIENCE: SignedDuration = SignedDuration::from_secs(35);

fn is_ours(finalizer: &str) -> bool {
    finalizer == labels::FINALIZER || finalizer == labels::OLD_FINALIZER
}

pub(super) fn has_finalizer(metadata: &ObjectMeta) -> bool {
    metadata.finalizers.iter().flatten().any(|finalizer| is_ours(finalizer))
}

/// The finalizers that remain when ours is removed, or `None` if the object does not carry ours.
pub fn other_finalizers(metadata: &ObjectMeta) -> Option<Vec<String>> {
    let others = metadata.finalizers.iter().flatten().filter(|finalizer| !is_ours(finalizer));
    has_finalizer(metadata).then(|| others.cloned().collect())
}

impl Pass {
    pub(super) fn clean_up(&mut self, world: &World) -> Step {
        let Some(finalizers) = other_finalizers(&self.scan.metadata) else { return Continue(()) };
        for workload in world.workloads.iter().filter(|workload| workload.is_running()) {
            self.end_job(workload)?;
        }
        let deleted = self.scan.metadata.deletion_timestamp.as_ref().map_or(world.now, |time| time.0);
        if world.workloads.iter().any(Workload::may_be_writing)
            && !self.is_due(deleted + WRITER_PATIENCE, world)
        {
            // Once its Job is gone, a pod's end wakes nobody.
            self.wake_at(world.now + CATCH_UP);
            return Continue(());
        }
        // The Job may have been made and its status lost.
        let scan_type = world.catalog.scan_type(self.scan.spec.resource_mode, &self.scan.spec.scan_type);
        if let (None, Some(Ok(scan_type))) =
            (&self.saved.raw_result_file, scan_type.as_ref().map(|it| &it.spec))
        {
            self.name_report(scan_type);
        }
        self.once(ScanAction::DeleteFiles)?;
        self.once(ScanAction::SetFinalizers(finalizers))
    }

    /// Ends Jobs that would run on though their stage is over.
    pub(super) fn end_leftover_jobs(&self, world: &World) -> Step {
        for workload in world.workloads.iter().filter(|workload| workload.is_running()) {
            let ends_by_itself = workload
                .success()
                .is_some_and(|(pod, _)| pod.phase != Phase::Failed && !workload.lingers(pod));
            if self.is_over(&workload.job.role) && !ends_by_itself {
                self.end_job(workload)?;
            }
        }
        // A scanner that ignores SIGTERM would outlive its Job, and its slot, by the whole upload window.
        match world.workload(&Role::Scanner) {
            Some(scanner) if !scanner.is_running() && self.saved.state == Some(ScanState::Errored) => {
                self.end_pods(scanner.live_pods().filter(|pod| scanner.main_exit(pod).is_none()))
            }
            _ => Continue(()),
        }
    }

    fn is_over(&self, role: &Role) -> bool {
        match role {
            Role::Scanner => self.scan.state() > ScanState::Scanning,
            Role::Parser => self.scan.state() > ScanState::Parsing,
            Role::Hook(_) => {
                self.saved.hooks().any(|it| Role::hook(&it.hook_name) == *role && it.state.is_finished())
            }
        }
    }

    fn end_job(&self, workload: &Workload) -> Step {
        // The pods go first, since the garbage collector would give them their whole grace period. The Job
        // controller waits ten seconds before it replaces one, and by then the Job is gone.
        self.end_pods(workload.live_pods())?;
        self.once(ScanAction::EndJob(workload.job.name.clone()))
    }

    fn end_pods<'a>(&self, pods: impl Iterator<Item = &'a PodView>) -> Step {
        let pods: Vec<_> = pods.map(|pod| pod.name.clone()).collect();
        if pods.is_empty() { Continue(()) } else { self.once(ScanAction::EndPods(pods)) }
    }

    pub(super) fn expire(&mut self, world: &World) -> Step {
        let own = self
            .scan
            .spec
            .ttl_seconds_after_finished
            .map(|seconds| SignedDuration::from_secs(seconds.into()));
        let ttl = own.or(world.limits.default_ttl).filter(|ttl| !ttl.is_negative());
        let finished = self.saved.finished_at.as_ref().map(|time| time.0);
        if let (true, Some(ttl), Some(finished)) = (self.scan.is_settled(), ttl, finished)
            && self.is_due(after(finished, ttl), world)
        {
            self.once(ScanAction::Expire)?;
        }
        Continue(())
    }
}
