//! Enters a run in its series: once no hook can change its findings, and before any tells of them.

use std::ops::ControlFlow::{Break, Continue};

use jiff::SignedDuration;
use scanmill_api::{HookState, HookStatus};

use super::{Action, Ask, Effect, Fact, Pass, Step, World};
use crate::notice::Notice;
use crate::series::Visit;

/// A quota or a right may change, and tells nobody when it does.
const AFTER_REFUSAL: SignedDuration = SignedDuration::from_mins(1);

impl Pass {
    /// Comes before the status that ends the Scan. What a failure kept from being told is new in the next run.
    pub(super) fn hand_on_news(&self, world: &World) -> Step {
        let is_ending = !self.saved.state.unwrap_or_default().is_finished();
        let Some(status) = self.scan.status.as_ref().filter(|it| is_ending && it.series.is_some()) else {
            return Continue(());
        };
        let is_unsent =
            |it: &HookStatus| it.state != HookState::Completed && self.is_notification(&it.hook_name, world);
        let is_untold = !self.scan.has_findings() || status.hooks().any(is_unsent);
        match world.kin.series(&self.scan).filter(|_| is_untold) {
            Some(membership) => self.once(Effect::LeaveUntold(Visit::new(&self.scan, membership).into())),
            None => Continue(()),
        }
    }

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
