//! What one run does to its ScanSeries.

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
            tells_since: None,
        };
        let (uid, scan_type) = (scan.uid_str().into(), scan.spec.scan_type.clone());
        Self { membership, uid, scan_type, run, has_findings: scan.has_findings() }
    }

    /// For a branch that this run of its parent had no cause to start.
    pub fn in_place_of(series: &ScanSeries, run: SeriesRun) -> Self {
        let ScanSeriesSpec { title, scheduled, scan_type, branch, .. } = series.spec.clone();
        let (name, labels) = (series.name().into(), series.metadata.labels.clone().unwrap_or_default());
        let membership = Membership { name, title, scheduled, branch, root: run.root.clone(), labels };
        Self { membership, uid: run.root.clone(), scan_type, run, has_findings: true }
    }

    pub fn is(&self, run: &SeriesRun) -> bool {
        (&run.scan, &run.root) == (&self.run.scan, &self.run.root)
    }

    /// From when on findings are new in this run, if that is from before it.
    pub fn tells_since(&self, series: &ScanSeriesSpec) -> Option<Time> {
        series.last_run.as_ref().filter(|last| self.is(last))?.tells_since.clone()
    }

    /// For a run that has ended without its notifications.
    pub fn leave_untold(&self, series: &mut ScanSeriesSpec) {
        let times = [self.tells_since(series), series.untold_since.take(), Some(self.run.at.clone())];
        series.untold_since = times.into_iter().flatten().min();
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
            let repeated =
                spec.last_run.take().filter(|last| self.is(last)).and_then(|last| last.tells_since);
            let run =
                SeriesRun { tells_since: repeated.or_else(|| spec.untold_since.take()), ..self.run.clone() };
            (spec.scan_type, spec.last_run) = (self.scan_type.clone(), Some(run));
            series.metadata.labels = Some(own).filter(|own| !own.is_empty());
        }
        series
    }
}
