//! Creates a group's Scans when they are due.
//!
//! Latency counts from that moment, so a harness that falls behind cannot flatter the operator.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};

use crate::ledger::{Entry, Ledger, Mark};
use crate::manifests::{Manifests, child_host};
use crate::nmap::Target;
use crate::scenario::{Arrival, Group, Ramp, Subject, USUAL_PORTS};

pub const CREATES_AT_ONCE: usize = 16;

pub struct Arrivals<'a> {
    pub manifests: &'a Manifests,
    pub ledger: &'a Ledger,
    pub subject: Subject,
    pub series: Option<std::num::NonZeroU32>,
    pub index: usize,
    pub group: &'a Group,
}

impl Arrivals<'_> {
    pub async fn send(&self) -> Result<()> {
        let (start, count) = (self.ledger.now(), self.group.count.get());
        match self.group.arrival {
            Arrival::Burst | Arrival::Backlog => self.send_at((0..count).map(|n| (n, start)), None).await,
            Arrival::EveryMs(pause) => {
                let due = |n| start + f64::from(n) * f64::from(pause) / 1e3;
                self.send_at((0..count).map(|n| (n, due(n))), None).await
            }
            Arrival::OneByOne => {
                for number in 0..count {
                    self.send_at([(number, self.ledger.now())], None).await?;
                    self.ledger.end_of(&self.target(number).host).await;
                }
                Ok(())
            }
            Arrival::Ramp(ramp) => self.climb(ramp, start).await,
        }
    }

    async fn climb(&self, ramp: Ramp, mut start: f64) -> Result<()> {
        let (mut sent, mut rate, seconds) = (0, 0, u32::from(ramp.step_seconds.get()));
        while sent < self.group.count.get() && !self.is_broken(ramp, rate) {
            rate += u32::from(ramp.step.get());
            let count = (rate * seconds).min(self.group.count.get() - sent);
            let due = |n| start + f64::from(n) / f64::from(rate);
            self.send_at((0..count).map(|n| (sent + n, due(n))), Some(rate)).await?;
            sent += count;
            start += f64::from(seconds);
        }
        Ok(())
    }

    /// Whether 1% of the last two steps' Scans are already known to be late.
    fn is_broken(&self, ramp: Ramp, rate: u32) -> bool {
        let (now, book) = (self.ledger.now(), self.ledger.book.lock());
        let is_recent = |entry: &&Entry| entry.rate.is_some_and(|it| it + u32::from(ramp.step.get()) >= rate);
        let age = |entry: &Entry| entry.at(Mark::Ended).unwrap_or(now) - entry.at(Mark::Due).unwrap_or(now);
        let late = book.scans().filter(is_recent).filter(|entry| age(entry) > ramp.limit_seconds);
        late.count() * 100 > book.scans().filter(is_recent).count()
    }

    async fn send_at(&self, times: impl IntoIterator<Item = (u32, f64)>, rate: Option<u32>) -> Result<()> {
        let create = async |(number, due): (u32, f64)| {
            if let Ok(wait) = Duration::try_from_secs_f64(due - self.ledger.now()) {
                tokio::time::sleep(wait).await;
            }
            let (name, target) = (self.name(number), self.target(number));
            self.expect(&target, due, rate);
            if self.subject == Subject::Bare {
                return self
                    .manifests
                    .create_bare_job(&self.manifests.namespace_of(self.group), &name, &target)
                    .await;
            }
            self.manifests
                .create_scan(self.group, &name, &target, self.series.map(|count| number % count))
                .await
        };
        stream::iter(times).map(create).buffer_unordered(CREATES_AT_ONCE).try_collect().await
    }

    fn expect(&self, target: &Target, due: f64, rate: Option<u32>) {
        let mut entry = Entry::new(target.clone(), Some(self.index));
        entry.rate = rate;
        entry.note(Mark::Due, due);
        self.ledger.expect(entry);
        for port in (1..=target.ports).take_while(|_| self.group.cascade) {
            let child =
                Target { host: child_host(&port.to_string(), &target.host), ports: USUAL_PORTS.get() };
            self.ledger.expect(Entry::new(child, Some(self.index)));
        }
    }

    fn name(&self, number: u32) -> String {
        format!("{}-{number}", self.group.name)
    }

    fn target(&self, number: u32) -> Target {
        Target { host: self.name(number) + ".test", ports: self.group.ports.get() }
    }
}
