//! What one run does to its ScanSeries.

use std::ops::Deref;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use scanmill_api::{Scan, ScanSeries, ScanSeriesSpec, ScanState, SeriesRun, labels};

use super::membership::{Membership, looked_at};

/// A run, as its series is to know it.
#[derive(Clone, Debug, PartialEq)]
pub struct Visit {
    pub membership: Membership,
    pub uid: String,
    pub scan_type: String,
    pub run: SeriesRun,
    pub has_findings: bool,
}

impl Visit {
    pub fn new(scan: &Scan, membership: Membership) -> Self {
        let cause = scan.status.as_ref().and_then(|status| status.error_description.clone());
        let run = SeriesRun {
            scan: scan.name().into(),
            root: membership.root.clone(),
            at: Time(looked_at(scan)),
            failure: (scan.state() == ScanState::Errored).then(|| cause.unwrap_or("It failed".into())),
            incomplete: scan.incompleteness().map(Into::into),
        };
        let (uid, scan_type) = (scan.uid_str().into(), scan.spec.scan_type.clone());
        Self { membership, uid, scan_type, run, has_findings: scan.has_findings() }
    }

    /// For a branch that this run of its trunk had no cause to start.
    pub fn in_place_of(series: &ScanSeries, run: SeriesRun) -> Self {
        let ScanSeriesSpec { title, scheduled, scan_type, branch, .. } = series.spec.clone();
        let (name, labels) = (series.name().into(), series.metadata.labels.clone().unwrap_or_default());
        let membership = Membership { name, title, scheduled, branch, root: run.root.clone(), labels };
        Self { membership, uid: run.root.clone(), scan_type, run, has_findings: true }
    }

    /// The series with this run in it, but for its record and its counts.
    pub fn enter(&self, namespace: &str, series: Option<ScanSeries>) -> ScanSeries {
        let Membership { name, title, scheduled, branch, labels: own, .. } = self.membership.clone();
        let mut series = series.unwrap_or_else(|| ScanSeries {
            metadata: ObjectMeta {
                name: Some(name),
                namespace: Some(namespace.into()),
                finalizers: Some(vec![labels::FINALIZER.into()]),
                ..ObjectMeta::default()
            },
            spec: ScanSeriesSpec::default(),
        });
        let spec = &mut series.spec;
        if spec.last_run.as_ref().is_none_or(|last| last.at <= self.run.at) {
            (spec.title, spec.scheduled, spec.branch) = (title, scheduled, branch);
            (spec.scan_type, spec.last_run) = (self.scan_type.clone(), Some(self.run.clone()));
            series.metadata.labels = Some(own).filter(|own| !own.is_empty());
        }
        series
    }
}

/// For the first result of a discovered schedule: the series that was last about one of its targets, such as that
/// of a workload's former image. Its record is the one to go on from.
pub fn predecessor<Other: Deref<Target = ScanSeries>>(
    series: &ScanSeries,
    schedule_uid: Option<&str>,
    others: impl IntoIterator<Item = Other>,
) -> Option<Other> {
    let ScanSeriesSpec { branch, discovered_by, targets, record, .. } = &series.spec;
    let has_result = record.as_ref().is_some_and(|record| record.schedule_uid.as_deref() == schedule_uid);
    if has_result || branch.is_some() || discovered_by.is_none() {
        return None;
    }
    let result_at = |it: &ScanSeries| it.spec.record.as_ref().map(|record| record.result_at.0);
    let is_related = |other: &Other| {
        let mut known = other.spec.targets.iter().chain(&other.spec.former_targets);
        (&other.spec.discovered_by, &other.spec.branch) == (discovered_by, &None)
            && result_at(other) > result_at(series)
            && known.any(|known| targets.iter().any(|target| target.is_same_as(known)))
    };
    others.into_iter().filter(is_related).max_by_key(|other| (result_at(other), other.name().to_owned()))
}
