//! What is left when a stage or a Scan is over: pods that will not end, the TTL, and stored files.

use std::ops::ControlFlow::Continue;

use jiff::SignedDuration;
use scanmill_api::ScanState;

use super::{CATCH_UP, CascadeEnd, Effect, Pass, Standing, Step, World};
use crate::finalizer::other_finalizers;
use crate::home::lost_owner;
use crate::job::Role;
use crate::runner::Berth;
use crate::schedule;
use crate::time::after;
use crate::workload::{Phase, PodView, Workload};

/// How long a deleted Scan waits for a pod that might store a file after the files are gone.
const WRITER_PATIENCE: SignedDuration = SignedDuration::from_secs(35);

impl Pass {
    pub(super) fn clean_up(&mut self, standing: Standing, world: &World) -> Step {
        let Some(finalizers) = other_finalizers(&self.scan.metadata) else { return Continue(()) };
        for workload in world.workloads.iter().filter(|workload| workload.is_running()) {
            self.end_job(workload)?;
        }
        let deleted = self.scan.metadata.deletion_timestamp.as_ref().map_or(world.now, |time| time.0);
        self.leave_runner(world)?;
        if (world.berth == Berth::Underway || world.workloads.iter().any(Workload::may_be_writing))
            && !self.is_due(deleted + WRITER_PATIENCE, world)
        {
            // Once its Job is gone, a pod's end wakes nobody.
            self.wake_at(world.now + CATCH_UP);
            return Continue(());
        }
        match standing {
            Standing::Own => {
                // The Job may have been made and its status lost.
                let scan_type =
                    world.catalog.scan_type(self.scan.spec.resource_mode, &self.scan.spec.scan_type);
                if let (None, Some(Ok(scan_type))) =
                    (&self.saved.raw_result_file, scan_type.as_ref().map(|it| &it.spec))
                {
                    self.name_report(scan_type);
                }
                self.once(Effect::DeleteFiles)?;
            }
            Standing::Restored if !self.came_with_a_dead_owner(world) => {
                self.scan.status = self.recorded_status();
                self.once(Effect::DeleteFiles)?;
            }
            Standing::Restored | Standing::Bereft | Standing::Stale => {}
        }
        self.set_finalizers(finalizers)
    }

    /// Kubernetes deletes a Scan that is restored with the UID of its former owner. Nobody meant its files to go.
    fn came_with_a_dead_owner(&self, world: &World) -> bool {
        let owner = lost_owner(&self.scan).filter(|_| self.scan.metadata.owner_references.is_some());
        owner.is_some_and(|owner| world.kin.namesake(&owner).is_none_or(|found| found.uid != owner.uid))
    }

    /// Ends Jobs that would run on though their stage is over.
    pub(super) fn end_leftover_jobs(&self, world: &World) -> Step {
        for workload in world.workloads.iter().filter(|workload| workload.is_running()) {
            let ends_by_itself = workload
                .success()
                .is_some_and(|(pod, _)| pod.phase != Phase::Failed && !workload.lingers(pod));
            if workload.job.role.is_over(&self.scan) && !ends_by_itself {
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

    pub(super) fn end_job(&self, workload: &Workload) -> Step {
        // The pods go first, since the garbage collector would give them their whole grace period. The Job
        // controller waits ten seconds before it replaces one, and by then the Job is gone.
        self.end_pods(workload.live_pods())?;
        self.once(Effect::EndJob(workload.job.name.clone()))
    }

    fn end_pods<'a>(&self, pods: impl Iterator<Item = &'a PodView>) -> Step {
        let pods: Vec<_> = pods.map(|pod| pod.name.clone()).collect();
        if pods.is_empty() { Continue(()) } else { self.once(Effect::EndPods(pods)) }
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
            && self.has_cascade_expired(ttl, world)
            && !self.is_still_needed(own.is_some(), world)
        {
            self.once(Effect::Expire)?;
        }
        Continue(())
    }

    /// Follow-ups are deleted with their parent, so its TTL runs from the end of the last of them.
    fn has_cascade_expired(&mut self, ttl: SignedDuration, world: &World) -> bool {
        match world.kin.cascade_end() {
            CascadeEnd::At(last) => last.is_none_or(|last| self.is_due(after(last, ttl), world)),
            CascadeEnd::NotYet => false,
            CascadeEnd::Unknown => {
                self.wake_at(world.now + CATCH_UP);
                false
            }
        }
    }

    /// Whether a Scan must outlast its TTL.
    fn is_still_needed(&mut self, has_own_ttl: bool, world: &World) -> bool {
        let awaits_recording = world.kin.schedule().is_some_and(|(schedule, runs)| {
            schedule::awaits_recording(&schedule, runs.iter().map(AsRef::as_ref))
        });
        // Follow-ups are deleted with their parent, which nobody asked for by a default TTL. So a family
        // expires from its leaves, each of which wakes its parent as it goes.
        match if has_own_ttl { Some(0) } else { world.kin.follow_ups() } {
            Some(follow_ups) if !awaits_recording => follow_ups > 0,
            _ => {
                self.wake_at(world.now + CATCH_UP);
                true
            }
        }
    }
}
