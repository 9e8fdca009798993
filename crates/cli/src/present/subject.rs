//! What has open findings: a series, or some Scans that do the same work and are in none.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use scanmill_api::{Scan, ScanSeries};
use scanmill_plan::owner::parent_scan;
use scanmill_plan::series::{Membership, looked_at, work_digest};

use crate::cluster::Witness;
use crate::results::incomplete;

#[derive(Clone)]
pub enum Subject {
    Series(Arc<ScanSeries>),
    Runs(Runs),
}

#[derive(Clone)]
pub struct Runs {
    /// No other subject of the namespace has the same.
    name: String,
    title: String,
    earlier: Vec<Arc<Scan>>,
    pub last: Arc<Scan>,
}

impl Runs {
    /// The oldest first.
    pub fn with_findings(&self) -> Vec<&Scan> {
        self.earlier.iter().chain([&self.last]).map(|scan| &**scan).filter(|it| it.has_findings()).collect()
    }
}

impl Subject {
    /// Also gives a sentence for each Scan that has ended and that its series should have, but lacks.
    pub fn all(scans: &[Arc<Scan>], series: &[Arc<ScanSeries>]) -> (Vec<Self>, Vec<String>) {
        let known: HashMap<_, _> = series.iter().map(|it| ((it.namespace_name(), it.name()), it)).collect();
        let by_uid: HashMap<_, _> = scans.iter().map(|scan| (scan.uid_str(), &**scan)).collect();
        let (mut groups, mut unrecorded) = (BTreeMap::<_, (Option<String>, Vec<_>)>::new(), Vec::new());
        for scan in scans {
            let membership = Membership::of(scan, root(scan, &by_uid));
            let recorded = scan.status.as_ref().and_then(|status| status.series.as_deref());
            let name = recorded.or(membership.as_ref().map(|it| &*it.name));
            if let Some(series) = name.and_then(|name| known.get(&(scan.namespace_name(), name))) {
                let is_later = series.spec.last_run.as_ref().is_none_or(|run| run.at.0 < looked_at(scan));
                let is_lacking = recorded.is_none() && scan.state().is_finished() && is_later;
                unrecorded
                    .extend(is_lacking.then(|| format!("{} is not in its series yet.", Witness::Scan(scan))));
                continue;
            }
            let key = (scan.namespace_name(), name.map_or_else(|| work_digest(&scan.spec), Into::into));
            groups.entry(key).or_insert((membership.map(|it| it.title), Vec::new())).1.push(scan.clone());
        }
        let outside = groups.into_iter().filter_map(|((_, name), (title, mut earlier))| {
            earlier.sort_by_cached_key(|run| {
                (!run.state().is_finished(), looked_at(run), run.metadata.creation_timestamp.clone())
            });
            let last = earlier.pop()?;
            Some(Self::Runs(Runs { name, title: title.unwrap_or_else(|| last.name().into()), earlier, last }))
        });
        (series.iter().cloned().map(Self::Series).chain(outside).collect(), unrecorded)
    }

    pub fn namespace(&self) -> &str {
        match self {
            Self::Series(series) => series.namespace_name(),
            Self::Runs(runs) => runs.last.namespace_name(),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Series(series) => series.name(),
            Self::Runs(runs) => &runs.name,
        }
    }

    pub fn targets(&self) -> Vec<String> {
        match self {
            Self::Series(series) => series.target_names(),
            Self::Runs(runs) => vec![runs.title.clone()],
        }
    }

    pub fn is_retired(&self) -> bool {
        matches!(self, Self::Series(series) if series.spec.retired_at.is_some())
    }

    pub fn last_scan(&self) -> Option<&str> {
        match self {
            Self::Series(series) => Some(&series.spec.last_run.as_ref()?.scan),
            Self::Runs(runs) => Some(runs.last.name()),
        }
    }

    /// A sentence on what its last run did not scan.
    pub fn incompleteness(&self) -> Option<String> {
        let cause = match self {
            Self::Series(series) => series.spec.last_run.as_ref()?.incomplete.as_deref(),
            Self::Runs(runs) => runs.last.incompleteness(),
        };
        Some(incomplete(self.namespace(), self.last_scan()?, cause?))
    }

    /// `None` if it has no findings to read.
    pub fn witness(&self) -> Option<Witness<'_>> {
        match self {
            Self::Series(series) => series.spec.record.as_ref().map(|_| Witness::Series(series)),
            Self::Runs(runs) => runs.with_findings().pop().map(Witness::Scan),
        }
    }
}

fn root<'a>(mut scan: &'a Scan, by_uid: &HashMap<&str, &'a Scan>) -> &'a Scan {
    let mut seen = HashSet::new();
    while let Some(parent) = parent_scan(scan).filter(|uid| seen.insert(*uid)).and_then(|uid| by_uid.get(uid))
    {
        scan = parent;
    }
    scan
}
