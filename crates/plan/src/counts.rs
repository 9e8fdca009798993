//! A Scan's finding counts. They keep secureCodeBox's four severities, so `high` includes the critical ones.

use scanmill_api::{FindingStats, SeriesCounts, SeverityCounts};
use scanmill_findings::{Severities, Severity, Summary};

pub fn stats(summary: Summary) -> FindingStats {
    let count = |severity| summary.severities[severity].cast_signed();
    FindingStats {
        count: summary.count.cast_signed(),
        severities: SeverityCounts {
            informational: count(Severity::Informational),
            low: count(Severity::Low),
            medium: count(Severity::Medium),
            high: count(Severity::High) + count(Severity::Critical),
        },
        critical: Some(count(Severity::Critical)).filter(|count| *count > 0),
        incomplete: summary.incomplete(),
        categories: summary.categories.into_iter().map(|(name, count)| (name, count.cast_signed())).collect(),
    }
}

/// What a series has open, in the same form.
pub fn open(counts: &SeriesCounts) -> FindingStats {
    let mut summary = Summary { count: counts.open.unsigned_abs(), ..Summary::default() };
    for (name, open) in &counts.severities {
        if let Some(severity) = Severity::named(name) {
            summary.severities[severity] = open.count.unsigned_abs();
        }
    }
    stats(summary)
}

/// The counts with the critical ones apart from the high ones.
pub fn severities(stats: &FindingStats) -> Severities {
    let SeverityCounts { informational, low, medium, high } = stats.severities;
    // A hook image rewrites the counts that it knows.
    let critical = stats.critical.unwrap_or_default().min(high);
    let mut severities = Severities::default();
    for (severity, count) in
        Severity::ALL.into_iter().zip([informational, low, medium, high - critical, critical])
    {
        severities[severity] = count.try_into().unwrap_or_default();
    }
    severities
}
