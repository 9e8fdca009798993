//! Counts of findings, small enough for a Scan's status whatever the findings hold.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Finding, Severity};

/// Serializes as a Scan's `status.findings`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub count: u64,
    pub severities: Severities,
    pub categories: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Severities {
    pub informational: u64,
    pub low: u64,
    pub medium: u64,
    pub high: u64,
}

impl Summary {
    /// Categories met after this many others are counted under [`Self::OTHER_CATEGORIES`].
    pub const MAX_CATEGORIES: usize = 64;
    /// Longer names are cut.
    pub const MAX_CATEGORY_BYTES: usize = 128;
    pub const OTHER_CATEGORIES: &str = "(other)";

    pub fn add(&mut self, finding: &Finding) {
        self.record(finding.category(), finding.severity());
    }

    pub fn record(&mut self, category: &str, severity: Option<Severity>) {
        self.count += 1;
        match severity {
            Some(Severity::Informational) => self.severities.informational += 1,
            Some(Severity::Low) => self.severities.low += 1,
            Some(Severity::Medium) => self.severities.medium += 1,
            Some(Severity::High) => self.severities.high += 1,
            None => {}
        }
        let category = &category[..category.floor_char_boundary(Self::MAX_CATEGORY_BYTES)];
        if let Some(count) = self.categories.get_mut(category) {
            *count += 1;
        } else {
            let has_room = self.categories.len() < Self::MAX_CATEGORIES;
            let bucket = if has_room { category } else { Self::OTHER_CATEGORIES };
            *self.categories.entry(bucket.to_owned()).or_default() += 1;
        }
    }
}
