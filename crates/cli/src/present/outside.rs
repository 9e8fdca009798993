//! The Scans that are in no series, and the like of a record for them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};

use anyhow::Result;
use jiff::Timestamp;
use scanmill_api::{Scan, ScanSeries, ScanState};
use scanmill_findings::series::{Limits, Run, join};
use scanmill_plan::owner::parent_scan;
use scanmill_plan::series::{Membership, looked_at, work_digest};

use crate::cluster::Witness;
use crate::results::Fetched;

/// The Scans that no series stands for, with those that do the same work together and the oldest first. Also a
/// sentence for each Scan that has ended and that its series should have, but lacks.
pub fn outside(scans: Vec<Scan>, series: &[ScanSeries]) -> (Vec<(String, Vec<Scan>)>, Vec<String>) {
    let known: HashMap<_, _> = series.iter().map(|it| ((it.namespace_name(), it.name()), it)).collect();
    let by_uid: HashMap<_, _> = scans.iter().map(|scan| (scan.uid_str(), scan)).collect();
    let memberships: Vec<_> = scans.iter().map(|scan| Membership::of(scan, root(scan, &by_uid))).collect();
    let (mut groups, mut unrecorded) = (BTreeMap::<_, (Option<String>, Vec<Scan>)>::new(), Vec::new());
    for (scan, membership) in scans.into_iter().zip(memberships) {
        let recorded = scan.status.as_ref().and_then(|status| status.series.as_deref());
        let name = recorded.or(membership.as_ref().map(|it| &*it.name));
        if let Some(series) = name.and_then(|name| known.get(&(scan.namespace_name(), name))) {
            let is_later = series.spec.last_run.as_ref().is_none_or(|run| run.at.0 < looked_at(&scan));
            let is_lacking = recorded.is_none() && scan.state().is_finished() && is_later;
            unrecorded
                .extend(is_lacking.then(|| format!("{} is not in its series yet.", Witness::Scan(&scan))));
            continue;
        }
        let key =
            (scan.namespace_name().to_owned(), name.map_or_else(|| work_digest(&scan.spec), Into::into));
        groups.entry(key).or_insert((membership.map(|it| it.title), Vec::new())).1.push(scan);
    }
    let titled = groups.into_values().map(|(title, mut runs)| {
        runs.sort_by_cached_key(|run| {
            (!run.state().is_finished(), looked_at(run), run.metadata.creation_timestamp.clone())
        });
        (title.or(runs.last().map(|last| last.name().into())).unwrap_or_default(), runs)
    });
    (titled.collect(), unrecorded)
}

fn root<'a>(mut scan: &'a Scan, by_uid: &HashMap<&str, &'a Scan>) -> &'a Scan {
    let mut seen = HashSet::new();
    while let Some(parent) = parent_scan(scan).filter(|uid| seen.insert(*uid)).and_then(|uid| by_uid.get(uid))
    {
        scan = parent;
    }
    scan
}

/// Joins the runs here, as the operator does for a series. One that cannot be read is added to `lost`.
pub fn record_of<'a>(
    runs: impl Iterator<Item = (&'a Scan, Fetched)>,
    lost: &mut Vec<String>,
) -> Result<Option<Fetched>> {
    let mut record = None::<Fetched>;
    for (scan, file) in runs {
        let is_whole = scan.state() == ScanState::Done && scan.incompleteness().is_none();
        let run = Run {
            uid: scan.uid_str().into(),
            time: looked_at(scan),
            is_whole,
            forgets_before: Timestamp::MIN,
        };
        let path = file.path.with_extension("joined");
        match join(
            record.as_ref().map(Fetched::open).transpose()?,
            file.open()?,
            &run,
            File::create(&path)?,
            Limits::NONE,
        ) {
            Ok(_) => fs::remove_file(&file.path).map(|()| record = Some(Fetched { path, ..file }))?,
            Err(error) => lost.push(format!("Cannot read the findings of {}: {error}", file.name)),
        }
    }
    Ok(record)
}
