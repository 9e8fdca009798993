//! What is open now: the records of a cluster's series, and the like of one for Scans that are in none.

mod record;
mod subject;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use scanmill_api::{Scan, ScanSeries};
use scanmill_findings::diff::{Baseline, Change};
use scanmill_findings::series::Head;
use scanmill_findings::{Filter, Finding};
use scanmill_plan::owner::parent_scan;

pub use self::record::Record;
pub use self::subject::Subject;
use crate::cluster::{Cluster, Selection};
use crate::downloads::{self, Choose, Downloads, scratch};
use crate::exit::Exit;
use crate::report::{Form, Report, View};
use crate::results::{Results, no_cascade_flag};
use crate::terminal::say;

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
        let scans: Vec<_> = scans.into_iter().map(Arc::new).collect();
        let series: Vec<_> = series.into_iter().map(Arc::new).collect();
        let (mut subjects, unrecorded) = Subject::all(&scans, &series);
        subjects.retain(|subject| reach.with_retired || !subject.is_retired());
        ensure!(!subjects.is_empty(), "no Scan was found in {}", selection.place(cluster));

        let witnesses: Vec<_> = subjects.iter().filter_map(Subject::witness).collect();
        let folder = scratch()?;
        let downloads = Downloads::new(cluster, folder.path());
        let (records, exceptions) = tokio::join!(
            downloads::each(&subjects, |subject| Record::fetch(subject, &downloads, &choose)),
            Box::pin(cluster.exceptions(&witnesses))
        );
        let mut results = Results {
            exceptions: exceptions.or_warn(),
            lost: records.iter().flat_map(|record| record.lost.clone()).chain(unrecorded).collect(),
            spans_namespaces: selection.all_namespaces,
            filters: selection.flag().into_iter().chain(no_cascade_flag(reach.without_follow_ups)).collect(),
            scratch: vec![folder],
            ..Results::default()
        };
        for subject in &subjects {
            match subject {
                Subject::Series(series) => results.series.push(ScanSeries::clone(series)),
                Subject::Runs(runs) => results.scans.push(Scan::clone(&runs.last)),
            }
        }
        Ok(Self { results, records, choose })
    }

    pub fn report(
        &self,
        view: &View,
        title: &str,
        form: Form,
        mut baseline: Option<Baseline>,
    ) -> Result<Exit> {
        if self.records.iter().all(|record| record.file.is_none()) && self.results.are_missing() {
            return Ok(Exit::Incomplete);
        }
        let mut report = Report::open(view, title, &self.results, Form { is_dated: true, ..form })?;
        for record in &self.records {
            let mut has_gap = false;
            let damage = record.read(&self.choose, |change, finding| {
                has_gap |= finding.is_gap();
                let change = baseline.as_mut().map_or(change, |baseline| baseline.pair(&finding));
                Ok(report.show(Some(record.subject.namespace()), change, finding)?)
            })?;
            // A hook may have removed the findings that tell of a gap.
            let gap = record.subject.incompleteness().filter(|_| !has_gap);
            damage.into_iter().chain(gap).for_each(|reason| report.doubt(reason));
        }
        report.finish()
    }

    pub fn each(&self, mut take: impl FnMut(Finding)) -> Result<()> {
        self.results.lost.iter().for_each(say);
        for record in &self.records {
            let taking = |_, finding| {
                take(finding);
                Ok(())
            };
            if let Some(damage) = record.read(&self.choose, taking)? {
                bail!(damage);
            }
        }
        Ok(())
    }
}
