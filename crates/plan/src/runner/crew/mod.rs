//! The runners that one ScanType has in one namespace: which Scan each gets, and when one starts or ends.
//!
//! It lives only in the leader's memory. A new leader rebuilds it from the runners' Jobs, the Scans' status and
//! the first call of each agent.

mod dispatch;

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use scanmill_api::Scan;
use scanmill_protocol::{Call, Order, Output, Task, Ticket};

use super::line::Line;
use super::member::{Berth, Guest, Life, Member, Stage};
use super::terms::Terms;
use crate::job::Badge;
use crate::workload::Workload;

/// How long a runner whose Job was refused keeps others from being tried, if no Scan waits on it.
const AFTER_REFUSAL: SignedDuration = SignedDuration::from_secs(10);

/// The answer to a Scan that asks for a runner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// It is woken when it has one, and when the line becomes slow.
    InLine { is_slow: bool },
    /// With `is_new`, the runner's Job has yet to be made.
    On { runner: String, is_new: bool },
}

/// A runner's Job, as the cache has it.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub badge: Badge,
    pub workload: Workload,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub starting: usize,
    pub idle: usize,
    pub busy: usize,
    /// Scans, where the others are runners.
    pub waiting: usize,
}

#[derive(Debug)]
pub struct Crew {
    /// With `named`, it makes names that no other leader makes.
    salt: String,
    named: u64,
    terms: Terms,
    /// By the name of the Job.
    members: BTreeMap<String, Member>,
    /// The runner of each Scan that has one.
    hosts: HashMap<String, String>,
    line: Line,
    news: Vec<String>,
}

impl Crew {
    pub fn new(salt: String) -> Self {
        let (named, terms, members, hosts, line, news) = Default::default();
        Self { salt, named, terms, members, hosts, line, news }
    }

    /// The Scans that have something new to act on.
    pub fn take_news(&mut self) -> Vec<String> {
        std::mem::take(&mut self.news)
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty() && self.line.len() == 0
    }

