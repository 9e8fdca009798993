//! Turns a run's ledger and meter into named figures.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ledger::{Book, Entry, Mark};
use crate::meter::Meter;
use crate::number::real;
use crate::requests::Requests;
use crate::scenario::{Arrival, Group, Load, Ramp};

pub const STAGES: [(&str, Mark, Mark); 5] = [
    ("Stage: create the Scan, median s", Mark::Due, Mark::Created),
    ("Stage: get a Job, median s", Mark::Created, Mark::Launched),
    ("Stage: start the pod, median s", Mark::Launched, Mark::Running),
    ("Stage: upload, median s", Mark::Running, Mark::Uploaded),
    ("Stage: from upload to Done, median s", Mark::Uploaded, Mark::Ended),
];

/// In the order of the report. Each name ends in its unit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measures(pub Vec<(String, f64)>);

impl Measures {
    pub fn of(book: &Book, load: &Load, meter: &Meter, requests: &Requests) -> Self {
        let mut measures = Self::default();
        let scans: Vec<_> = book.scans().collect();
        measures.add("Scans", Some(real(scans.len())));
        // A cost cannot be shared out among Scans that are at different points.
        if load.noise.is_none() && load.groups.iter().all(|group| !group.background) {
            measures.add_pace(book, &scans, load, meter.start);
            measures.add_costs(meter, requests, real(scans.len()));
        }
        // The noise's own verdict has this figure, beside its limit.
        measures.add("Operator peak memory, MiB", meter.peak_memory_mib.filter(|_| load.noise.is_none()));
        for (index, group) in load.groups.iter().enumerate().filter(|(_, group)| !group.background) {
            let members: Vec<_> = book.scans().filter(|entry| entry.group == Some(index)).collect();
            if let Arrival::Ramp(ramp) = group.arrival {
                measures.add_ramp(ramp, &members);
            } else if load.groups.len() > 1 {
                measures.add_group(group, &members, &scans);
            }
        }
        measures
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.iter().find(|(it, _)| it == name).map(|(_, value)| *value)
    }

    pub fn add(&mut self, name: &str, value: Option<f64>) {
        self.0.extend(value.filter(|value| value.is_finite()).map(|value| (name.into(), value)));
    }

    /// Of each figure that any run has.
    pub fn medians(runs: &[&Self]) -> Self {
        let mut medians = Self::default();
        for (name, _) in runs.iter().flat_map(|run| &run.0) {
            if medians.get(name).is_none() {
                medians.add(name, median(runs.iter().filter_map(|run| run.get(name)).collect()));
            }
        }
        medians
    }

    /// For each figure that both have, unless the other's is too small to divide by.
    pub fn ratios_to(&self, other: &Self) -> Self {
        let mut ratios = Self::default();
        for (name, value) in &self.0 {
            ratios.add(name, other.get(name).filter(|theirs| *theirs >= 0.001).map(|theirs| value / theirs));
        }
        ratios
    }

    fn add_pace(&mut self, book: &Book, scans: &[&Entry], load: &Load, start: f64) {
        let mut ends: Vec<_> = scans.iter().filter_map(|entry| entry.at(Mark::Ended)).collect();
        ends.sort_by(f64::total_cmp);
        let jobs = book.jobs.len().saturating_sub(book.entries.len() - scans.len());
        self.add("Scans/s", ends.last().map(|end| real(ends.len()) / (end - start)));
        self.add("Jobs/s", ends.last().map(|end| real(jobs) / (end - start)));
        self.add("Jobs per scan", Some(real(jobs) / real(scans.len())));
        self.add("Time to Done, median s", median(spans(scans, Mark::Due, Mark::Ended)));
        self.add("Time to Done, p99 s", p99(spans(scans, Mark::Due, Mark::Ended)));
        self.add("Time to Done from creation, median s", median(spans(scans, Mark::Created, Mark::Ended)));
        if load.kill_leader_at.is_some() {
            let pauses = ends.windows(2).map(|pair| pair[1] - pair[0]);
            self.add("Longest time with no Scan ending, s", pauses.reduce(f64::max));
        }
        for (name, from, to) in STAGES {
            self.add(name, median(spans(scans, from, to)));
        }
    }

