//! A pass's dealings with its series and with exceptions.

use scanmill_findings::Sighting;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::Kin;
use scanmill_plan::series::{Visit, looked_at};
use scanmill_runtime::ObjectKey;
use scanmill_steps::series::Marking;
use scanmill_transfer::Spool;

use super::Reconcile;
use super::kin::Relatives;
use crate::controllers::metering::Overrun;
use crate::error::Result;

impl Reconcile<'_> {
    pub(super) async fn enter(&mut self, visit: &Visit) -> Result<Result<(), String>> {
        self.room.turn.label("series");
        let mut visit = visit.clone();
        if visit.has_findings
            && let Err(cause) = self.fetch_findings().await?
        {
            visit.run.failure = Some(format!("It cannot be recorded: {cause}"));
        }
        let (series, namespace) = (&self.scans.series, &self.key.namespace);
        self.room.transfer().await?;
        series.enter(&self.room, namespace, &visit, &mut self.findings).await
    }

    /// The findings at hand with their dates and exceptions, unless they have neither. `Err` says what is wrong.
    pub(super) async fn marked_findings(&mut self) -> Result<Result<Option<Spool>, String>> {
        let (scans, namespace) = (self.scans, self.key.namespace.clone());
        let caches = &scans.shared.caches;
        let (uid, exceptions) = (self.scan().uid_str().into(), caches.exceptions.seen_from(&namespace));
        let (mut marking, mut _spool) = (Marking { uid, exceptions, ..Marking::default() }, None);
        if let Some(membership) = (Relatives { caches, key: self.key }).series(self.scan()) {
            self.room.transfer().await?;
            let series = scans.series.current(&ObjectKey::new(namespace.clone(), membership.name)).await?;
            let targets =
                series.as_ref().map_or(vec![membership.title], scanmill_api::ScanSeries::target_names);
            let (last, namespace) = (looked_at(self.scan()), namespace.to_string());
            marking.sighting = Some(Sighting { last, namespace, targets, ..Sighting::default() });
            if let Some(series) = series {
                _spool = Some(self.room.records(scans.series.record_bytes(&series)).await?);
                marking.record =
                    scans.series.download(&series).await?.ok().flatten().map(|(_, record)| record);
            }
        }
        if marking.is_empty() {
            return Ok(Ok(None));
        }
        let thread = self.room.thread().await?;
        let allow = |this: &Self, size| this.allowance(size, Overrun::Fails);
        let marked = self.on_findings(&thread, allow, move |findings, meter| marking.apply(findings, meter));
        Ok(marked.await?.flatten().map(Some))
    }

    /// Findings that cannot be marked are told of as they are, which hides none.
    pub(super) async fn store_marked_findings(&mut self) -> Result {
        let marked = match self.fetch_findings().await? {
            Ok(()) => self.marked_findings().await?.ok().flatten(),
            Err(_) => None,
        };
        match marked {
            Some(marked) => self.put(File::MarkedFindings, marked.body()?).await,
            None => self.discard(File::MarkedFindings).await,
        }
    }
}
