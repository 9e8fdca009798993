//! What the leader knows of one runner, and of the Scans that it has been given.

use jiff::{SignedDuration, Timestamp};
use scanmill_protocol::{Call, Ending, Order, Output, Task, Ticket};

use crate::job::Badge;

/// How long a Job that has been made may be missing from the cache.
const WATCH_LAG: SignedDuration = SignedDuration::from_mins(2);

/// How a Scan stands with the runners.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Berth {
    /// No runner has it, so its command is not running.
    #[default]
    None,
    /// It is in line, or has a place and has not offered its task.
    Waiting,
    /// A runner that is at work is about to take its task. If that one ends first, the Scan gets another.
    Due,
    /// Its runner is starting, or may be running its command.
    Underway,
    Ended(Ending),
    /// Its runner has stopped calling.
    Silent,
}

#[derive(Debug)]
pub(super) struct Guest {
    pub ticket: Ticket,
    pub stage: Stage,
    pub output: Output,
    /// Once false, it stays only until the runner is known to have let go.
    pub is_wanted: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// It has the place, and its status may not say so yet.
    Seated,
    Offered(Task),
    /// The runner may have begun. Its next call tells.
    HandedOver,
    Ended(Ending),
}

impl Guest {
    pub fn new(ticket: Ticket, stage: Stage) -> Self {
        Self { ticket, stage, output: Output::default(), is_wanted: true }
    }

    /// If so, it can go to another runner.
    pub fn has_not_begun(&self) -> bool {
        matches!(self.stage, Stage::Seated | Stage::Offered(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Life {
    /// Its Job is yet to be made.
    Planned,
    /// At this time, and no watch has shown its Job yet.
    Made(Timestamp),
    Starting,
    /// Its agent has called.
    Working,
}

#[derive(Debug)]
pub(super) struct Member {
    /// Unknown for one that only a Scan's status has told of.
    pub badge: Option<Badge>,
    pub life: Life,
    /// Usually one. A new leader may find a second, whose report is stored.
    pub guests: Vec<Guest>,
    /// When its last guest left, or it became known.
    pub idle_since: Timestamp,
    /// Its last call, or else when its agent was seen to have started.
    pub heard: Option<Timestamp>,
    pub served: u32,
    /// It gets no more Scans.
    pub is_retired: bool,
    pub is_silent: bool,
    /// Its pod does not start, as when no node fits it.
    pub is_stuck: bool,
    /// The UID of the pod that calls, and the number of its last call.
    pub caller: Option<(String, u64)>,
    /// What it said that it holds, and whether that still runs.
    holds: Option<(Ticket, bool)>,
}

impl Member {
    pub fn new(badge: Option<Badge>, life: Life, now: Timestamp) -> Self {
        let (guests, heard, served, is_retired, is_silent, is_stuck, caller, holds) = Default::default();
        Self {
            badge,
            life,
            guests,
            idle_since: now,
            heard,
            served,
            is_retired,
            is_silent,
            is_stuck,
            caller,
            holds,
        }
    }

    pub fn shape(&self) -> Option<&str> {
        self.badge.as_ref().map(|badge| badge.shape.as_str())
    }

    /// Whether it could be given a Scan, or be ended at no cost.
    pub fn is_vacant(&self) -> bool {
        !self.is_retired && self.guests.is_empty() && !self.holds.as_ref().is_some_and(|(_, runs)| *runs)
    }

    /// Whether its Job can go.
    pub fn is_done(&self) -> bool {
        self.is_retired && self.guests.is_empty()
    }

    pub fn is_free(&self) -> bool {
        self.life == Life::Working && self.is_vacant()
    }

    /// Whether it is coming up, or may be tried again, and no Scan waits on it.
    pub fn is_promised(&self) -> bool {
        matches!(self.life, Life::Planned | Life::Starting) && self.is_vacant()
    }

    /// Whether it has gone `silence` without a call, or its Job has never been seen.
    pub fn is_overdue(&self, silence: SignedDuration, now: Timestamp) -> bool {
        match (self.life, self.heard) {
            (Life::Made(made), _) => now.duration_since(made) > WATCH_LAG,
            (_, heard) => heard.is_some_and(|heard| now.duration_since(heard) > silence),
        }
    }

    pub fn berth(&self, guest: &Guest) -> Berth {
        match &guest.stage {
            Stage::Ended(ending) => Berth::Ended(ending.clone()),
            Stage::Seated => Berth::Waiting,
            _ if self.is_silent => Berth::Silent,
            Stage::Offered(_) if self.life == Life::Working => Berth::Due,
            Stage::Offered(_) | Stage::HandedOver => Berth::Underway,
        }
    }

    /// Whether this is the runner's one pod.
    pub fn is_called_by(&self, pod: &str) -> bool {
        self.caller.as_ref().is_none_or(|(known, _)| known == pod)
    }

    /// Takes in a call, and gives the Scans for which it has news.
    pub fn hear(&mut self, pod: &str, call: Call, now: Timestamp) -> Vec<String> {
        if self.caller.as_ref().is_some_and(|(_, last)| call.number <= *last) {
            return Vec::new();
        }
        let (is_first, mut news) = (self.caller.is_none(), Vec::new());
        (self.caller, self.heard, self.life) = (Some((pod.into(), call.number)), Some(now), Life::Working);
        (self.served, self.is_stuck) = (call.served, false);
        self.guests.retain_mut(|guest| {
            let work = call.work.as_ref().filter(|work| work.ticket == guest.ticket);
            let (has_news, stays) = match (&guest.stage, work) {
                // It never got the task, or has stored the report and gone on. Its Scan finds out which.
                (Stage::HandedOver, None) => (true, false),
                (Stage::HandedOver, Some(work)) => {
                    // A new leader gets only what the last one had not heard. Ignoring that has the agent send all.
                    if !is_first || work.ending.is_some() {
                        guest.output.merge(&work.output);
                    }
                    guest.stage = work.ending.clone().map_or(Stage::HandedOver, Stage::Ended);
                    (work.ending.is_some(), guest.is_wanted || work.ending.is_none())
                }
                _ => (false, true),
            };
            news.extend(has_news.then(|| guest.ticket.scan.clone()));
            stays
        });
        self.holds = call.work.map(|work| (work.ticket, work.ending.is_none()));
        news
    }

    /// `None` if there is nothing to say yet.
    pub fn order(&mut self) -> Option<Order> {
        if matches!(self.holds, Some((_, true))) {
            return Some(self.order_for_now());
        }
        let guest = self.guests.iter_mut().find(|guest| matches!(guest.stage, Stage::Offered(_)))?;
        let Stage::Offered(task) = std::mem::replace(&mut guest.stage, Stage::HandedOver) else {
            return None;
        };
        Some(Order::Run(task))
    }

    /// What to say to a runner that gets no new task. It keeps an ending until that is safe in its Scan's status.
    pub fn order_for_now(&self) -> Order {
        let Some((held, _)) = &self.holds else { return Order::CarryOn { heard: 0 } };
        let guest = self.guests.iter().find(|it| it.ticket == *held && it.is_wanted && !it.has_not_begun());
        guest.map_or(Order::Drop, |guest| Order::CarryOn { heard: guest.output.end() })
    }
}
