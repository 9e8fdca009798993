//! What is open now: the records of a cluster's series, and the like of one for Scans that are in none.

mod outside;
mod record;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use scanmill_api::Scan;
use scanmill_findings::diff::{Baseline, Change};
use scanmill_findings::series::Head;
use scanmill_findings::{Error, Filter, Finding};
use scanmill_plan::owner::parent_scan;

use self::outside::{outside, record_of};
use self::record::Record;
use crate::cluster::{Cluster, Selection, Witness};
use crate::exit::Exit;
use crate::report::{Form, Report, View};
use crate::results::{Choose, Results, stopped_in};

pub struct Present {
    /// Its Scans are the last of each run of like ones, and it has no files.
    results: Results,
    records: Vec<Record>,
    choose: Choose,
}

/// Which findings and Scans to take.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    pub with_retired: bool,
    pub without_follow_ups: bool,
}

/// Also leaves out what the filter would, as far as a head tells.
pub fn choosing(
    filter: Filter,
    choose: impl Fn(&Head, u64) -> Option<Change> + Send + Sync + 'static,
) -> Choose {
    Arc::new(move |head, run| choose(head, run).filter(|_| filter.may_show(head)))
}

impl Present {
    pub async fn fetch(
        cluster: &Cluster,
        selection: &Selection,
        reach: Reach,
        choose: Choose,
    ) -> Result<Self> {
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
        let mut results = Results::download_both(cluster, scans, series, &choose).await?;
        let mut fetched: HashMap<_, _> =
            results.files.drain(..).map(|file| (file.name.clone(), file)).collect();
        (results.scans, results.spans_namespaces) = (Vec::new(), selection.all_namespaces);
        results.lost.extend(unrecorded);
        let mut records = Vec::new();
        for series in &results.series {
            let Some(file) = fetched.remove(&Witness::Series(series).to_string()) else { continue };
            let incomplete = series.spec.last_run.as_ref().and_then(|run| run.incomplete.clone());
            records.push(Record { file, targets: series.target_names(), incomplete });
        }
        for (title, mut runs) in groups {
            let files =
                runs.iter().filter_map(|run| Some((run, fetched.remove(&Witness::Scan(run).to_string())?)));
            let file = record_of(files, &mut results.lost)?;
            let Some(last) = runs.pop() else { continue };
            let incomplete = last.incompleteness().map(Into::into);
            records.extend(file.map(|file| Record { file, targets: vec![title], incomplete }));
            results.scans.push(last);
        }
        Ok(Self { results, records, choose })
    }

    pub fn report(
        &self,
        view: &View,
        title: &str,
        is_diff: bool,
        mut baseline: Option<Baseline>,
    ) -> Result<Exit> {
        if self.records.is_empty() && self.results.are_missing() {
            return Ok(Exit::Incomplete);
        }
        let form = Form { is_diff: is_diff || baseline.is_some(), is_dated: true };
        let mut report = Report::open(view, title, &self.results, form)?;
        for record @ Record { file, incomplete, .. } in &self.records {
            let mut has_gap = false;
            let shown = record.read(&self.choose, |change, finding| {
                has_gap |= finding.is_gap();
                let change = baseline.as_mut().map_or(change, |baseline| baseline.pair(&finding));
                Ok(report.show(file.namespace.as_deref(), change, finding)?)
            });
            match shown {
                Err(error) if error.is::<Error>() => {
                    report.doubt(format!("Cannot read the findings of {}: {error}", file.name));
                }
                shown => shown.with_context(|| stopped_in(&file.name))?,
            }
            // A hook may have removed the findings that tell of a gap.
            incomplete.iter().filter(|_| !has_gap).for_each(|gap| report.doubt(gap.clone()));
        }
        report.finish()
    }

    pub fn each(&self, mut take: impl FnMut(Finding)) -> Result<()> {
        self.records.iter().try_for_each(|record| {
            let taken = record.read(&self.choose, |_, finding| {
                take(finding);
                Ok(())
            });
            taken.with_context(|| stopped_in(&record.file.name))
        })
    }
}
