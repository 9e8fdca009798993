//! Edits to the working status.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use scanmill_api::{AttemptOutcome, ScanCondition, ScanState, ScanStatus};

use super::{Pass, World};
use crate::job::Role;
use crate::notice::Notice;
use crate::time::stamp;

/// Causes quote other programs, and a status must stay small whatever they say.
const MAX_MESSAGE_BYTES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Failure {
    pub reason: &'static str,
    pub cause: String,
    /// Set for the ways in which one attempt of a scanner can fail.
    pub outcome: Option<AttemptOutcome>,
}

impl Failure {
    pub fn new(reason: &'static str, cause: impl Into<String>) -> Self {
        Self { reason, cause: cause.into(), outcome: None }
    }

    pub fn of(outcome: AttemptOutcome, cause: impl Into<String>) -> Self {
        Self { outcome: Some(outcome), ..Self::new(outcome.name(), cause) }
    }

    pub fn past_deadline() -> Self {
        Self::new("DeadlineExceeded", "the Job ran past its activeDeadlineSeconds")
    }

    pub fn job_deleted() -> Self {
        Self::new("JobDeleted", "the Job was deleted before it gave a result")
    }

    pub fn describe(&self, role: &Role) -> String {
        match role {
            Role::Scanner => format!("Scanner: {}", self.cause),
            Role::Parser => format!("Parser: {}", self.cause),
            Role::Hook(name) => format!("Hook {name}: {}", self.cause),
        }
    }
}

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
            Some(_) if !self.may_own_stall(role) => return world.now,
            // The cause may quote figures that change with each try.
            Some(stalled) if stalled.reason == failure.reason => return stalled.last_transition_time.0,
            _ => self.clear_stall(role),
        }
        let message = failure.describe(role);
        self.status().stalled_job = Some(role.job_name(&self.scan));
        self.set(ScanCondition::Stalled, true, failure.reason, &message, world);
        self.notices.push(Notice::warning(failure.reason, bounded(&message)));
        world.now
    }

    /// Whether the Scan is stalled by the Job of `role`. A status that names no Job may mean any.
    pub(super) fn may_own_stall(&self, role: &Role) -> bool {
        self.scan.status.as_ref().is_some_and(|status| {
            status.condition(ScanCondition::Stalled).is_some()
                && status.stalled_job.as_ref().is_none_or(|job| *job == role.job_name(&self.scan))
        })
    }

    pub(super) fn clear_stall(&mut self, role: &Role) {
        if self.may_own_stall(role) {
            self.end_stall();
        }
    }

    fn end_stall(&mut self) {
        self.status().stalled_job = None;
        self.status().conditions.retain(|condition| condition.type_ != ScanCondition::Stalled.name());
    }

    pub(super) fn complete(&mut self, world: &World) {
        let count = self.status().findings.as_ref().map_or(0, |findings| findings.count);
        let message = format!("{count} finding{}", if count == 1 { "" } else { "s" });
        self.finish(ScanState::Done, ScanCondition::Complete, "Done", &message, world);
    }

    /// Ends the Scan because the stage of `role` failed.
    pub(super) fn fail(&mut self, role: &Role, failure: &Failure, world: &World) {
        self.end_with(role, failure, world);
        self.keep_only_failure_hooks(world);
    }

    pub(super) fn end_with(&mut self, role: &Role, failure: &Failure, world: &World) {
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
    }

    fn finish(&mut self, state: ScanState, end: ScanCondition, reason: &str, message: &str, world: &World) {
        self.enter(state);
        self.status().finished_at = Some(stamp(world.now));
        self.end_stall();
        self.set(end, true, reason, message, world);
        self.set(ScanCondition::Finished, true, reason, "", world);
    }
}

pub(super) fn bounded(message: &str) -> &str {
    &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]
}
