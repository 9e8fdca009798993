//! When a Scan counts against its ScanPools: while its scanner runs, however long the rest takes.

use std::ops::ControlFlow::Continue;

use super::{Effect, Missing, Pass, Seat, Slot, Step, World};
use crate::job::Role;
use crate::pool::{Demand, demand};
use crate::runner::Place;

impl Pass {
    pub(super) fn follow_slot(&self, world: &World) -> Step {
        match (demand(&self.scan, world.workloads), world.seat) {
            (Demand::Running, Seat::None | Seat::InLine) => self.once(Effect::HoldSlot),
            (Demand::Over, Seat::InLine | Seat::Free | Seat::Scarce) => self.once(Effect::FreeSlot),
            _ => Continue(()),
        }
    }

    /// A Scan that did not start, because it is suspended or its Job was refused, must not keep others waiting.
    pub(super) fn free_unused_slot(&mut self, world: &World) -> Step {
        let is_unused = match demand(&self.scan, world.workloads) {
            Demand::Running | Demand::Over => false,
            // Unless the Scan is suspended or too large, the pass finds out what became of the Job.
            Demand::Unproven => self.scan.spec.suspend || self.excess.is_some(),
            Demand::Wanting | Demand::Paused => !matches!(
                (&self.answers.slot, &self.answers.place),
                (Some(Slot::Queued(_)), _) | (_, Some(Place::InLine { .. }))
            ),
        };
        if !is_unused || world.seat == Seat::None {
            return Continue(());
        }
        // The Job may exist though no watch has shown it yet.
        let job = Missing::Job(Role::Scanner.job_name(&self.scan));
        if world.seat != Seat::Scarce || self.is_absent(job, world)? {
            self.once(Effect::FreeSlot)?;
        }
        Continue(())
    }
}
