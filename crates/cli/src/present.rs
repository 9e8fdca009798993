//! What is open now: the records of a cluster's series, and the like of one for Scans that are in none.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use scanmill_api::{Scan, ScanSeries, ScanState};
use scanmill_findings::diff::{Baseline, Change};
use scanmill_findings::series::{Head, Limits, RecordReader, Run, join};
use scanmill_findings::{Error, Finding, Sighting};
use scanmill_plan::owner::parent_scan;
use scanmill_plan::series::{Membership, looked_at, work_digest};

use crate::cluster::{Cluster, Selection, Witness};
use crate::exit::Exit;
use crate::report::{Form, Report, View};
use crate::results::{Fetched, Results, stopped_in};

pub struct Present {
    /// Its Scans are the last of each run of like ones, and its files are records.
    results: Results,
    /// For each file.
    subjects: Vec<Subject>,
}

struct Subject {
    targets: Vec<String>,
    /// What its last run did not scan.
    incomplete: Option<String>,
}

/// Which findings and Scans to take.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    pub with_retired: bool,
    pub without_follow_ups: bool,
}

impl Present {
    pub async fn fetch(cluster: &Cluster, selection: &Selection, reach: Reach) -> Result<Self> {
        let (scans, mut series) = tokio::join!(selection.list::<Scan>(cluster), selection.series(cluster));
        let mut scans = scans?;
        if reach.without_follow_ups {
            scans.retain(|scan| parent_scan(scan).is_none());
            series.retain(|series| series.spec.branch.is_none());
        } else if selection.has_labels() {
            scans = cluster.with_cascades(scans).await?;
        }
        let (groups, unrecorded) = outside(scans, &series);
        series.retain(|series| reach.with_retired || series.spec.retired_at.is_none());
        ensure!(
            !groups.is_empty() || !series.is_empty(),
            "no Scan was found in {}",
            selection.place(cluster)
        );

        let scans = groups.iter().flat_map(|(_, runs)| runs).cloned().collect();
        let mut results = Results::download_both(cluster, scans, series).await?;
        let mut fetched: HashMap<_, _> =
            results.files.drain(..).map(|file| (file.name.clone(), file)).collect();
        (results.scans, results.spans_namespaces) = (Vec::new(), selection.all_namespaces);
        results.lost.extend(unrecorded);
        let mut subjects = Vec::new();
        for series in &results.series {
            let Some(file) = fetched.remove(&Witness::Series(series).to_string()) else { continue };
            let incomplete = series.spec.last_run.as_ref().and_then(|run| run.incomplete.clone());
            subjects.push(Subject { targets: series.target_names(), incomplete });
            results.files.push(file);
        }
        for (title, mut runs) in groups {
            let files =
                runs.iter().filter_map(|run| Some((run, fetched.remove(&Witness::Scan(run).to_string())?)));
            let record = record_of(files, &mut results.lost)?;
            let Some(last) = runs.pop() else { continue };
            subjects.extend(record.is_some().then(|| Subject {
                targets: vec![title],
                incomplete: last.incompleteness().map(Into::into),
            }));
            results.files.extend(record);
            results.scans.push(last);
        }
        Ok(Self { results, subjects })
    }

    /// `choose` takes a finding's head and the number of its series' last run. It gives the change to show the
    /// finding with, or `None` to leave it out.
    pub fn report(
        &self,
        view: &View,
        title: &str,
        is_diff: bool,
        mut baseline: Option<Baseline>,
        choose: impl Fn(&Head, u64) -> Option<Change>,
    ) -> Result<Exit> {
        if self.results.are_missing() {
            return Ok(Exit::Incomplete);
        }
        let form = Form { is_diff: is_diff || baseline.is_some(), is_dated: true };
        let mut report = Report::open(view, title, &self.results, form)?;
        let filter = report.filter.clone();
        for (file, subject) in self.results.files.iter().zip(&self.subjects) {
            let mut has_gap = false;
            let shown = read(
                file,
                subject,
                |head, run| choose(head, run).filter(|_| filter.may_show(head)),
                |change, finding| {
                    has_gap |= finding.is_gap();
                    let change = baseline.as_mut().map_or(change, |baseline| baseline.pair(&finding));
                    Ok(report.show(file.namespace.as_deref(), change, finding)?)
                },
            );
            match shown {
                Err(error) if error.is::<Error>() => {
                    report.doubt(format!("Cannot read the findings of {}: {error}", file.name));
                }
                shown => shown.with_context(|| stopped_in(&file.name))?,
            }
            // A hook may have removed the findings that tell of a gap.
            subject.incomplete.iter().filter(|_| !has_gap).for_each(|gap| report.doubt(gap.clone()));
        }
        report.finish()
    }

    /// Every finding that is not fixed, but for the gaps.
    pub fn each_open(&self, mut take: impl FnMut(Finding)) -> Result<()> {
        let open = |head: &Head, _| (head.fixed.is_none() && !head.gap).then_some(Change::New);
        self.results.files.iter().zip(&self.subjects).try_for_each(|(file, subject)| {
            let taken = read(file, subject, open, |_, finding| {
                take(finding);
                Ok(())
            });
            taken.with_context(|| stopped_in(&file.name))
        })
    }
}

fn read(
    file: &Fetched,
    subject: &Subject,
    choose: impl Fn(&Head, u64) -> Option<Change>,
    mut take: impl FnMut(Change, Finding) -> Result<()>,
) -> Result<()> {
    let mut record = RecordReader::new(file.open()?)?;
    let last_run = record.header().last_number();
    let (namespace, targets) = (file.namespace.clone().unwrap_or_default(), subject.targets.clone());
    let mut sighting = Sighting { namespace, targets, ..Sighting::default() };
    while let Some(line) = record.next_line()? {
        let Some(change) = choose(&line.head, last_run) else { continue };
        let mut finding = line.finding()?;
        (sighting.first, sighting.last, sighting.fixed) = (line.head.first, line.head.last, line.head.fixed);
        finding.set_sighting(Some(&sighting));
        take(change, finding)?;
    }
    Ok(())
}

/// The Scans that no series stands for, with those that do the same work together and the oldest first. Also a
/// sentence for each Scan that has ended and that its series should have, but lacks.
fn outside(scans: Vec<Scan>, series: &[ScanSeries]) -> (Vec<(String, Vec<Scan>)>, Vec<String>) {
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
fn record_of<'a>(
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
