//! Enters a run in its series: once no hook can change its findings, and before any tells of them.

use std::ops::ControlFlow::{Break, Continue};

use jiff::SignedDuration;

use super::{Action, Ask, Effect, Fact, Pass, Step, World};
use crate::notice::Notice;
use crate::series::Visit;

/// A quota or a right may change, and tells nobody when it does.
const AFTER_REFUSAL: SignedDuration = SignedDuration::from_mins(1);

impl Pass {
    /// The record knows the runs that it has, so a repeat changes nothing. A refusal holds up no Scan.
    pub(super) fn enter_in_series(&mut self, world: &World) -> Step {
        if self.status().series.is_some() {
            return Continue(());
        }
        let Some(membership) = world.kin.series(&self.scan) else { return Continue(()) };
        match self.answers.entered.clone() {
            None => {
                self.store_findings()?;
                self.verify()?;
                let visit = Box::new(Visit::new(&self.scan, membership));
                Break(Action::Enter(Ask::new(visit, |_, entered| Fact::Entered(entered))))
            }
            Some(Ok(())) => {
                self.status().series = Some(membership.name);
                Continue(())
            }
            Some(Err(cause)) => {
                self.wake_at(world.now + AFTER_REFUSAL);
                let message = format!("The run is not in its series yet: {cause}");
                self.once(Effect::Warn(Notice::warning("NotRecorded", message)))
            }
        }
    }
}