    pub fn census(&self) -> Census {
        let mut census = Census { waiting: self.line.len(), ..Census::default() };
        for member in self.members.values().filter(|member| !member.is_retired) {
            *match member.life {
                Life::Planned => continue,
                Life::Made(_) | Life::Starting => &mut census.starting,
                Life::Working if member.is_vacant() => &mut census.idle,
                Life::Working => &mut census.busy,
            } += 1;
        }
        census
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// After a change to the ScanType, the Scans in line must ask again.
    pub fn revise(&mut self, terms: Terms) {
        if terms.edition != self.terms.edition {
            self.news.extend(std::mem::take(&mut self.line).scans());
        }
        self.terms = terms;
    }

    /// Takes in the runners that exist, and those that have started.
    pub fn adopt(&mut self, sightings: &[Sighting], now: Timestamp) {
        for sighting in sightings.iter().filter(|it| it.workload.is_running()) {
            let member = self.sight(sighting, now);
            if sighting.workload.pods.iter().any(|pod| pod.is_running) {
                member.heard.get_or_insert(now);
            }
        }
    }

    /// For a Scan that an earlier leader gave to `runner`.
    pub fn inherit(&mut self, runner: &str, ticket: Ticket, now: Timestamp) {
        self.hosts.insert(ticket.scan.clone(), runner.into());
        let member =
            self.members.entry(runner.into()).or_insert_with(|| Member::new(None, Life::Made(now), now));
        member.guests.push(Guest::new(ticket, Stage::HandedOver));
    }

    /// Gives a Scan a place on a runner with this badge, or puts it in line. Asking again is safe.
    pub fn board(&mut self, scan: &Scan, ticket: Ticket, badge: &Badge, now: Timestamp) -> Place {
        let name = scan.name();
        if let Some((member, guest)) = self.guest(name) {
            let is_earlier = guest.ticket.uid != ticket.uid || guest.ticket.attempt < ticket.attempt;
            if is_earlier || (guest.stage == Stage::Seated && member.shape() != Some(&badge.shape)) {
                self.release(name, now);
            }
        }
        if !self.hosts.contains_key(name) {
            self.line.join(scan, ticket, badge);
            self.dispatch(now);
            self.news.retain(|scan| scan != name);
        }
        match self.guest(name).filter(|(_, guest)| guest.stage == Stage::Seated) {
            Some((member, _)) => {
                Place::On { runner: self.hosts[name].clone(), is_new: member.life == Life::Planned }
            }
            None => Place::InLine { is_slow: self.line.is_slow },
        }
    }

    /// Lets `runner` have the task, once the Scan's status names it. It is void if the Scan has lost that place.
    pub fn offer(&mut self, runner: &str, task: Task, now: Timestamp) {
        let Some(member) = self.members.get_mut(runner) else { return };
        member.life = member.life.max(Life::Made(now));
        if let Some(guest) =
            member.guests.iter_mut().find(|it| it.ticket == task.ticket && it.stage == Stage::Seated)
        {
            guest.stage = Stage::Offered(task);
        }
    }

    pub fn berth(&self, scan: &Scan) -> Berth {
        match self.guest(scan.name()).filter(|(_, guest)| guest.ticket.uid == scan.uid_str()) {
            Some((member, guest)) => member.berth(guest),
            None if self.line.has(scan.name()) => Berth::Waiting,
            None => Berth::None,
        }
    }

    /// What the Scan's scanner has printed, and in which attempt.
    pub fn output(&self, scan: &Scan) -> Option<(u32, &Output)> {
        let (_, guest) = self.guest(scan.name()).filter(|(_, guest)| guest.ticket.uid == scan.uid_str())?;
        Some((guest.ticket.attempt, &guest.output))
    }

    /// For a runner whose Job or pod has changed.
    pub fn wake_guests(&mut self, runner: &str) {
        let guests = self.members.get(runner).into_iter().flat_map(|member| &member.guests);
        self.news.extend(guests.map(|guest| guest.ticket.scan.clone()));
    }

    /// Takes a Scan out of line or off its runner, which stops its command.
    pub fn leave(&mut self, scan: &str, now: Timestamp) {
        self.line.leave(scan);
        self.release(scan, now);
        self.dispatch(now);
    }

    /// Takes in a call from the pod with this UID. The result is false if the runner is to end.
    pub fn hear(&mut self, sighting: &Sighting, pod: &str, call: Call, now: Timestamp) -> bool {
        let runner = &sighting.workload.job.name;
        let member = self.sight(sighting, now);
        if member.is_silent || !member.is_called_by(pod) {
            return false;
        }
        let (was_free, is_spent) = (member.is_free(), call.is_spent);
        let news = member.hear(pod, call, now);
        let has_changed = was_free != member.is_free();
        self.tell(runner, news);
        if is_spent {
            self.retire(runner);
        }
        if has_changed || is_spent {
            self.dispatch(now);
        }
        self.members.get(runner).is_some_and(|member| !member.is_done())
    }

    pub fn is_latest(&self, runner: &str, call: u64) -> bool {
        self.members
            .get(runner)
            .is_some_and(|member| member.caller.as_ref().is_some_and(|(_, last)| *last == call))
    }

    /// What to answer the runner's latest call. `None` means to wait, unless it has waited long enough.
    pub fn order(&mut self, runner: &str, has_waited: bool) -> Option<Order> {
        let Some(member) = self.members.get_mut(runner) else { return Some(Order::Drop) };
        member.order().or_else(|| (has_waited || member.is_done()).then(|| member.order_for_now()))
    }

    /// Brings the crew in step with its Jobs and with the time, and gives the Jobs that are to be deleted.
    /// A runner is given up after `silence` without a call, and counts as stuck if it takes that long to start.
    pub fn tend(&mut self, sightings: &[Sighting], silence: SignedDuration, now: Timestamp) -> Vec<String> {
        let jobs: HashMap<_, _> = sightings.iter().map(|it| (&it.workload.job.name, &it.workload)).collect();
        self.adopt(sightings, now);
        let mut ending = Vec::new();
        for (name, member) in self.members.iter_mut().filter(|(_, member)| !member.is_silent) {
            member.is_silent = member.is_overdue(silence, now);
            let age = jobs.get(name).map(|job| now.duration_since(job.job.created));
            member.is_stuck = member.heard.is_none() && age.is_some_and(|age| age > silence);
            let is_gone = jobs.get(name).map_or(member.life >= Life::Starting, |job| job.is_over());
            let idle = now.duration_since(member.idle_since);
            let is_needless = match member.life {
                Life::Planned => idle > AFTER_REFUSAL,
                _ => idle > self.terms.idle_timeout && !member.shape().is_some_and(|it| self.line.wants(it)),
            };
            if member.is_silent || (!member.is_retired && (is_gone || (is_needless && member.is_vacant()))) {
                ending.push(name.clone());
            }
        }
        for runner in ending {
            self.retire(&runner);
        }
        self.dispatch(now);
        if self.line.take_pace(now) {
            self.news.extend(self.line.scans());
        }

        self.members
            .retain(|name, member| !member.is_done() || jobs.get(name).is_some_and(|job| job.is_running()));
        self.members.iter().filter(|(_, member)| member.is_done()).map(|(name, _)| name.clone()).collect()
    }

    fn sight(&mut self, Sighting { badge, workload }: &Sighting, now: Timestamp) -> &mut Member {
        let new = || Member::new(None, Life::Starting, now);
        let member = self.members.entry(workload.job.name.clone()).or_insert_with(new);
        member.badge.get_or_insert_with(|| badge.clone());
        member.life = member.life.max(Life::Starting);
        member
    }

    fn guest(&self, scan: &str) -> Option<(&Member, &Guest)> {
        let member = self.members.get(self.hosts.get(scan)?)?;
        Some((member, member.guests.iter().find(|guest| guest.ticket.scan == scan)?))
    }

    /// A guest whose command may be running stays, unwanted, until its runner has stopped that.
    fn release(&mut self, scan: &str, now: Timestamp) {
        let Some(runner) = self.hosts.get(scan).cloned() else { return };
        let Some(member) = self.members.get_mut(&runner) else { return };
        let mut was_awaited = false;
        for guest in member.guests.iter_mut().filter(|guest| guest.ticket.scan == scan) {
            (guest.is_wanted, was_awaited) = (false, guest.stage != Stage::Seated);
        }
        member.guests.retain(|guest| guest.is_wanted || guest.stage == Stage::HandedOver);
        member.idle_since = now;
        // One that has not called for this Scan may never, and must not fail the next too.
        let has_failed =
            was_awaited && member.life != Life::Working && member.guests.iter().all(|it| !it.is_wanted);
        if member.is_retired || has_failed {
            self.retire(&runner);
        }
        if self.guest(scan).is_none() {
            self.hosts.remove(scan);
        }
    }

    /// Wakes these Scans, and forgets that `runner` hosts those that it has let go of.
    fn tell(&mut self, runner: &str, scans: Vec<String>) {
        for scan in scans {
            if self.hosts.get(&scan).is_some_and(|host| host == runner) && self.guest(&scan).is_none() {
                self.hosts.remove(&scan);
            }
            self.news.push(scan);
        }
    }

    /// A Scan that it has not begun looks for another runner at no cost. But if this one never started, the Scan
    /// that waited for it stays, and fails as it would in a Job.
    fn retire(&mut self, runner: &str) {
        let Some(member) = self.members.get_mut(runner) else { return };
        let (has_worked, scans) =
            (member.life == Life::Working, member.guests.iter().map(|it| it.ticket.scan.clone()));
        let scans = scans.collect();
        member.is_retired = true;
        member
            .guests
            .retain(|it| it.is_wanted && it.stage != Stage::Seated && !(has_worked && it.has_not_begun()));
        self.tell(runner, scans);
    }
}
