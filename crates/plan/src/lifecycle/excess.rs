//! A Scan that is past the limits, as one that an earlier release admitted may be.
//!
//! It never starts, and whatever it has stored stays.

use scanmill_api::ScanState;
use scanmill_api::limits::MAX_OBJECT_BYTES;

use super::{Effect, Failure, Pass, Step, World};
use crate::finalizer::other_finalizers;
use crate::job::Role;
use crate::notice::Notice;

const REASON: &str = "TooLarge";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Excess {
    /// Says which list in the spec is too long.
    Spec(String),
    /// The API server may refuse any write that makes the Scan larger.
    Size,
}

impl Pass {
    pub(super) fn turn_away(&mut self, excess: &Excess, world: &World) -> Step {
        let cause = match excess {
            Excess::Spec(cause) => cause.clone(),
            Excess::Size => format!(
                "the Scan takes more than {} MiB, which leaves no room for its status",
                MAX_OBJECT_BYTES >> 20
            ),
        };
        // Deleting an object that has a finalizer begins with a write to it.
        if let (Excess::Size, Some(others)) = (excess, other_finalizers(&self.scan.metadata)) {
            self.set_finalizers(others)?;
        }
        let state = self.saved.state.unwrap_or_default();
        if state.is_finished() {
            self.end_leftover_jobs(world)?;
            return self.expire(world);
        }
        if self.is_unwritable || (self.scan.spec.suspend && state == ScanState::Init) {
            world.workloads.iter().filter(|it| it.is_running()).try_for_each(|it| self.end_job(it))?;
            return self.once(Effect::Warn(Notice::warning(REASON, format!("It cannot run: {cause}"))));
        }
        if !self.scan.state().is_finished() {
            let role = if state > ScanState::Scanning { Role::Parser } else { Role::Scanner };
            self.end_with(&role, &Failure::new(REASON, cause), world);
            self.cancel_hooks();
        }
        self.save()
    }
}
