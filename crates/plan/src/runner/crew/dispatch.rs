//! Matches the Scans that wait with runners, and makes room for the runners that are missing.

use jiff::Timestamp;
use scanmill_protocol::Ticket;

use super::Crew;
use crate::job::Badge;
use crate::names;
use crate::runner::member::{Guest, Life, Member, Stage};

impl Crew {
    pub(super) fn dispatch(&mut self, now: Timestamp) {
        while let Some(runner) = self.surplus() {
            self.retire(&runner);
        }
        while self.relieve_a_starter(now) || self.serve_the_line(now) {}
    }

    /// A runner that could end at no cost, and should.
    fn surplus(&self) -> Option<String> {
        let is_too_many = self.count(|it| !it.is_stuck) > self.terms.max;
        let is_outdated =
            |it: &Member| it.badge.as_ref().is_some_and(|badge| badge.edition != self.terms.edition);
        self.find(|it| {
            it.is_vacant() && (is_too_many || is_outdated(it) || it.served >= self.terms.scans_per_pod)
        })
    }

    /// A Scan does not wait for a pod to start while one that could take it is free.
    fn relieve_a_starter(&mut self, now: Timestamp) -> bool {
        let is_starting =
            |it: &Member| it.life != Life::Working && it.guests.iter().any(Guest::has_not_begun);
        let mut starters = self.members.iter().filter(|(_, member)| is_starting(member));
        let pair = starters.find_map(|(name, member)| Some((name.clone(), self.free(member.shape()?)?)));
        let Some((starter, free)) = pair else { return false };
        let guest = self.members.get_mut(&starter).and_then(|starter| {
            starter.idle_since = now;
            starter.guests.pop()
        });
        guest.map(|guest| self.seat(free, guest.ticket)).is_some()
    }

    fn serve_the_line(&mut self, now: Timestamp) -> bool {
        // Scans whose runners are all stuck must not hold up those of another shape.
        let is_hopeless =
            |shape: &str| self.count(|it| it.is_stuck && it.shape() == Some(shape)) >= self.terms.max;
        let Some(badge) = self.line.head(is_hopeless).cloned() else { return false };
        let fits = |member: &Member| member.shape() == Some(&badge.shape);
        // While another is at work, one that may never start gets no Scan.
        let has_workers = self.find(|it| fits(it) && it.life == Life::Working && !it.is_retired).is_some();
        let runner = (self.free(&badge.shape))
            .or_else(|| self.find(|it| fits(it) && it.is_promised() && !has_workers))
            .or_else(|| self.plan(&badge, now))
            .or_else(|| {
                self.find(|it| it.is_free() && it.shape().is_some_and(|shape| self.line.lets_pass(shape)))
            });
        if let Some(runner) = runner {
            let ticket = self.members[&runner].shape().and_then(|shape| self.line.take(shape));
            return ticket.map(|ticket| self.seat(runner, ticket)).is_some();
        }
        let in_the_way = self.find(|it| it.is_vacant() && !fits(it));
        in_the_way.map(|runner| self.retire(&runner)).is_some()
    }

    /// Names one more runner, if there may be one.
    fn plan(&mut self, badge: &Badge, now: Timestamp) -> Option<String> {
        (self.count(|it| !it.is_stuck || it.shape() == Some(&badge.shape)) < self.terms.max).then(|| {
            self.named += 1;
            let name = names::derived(
                &format!("runner-{}", badge.scan_type),
                &[&self.salt, &self.named.to_string()],
            );
            self.members.insert(name.clone(), Member::new(Some(badge.clone()), Life::Planned, now));
            name
        })
    }

    fn seat(&mut self, runner: String, ticket: Ticket) {
        let scan = ticket.scan.clone();
        if let Some(member) = self.members.get_mut(&runner) {
            member.guests.push(Guest::new(ticket, Stage::Seated));
        }
        self.hosts.insert(scan.clone(), runner);
        self.news.push(scan);
    }

    /// Always the first by name, so that those which are not needed go idle and end.
    fn free(&self, shape: &str) -> Option<String> {
        self.find(|member| member.is_free() && member.shape() == Some(shape))
    }

    fn find(&self, wanted: impl Fn(&Member) -> bool) -> Option<String> {
        self.members.iter().find(|(_, member)| wanted(member)).map(|(name, _)| name.clone())
    }

    fn count(&self, wanted: impl Fn(&Member) -> bool) -> usize {
        self.members.values().filter(|member| !member.is_retired && wanted(member)).count()
    }
}