    fn add_costs(&mut self, meter: &Meter, requests: &Requests, scans: f64) {
        self.add("API writes per scan", Some(requests.writes() / scans));
        self.add("API requests per scan", Some(requests.total() / scans));
        for (name, seconds) in meter.cpu_seconds() {
            self.add(&format!("CPU per scan: {name}, ms"), Some(seconds * 1e3 / scans));
        }
    }

    fn add_group(&mut self, group: &Group, members: &[&Entry], all: &[&Entry]) {
        let mut add = |what: &str, value| self.add(&format!("Group {}: {what}", group.name), value);
        let to_job = spans(members, Mark::Due, Mark::Launched);
        add("time to its Job, median s", median(to_job.clone()));
        add("time to its Job, longest s", to_job.into_iter().reduce(f64::max));
        add("time to Done, median s", median(spans(members, Mark::Due, Mark::Ended)));
        add("time to Done, p99 s", p99(spans(members, Mark::Due, Mark::Ended)));
        if group.own_namespace {
            let has_passed = |entry: &Entry, mark, time| entry.at(mark).is_some_and(|at| at <= time);
            let waiting = |time| {
                all.iter()
                    .filter(|it| has_passed(it, Mark::Created, time) && !has_passed(it, Mark::Launched, time))
                    .count()
            };
            let fewest = members.iter().filter_map(|entry| entry.at(Mark::Due)).map(waiting).min();
            add("fewest Scans waiting when one arrived", fewest.map(real));
        }
    }

    fn add_ramp(&mut self, ramp: Ramp, members: &[&Entry]) {
        let (mut sustained, mut holds) = (0, true);
        for rate in members.iter().filter_map(|entry| entry.rate).collect::<BTreeSet<_>>() {
            let step: Vec<_> = members.iter().copied().filter(|entry| entry.rate == Some(rate)).collect();
            let latency = p99(spans(&step, Mark::Due, Mark::Ended));
            self.add(&format!("At {rate} scans/s: time to Done, p99 s"), latency);
            let is_whole = step.len() == rate as usize * usize::from(ramp.step_seconds.get());
            holds &= is_whole && latency.is_some_and(|seconds| seconds <= ramp.limit_seconds);
            sustained = if holds { rate } else { sustained };
        }
        self.add("Highest rate within the latency limit, scans/s", Some(sustained.into()));
    }
}

fn spans(entries: &[&Entry], from: Mark, to: Mark) -> Vec<f64> {
    entries.iter().filter_map(|entry| entry.between(from, to)).collect()
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values[values.len().checked_sub(1)? / 2].midpoint(values[values.len() / 2]))
}

/// By nearest rank.
pub fn p99(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values[(values.len() * 99).div_ceil(100).checked_sub(1)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_follow_their_definitions() {
        let descending = |count: u32| (1..=count).rev().map(f64::from).collect::<Vec<_>>();
        assert_eq!([0, 3, 4].map(|count| median(descending(count))), [None, Some(2.0), Some(2.5)]);
        assert_eq!([0, 5, 1000].map(|count| p99(descending(count))), [None, Some(5.0), Some(990.0)]);
    }

    #[test]
    fn a_ratio_needs_both_figures_and_a_divisor() {
        let figures = |pairs: &[(&str, f64)]| {
            Measures(pairs.iter().map(|&(name, value)| (name.into(), value)).collect())
        };
        let ours = figures(&[("a", 6.0), ("b", 1.0), ("c", 1.0)]);
        assert_eq!(ours.ratios_to(&figures(&[("a", 2.0), ("b", 0.0)])).0, [("a".into(), 3.0)]);
    }
}
