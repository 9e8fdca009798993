//! Edits to the working status.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use scanmill_api::{ScanCondition, ScanState, ScanStatus};

use super::{Failure, Notice, Pass, World};
use crate::job::Role;

/// Causes quote other programs, and a status must stay small whatever they say.
const MAX_MESSAGE_BYTES: usize = 1000;

impl Pass {
    pub(super) fn status(&mut self) -> &mut ScanStatus {
        self.scan.status.get_or_insert_default()
    }

    pub(super) fn enter(&mut self, state: ScanState) {
        self.status().state = Some(state);
    }

    pub(super) fn set(
        &mut self,
        kind: ScanCondition,
        holds: bool,
        reason: &str,
        message: &str,
        world: &World,
    ) {
        let status = if holds { "True" } else { "False" };
        let unchanged = self.status().condition(kind).filter(|old| old.status == status);
        let condition = Condition {
            type_: kind.name().into(),
            status: status.into(),
            reason: reason.into(),
            message: bounded(message).into(),
            last_transition_time: unchanged
                .map_or_else(|| stamp(world.now), |old| old.last_transition_time.clone()),
            observed_generation: None,
        };
        let conditions = &mut self.status().conditions;
        match conditions.iter_mut().find(|old| old.type_ == kind.name()) {
            Some(old) => *old = condition,
            None => conditions.push(condition),
        }
    }

    /// Says that the Job of `role` is not getting on, and returns since when that has been so.
    ///
    /// Jobs that run together share the condition: it tells of the first, until that one moves.
    pub(super) fn stall(&mut self, role: &Role, failure: &Failure, world: &World) -> Timestamp {
        match self.status().condition(ScanCondition::Stalled).cloned() {
            Some(stalled) if !stalled.message.starts_with(&subject(role)) => return world.now,
            // The cause may quote figures that change with each try.
            Some(stalled) if stalled.reason == failure.reason => return stalled.last_transition_time.0,
            _ => self.clear_stall(role),
        }
        let message = failure.describe(role);
        self.set(ScanCondition::Stalled, true, failure.reason, &message, world);
        self.notices.push(Notice::warning(failure.reason, bounded(&message)));
        world.now
    }

    pub(super) fn clear_stall(&mut self, role: &Role) {
        self.status().conditions.retain(|condition| {
            condition.type_ != ScanCondition::Stalled.name() || !condition.message.starts_with(&subject(role))
        });
    }

    pub(super) fn complete(&mut self, world: &World) {
        let count = self.status().findings.as_ref().map_or(0, |findings| findings.count);
        let message = format!("{count} finding{}", if count == 1 { "" } else { "s" });
        self.finish(ScanState::Done, ScanCondition::Complete, "Done", &message, world);
    }

    /// Ends the Scan because the stage of `role` failed.
    pub(super) fn fail(&mut self, role: &Role, failure: &Failure, world: &World) {
        let message = failure.describe(role);
        let message = bounded(&message);
        let stage = match role {
            Role::Scanner if self.scan.state() == ScanState::Init => Some(ScanCondition::Started),
            Role::Scanner => Some(ScanCondition::Scanned),
            Role::Parser => Some(ScanCondition::Parsed),
            Role::Hook(_) => None,
        };
        if let Some(stage) = stage {
            self.set(stage, false, failure.reason, "", world);
        }
        self.status().error_description = Some(message.into());
        self.finish(ScanState::Errored, ScanCondition::Failed, failure.reason, message, world);
        self.notices.push(Notice::warning(failure.reason, message));
        self.progress.unsaved = true;
        self.keep_only_failure_hooks(world);
    }

    fn finish(&mut self, state: ScanState, end: ScanCondition, reason: &str, message: &str, world: &World) {
        self.enter(state);
        self.status().finished_at = Some(stamp(world.now));
        self.status().conditions.retain(|condition| condition.type_ != ScanCondition::Stalled.name());
        self.set(end, true, reason, message, world);
        self.set(ScanCondition::Finished, true, reason, "", world);
    }
}

/// How messages about a stage begin.
pub(super) fn subject(role: &Role) -> String {
    match role {
        Role::Scanner => "Scanner: ".into(),
        Role::Parser => "Parser: ".into(),
        Role::Hook(name) => format!("Hook {name}: "),
    }
}

pub(super) fn bounded(message: &str) -> &str {
    &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]
}

/// Kubernetes stores whole seconds, and a status must read back as it was written.
fn stamp(now: Timestamp) -> Time {
    Time(Timestamp::from_second(now.as_second()).unwrap_or(now))
}
