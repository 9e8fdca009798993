//! Ends a Scan that somebody has cancelled. Its Jobs then go as those of any failed Scan do.

use kube::ResourceExt;
use scanmill_api::{ScanState, labels};

use super::{Failure, Pass, World};
use crate::job::Role;

/// The reason of the condition `Failed`.
pub const CANCELLED: &str = "Cancelled";

impl Pass {
    pub(super) fn is_cancelled(&self) -> bool {
        self.scan.annotations().contains_key(labels::CANCEL)
    }

    /// No hook hears of it, since whoever cancelled it knows.
    pub(super) fn cancel_if_asked(&mut self, world: &World) {
        if !self.is_cancelled() || self.scan.state().is_finished() {
            return;
        }
        let role = match self.scan.state() {
            ScanState::Init | ScanState::Scanning => Role::Scanner,
            ScanState::ScanCompleted | ScanState::Parsing => Role::Parser,
            _ => {
                let mut hooks = self.scan.hooks();
                Role::hook(hooks.find(|it| !it.state.is_finished()).map_or("selection", |it| &it.hook_name))
            }
        };
        self.end_with(&role, &Failure::new(CANCELLED, "the Scan was cancelled"), world);
        self.cancel_hooks();
    }
}
