//! What one channel is to hear of a run's findings: their counts, and the worst few by name.
//!
//! A finding's own sentences and URLs may quote a secret or a scanner's parameters, and a chat has many readers.
//! So a finding is named only by its rule or category, its package and its place.

use std::cmp::Reverse;

use scanmill_findings::{Facts, Finding, Severity, Sighting, Summary};

const NAMED: usize = 5;

#[derive(Clone, Default)]
pub(in crate::callout) struct Gist {
    pub summary: Summary,
    /// They are in no other count.
    pub excepted: u64,
    /// The worst first. An unknown severity may be the worst.
    worst: Vec<(Option<Reverse<Severity>>, String)>,
}

impl Gist {
    pub fn add(&mut self, finding: &Finding) {
        if finding.exception().is_some() {
            self.excepted += 1;
            return;
        }
        self.summary.add(finding);
        let rank = finding.severity().map(Reverse);
        let place = self.worst.partition_point(|(other, _)| *other <= rank);
        if place < NAMED && !finding.is_gap() && !finding.is_suppressed() {
            self.worst.insert(place, (rank, describe(&finding.without_secrets())));
            self.worst.truncate(NAMED);
        }
    }

    pub fn worst(&self) -> impl Iterator<Item = &str> {
        self.worst.iter().map(|(_, line)| line.as_str())
    }
}

/// `CRITICAL CVE-2021-3711 in libssl1.1 1.1.1d, fixed in 1.1.1l, on shop/Deployment/web (web:1.4)`.
fn describe(finding: &Finding) -> String {
    let facts = finding.facts();
    let target = finding.sighting().as_ref().map(Sighting::target);
    // A workload's name comes with its image's tag, which says more than a digest.
    let image = facts.image.clone().filter(|image| target.is_none() || !image.contains('@'));
    let place = Facts { url: None, image, ..facts.clone() }.place();
    let severity = finding.severity().map_or("UNKNOWN", Severity::as_str);
    let details = [
        (" in ", facts.dependency()),
        (", fixed in ", facts.fixed.as_deref().map(Into::into)),
        (", at ", Some(place)),
        (", on ", target),
    ];
    let details = details
        .into_iter()
        .filter_map(|(word, it)| Some(format!("{word}{}", it.filter(|it| !it.is_empty())?)));
    format!(
        "{severity} {}{}",
        facts.rule.as_deref().unwrap_or(finding.category()),
        details.collect::<String>()
    )
}
