//! Finds a run's findings among those that a record has open.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Read;

use jiff::Timestamp;

use super::file::{Head, Header, RecordReader};
use crate::Finding;
use crate::diff::Baseline;
use crate::error::Result;
use crate::identity::Key;

/// When a finding appeared, and the number of that run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct First {
    pub time: Timestamp,
    pub run: u64,
}

/// It holds a few keys and a date for each finding, and none of their text.
#[derive(Default)]
pub struct Earlier {
    pub header: Header,
    baseline: Baseline,
    /// One for each copy, the oldest last.
    firsts: HashMap<Key, Vec<First>>,
    /// Those of the lines that are neither fixed nor gaps, the first one last.
    keys: Vec<Key>,
}

impl Earlier {
    pub fn read(record: impl Read) -> Result<Self> {
        let mut record = RecordReader::new(record)?;
        let mut earlier = Self { header: record.header().clone(), ..Self::default() };
        while let Some(line) = record.next_line()? {
            if line.head.fixed.is_none() && !line.head.gap {
                let key = earlier.baseline.add(&line.finding()?);
                let first = First { time: line.head.first, run: line.head.runs.0 };
                earlier.firsts.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(first);
                earlier.keys.push(key);
            }
        }
        earlier.firsts.values_mut().for_each(|copies| copies.sort_by_key(|first| Reverse(*first)));
        earlier.keys.reverse();
        Ok(earlier)
    }

    /// Pairs the finding with one of the record's. `None` if it is new.
    pub fn first_of(&mut self, finding: &Finding) -> Option<First> {
        if self.keys.is_empty() || finding.is_gap() {
            return None;
        }
        let copies = self.firsts.get_mut(&self.baseline.partner(finding)?)?;
        // Any number of findings may pair with one secret.
        if copies.len() > 1 { copies.pop() } else { copies.first().copied() }
    }

    /// Comes last, for each open line in turn: whether no finding was paired with it.
    pub(super) fn is_next_unpaired(&mut self, head: &Head) -> bool {
        self.keys.pop().is_some_and(|key| self.baseline.take_unpaired(key, head.suppressed))
    }
}
