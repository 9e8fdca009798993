//! Counts of findings, small enough for a Scan's status whatever the findings hold.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Index, IndexMut};

use crate::cell::Cells;
use crate::{Finding, Severity, gap};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub count: u64,
    pub severities: Severities,
    pub categories: BTreeMap<String, u64>,
    /// How many tell of something that was not scanned.
    pub gaps: u64,
    /// What the first of those says.
    pub first_gap: Option<String>,
}

/// A count for each severity. It shows as `2 critical, 1 low`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Severities([u64; Severity::ALL.len()]);

/// As much of a finding as is counted.
pub(crate) struct Tally {
    pub severity: Option<Severity>,
    pub gap: Option<String>,
}

impl Tally {
    pub fn gap(finding: &impl Cells) -> String {
        let [name, cause] =
            ["name", "description"].map(|field| finding.field(field).text().unwrap_or_default());
        format!("{name}: {cause}")
    }
}

impl Summary {
    /// Categories met after this many others are counted under [`Self::OTHER_CATEGORIES`].
    pub const MAX_CATEGORIES: usize = 64;
    /// Longer names are cut.
    pub const MAX_CATEGORY_BYTES: usize = 128;
    pub const OTHER_CATEGORIES: &str = "(other)";
    const MAX_GAP_BYTES: usize = 500;

    pub fn add(&mut self, finding: &Finding) {
        self.record(finding.category(), Tally::from(finding));
    }

    pub(crate) fn record(&mut self, category: &str, Tally { severity, gap }: Tally) {
        self.count += 1;
        if let Some(severity) = severity {
            self.severities[severity] += 1;
        }
        if let Some(mut gap) = gap {
            self.gaps += 1;
            gap.truncate(gap.floor_char_boundary(Self::MAX_GAP_BYTES));
            self.first_gap.get_or_insert(gap);
        }
        let category = &category[..category.floor_char_boundary(Self::MAX_CATEGORY_BYTES)];
        if let Some(count) = self.categories.get_mut(category) {
            *count += 1;
        } else {
            let has_room = self.categories.len() < Self::MAX_CATEGORIES || category == gap::CATEGORY;
            let bucket = if has_room { category } else { Self::OTHER_CATEGORIES };
            *self.categories.entry(bucket.to_owned()).or_default() += 1;
        }
    }

    /// How many have a severity that is none of ours.
    pub fn unrated(&self) -> u64 {
        self.count - self.severities.0.iter().sum::<u64>()
    }

    /// What was not scanned, in one line.
    pub fn incomplete(&self) -> Option<String> {
        let first = self.first_gap.as_ref()?;
        Some(if self.gaps == 1 { first.clone() } else { format!("{first} (and {} more)", self.gaps - 1) })
    }
}

impl From<&Finding> for Tally {
    fn from(finding: &Finding) -> Self {
        Self { severity: finding.severity(), gap: finding.is_gap().then(|| Self::gap(finding)) }
    }
}

impl Severities {
    /// Each severity with its count, the worst first.
    pub fn worst_first(&self) -> impl Iterator<Item = (Severity, u64)> {
        Severity::ALL.into_iter().rev().map(|severity| (severity, self[severity]))
    }
}

impl Index<Severity> for Severities {
    type Output = u64;

    fn index(&self, severity: Severity) -> &u64 {
        &self.0[severity as usize]
    }
}

impl IndexMut<Severity> for Severities {
    fn index_mut(&mut self, severity: Severity) -> &mut u64 {
        &mut self.0[severity as usize]
    }
}

impl fmt::Display for Severities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let present = self.worst_first().filter(|(_, count)| *count > 0);
        let parts = present.map(|(severity, count)| format!("{count} {}", severity.word()));
        f.write_str(&parts.collect::<Vec<_>>().join(", "))
    }
}
