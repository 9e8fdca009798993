//! ScheduledScans: from a schedule, its Scans and the time, what to start, delete and record.
//!
//! A run is named after the time it was due, which does not depend on when anyone looked. The last run is
//! the later of what the status says and what the Scans' names say. So a lost status write starts nothing
//! twice, and neither does a Scan that has since been deleted.

mod retrigger;
mod runs;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod timetable;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::ResourceExt;
pub use runs::{Cascades, awaits_recording, new_scan};
use scanmill_api::{ConcurrencyPolicy, Scan, ScanTypeSpec, ScheduledScan, ScheduledScanStatus, labels};
pub use timetable::Timetable;

use self::runs::Runs;
use crate::catalog::Entry;
use crate::notice::Notice;

/// The one condition of a ScheduledScan.
pub const READY: &str = "Ready";

/// What to do, in this order. Stop at the first step that fails, and decide again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Actions {
    /// The names of Scans to delete.
    pub delete: Vec<String>,
    pub create: Option<Scan>,
    /// The new status, if it differs. Write it only over the version of the object that was decided on.
    pub status: Option<ScheduledScanStatus>,
    pub events: Vec<Notice>,
    /// When to decide again if neither the schedule, its Scans nor its ScanType change.
    pub look_again: Option<Timestamp>,
}

/// Why the schedule does or does not start runs.
enum Standing {
    Scheduled,
    Suspended,
    WaitingFor(String),
    Invalid(String),
}

/// Decides for one ScheduledScan. Scans that it does not control are ignored.
pub fn decide<'s>(
    schedule: &ScheduledScan,
    scans: impl IntoIterator<Item = &'s Scan>,
    cascades: Cascades,
    scan_type: Option<&Entry<ScanTypeSpec>>,
    now: Timestamp,
) -> Actions {
    if schedule.metadata.deletion_timestamp.is_some() {
        return Actions::default();
    }
    let observed = schedule.status.clone().unwrap_or_default();
    let runs = Runs::new(schedule, scans);
    let mut status = observed.clone();
    runs.record(&mut status);
    if runs.were_moved_back_over(&observed) {
        retrigger::request(&mut status, now.as_second());
    }
    if status != observed {
        // First and alone: until it is stored, no Scan may be deleted, and a refused create must not hold it up.
        let look_again = time(now.as_second() + 1).map(|time| time.0);
        return Actions { status: Some(status), look_again, ..Actions::default() };
    }
    retrigger::track(&schedule.spec, scan_type, &mut status, now.as_second());

    let actions = Actions { delete: runs.beyond_history(&schedule.spec, cascades), ..Actions::default() };
    let mut decision = Decision { schedule, runs, cascades, now: now.as_second(), status, actions };
    let standing = match Timetable::new(&schedule.spec) {
        Err(fault) => Standing::Invalid(fault.to_string()),
        Ok(_) if schedule.spec.suspend => Standing::Suspended,
        Ok(timetable) => decision.follow(&timetable, &observed),
    };
    decision.report(standing);
    Actions { status: (decision.status != observed).then_some(decision.status), ..decision.actions }
}

struct Decision<'a> {
    schedule: &'a ScheduledScan,
    runs: Runs<'a>,
    cascades: Cascades<'a>,
    now: i64,
    status: ScheduledScanStatus,
    actions: Actions,
}

impl Decision<'_> {
    fn follow(&mut self, timetable: &Timetable, observed: &ScheduledScanStatus) -> Standing {
        let created = seconds(self.schedule.metadata.creation_timestamp.as_ref()).unwrap_or(self.now);
        let mut last =
            seconds(self.status.last_schedule_time.as_ref()).unwrap_or_else(|| timetable.origin(created));
        // A retrigger names its run, so it counts only once it is stored.
        let retrigger = retrigger::due(&self.status)
            .filter(|&due| Some(due) == retrigger::due(observed) && due <= self.now);
        // A target that was just discovered does not wait for its cron schedule.
        let is_discovered = self.schedule.labels().contains_key(labels::DISCOVERY_POLICY);
        let first = (is_discovered && self.status.last_schedule_time.is_none()).then_some(created);

        if let Some(due) = timetable.latest_due(last, self.now).max(retrigger).max(first) {
            match self.schedule.spec.concurrency_policy.unwrap_or_default() {
                ConcurrencyPolicy::Allow => {}
                ConcurrencyPolicy::Forbid => {
                    if let Some(active) = self.runs.active(self.cascades) {
                        return Standing::WaitingFor(active.name().into());
                    }
                }
                ConcurrencyPolicy::Replace => {
                    for name in self.runs.unfinished().map(|scan| scan.name().to_owned()) {
                        self.actions.tell("ScanReplaced", format!("Deleted the unfinished Scan {name}"));
                        self.actions.delete.push(name);
                    }
                }
            }
            let scan = new_scan(self.schedule, due);
            self.actions.tell("ScanCreated", format!("Created Scan {}", scan.name()));
            self.actions.create = Some(scan);
            last = self.now;
            self.status.last_schedule_time = time(last);
        }
        let wakes = timetable.next_after(last).into_iter().chain(retrigger::due(&self.status));
        self.actions.look_again = wakes.min().and_then(time).map(|time| time.0);
        Standing::Scheduled
    }

    /// Sets the condition, and tells of a hindrance once rather than at every look.
    fn report(&mut self, standing: Standing) {
        let is_valid = !matches!(standing, Standing::Invalid(_));
        let (reason, message) = match standing {
            Standing::Scheduled => ("Scheduled", String::new()),
            Standing::Suspended => ("Suspended", String::new()),
            Standing::WaitingFor(scan) => {
                ("RunDelayed", format!("The next run waits for Scan {scan} to finish"))
            }
            Standing::Invalid(fault) => ("InvalidSchedule", fault),
        };
        let status = if is_valid { "True" } else { "False" };
        let old = self.status.conditions.iter().find(|condition| condition.type_ == READY);
        if !message.is_empty() && old.is_none_or(|old| old.message != message) {
            self.actions.events.push(Notice { is_warning: !is_valid, reason, message: message.clone() });
        }
        let since = old.filter(|old| old.status == status).map(|old| old.last_transition_time.clone());
        self.status.conditions = vec![Condition {
            type_: READY.into(),
            status: status.into(),
            reason: reason.into(),
            message,
            observed_generation: self.schedule.metadata.generation,
            last_transition_time: since.or(time(self.now)).unwrap_or(Time(Timestamp::UNIX_EPOCH)),
        }];
    }
}

impl Actions {
    fn tell(&mut self, reason: &'static str, message: String) {
        self.events.push(Notice { is_warning: false, reason, message });
    }
}

// The API server keeps times in whole seconds, so all the arithmetic here is in those.
fn seconds(time: Option<&Time>) -> Option<i64> {
    time.map(|time| time.0.as_second())
}

fn time(seconds: i64) -> Option<Time> {
    Timestamp::from_second(seconds).ok().map(Time)
}
