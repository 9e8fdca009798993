//! A pass's dealings with its series and with exceptions.

use scanmill_api::ScanSeries;
use scanmill_findings::Sighting;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::Kin;
use scanmill_plan::notice::Notice;
use scanmill_plan::series::Visit;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::budget::Permit;
use scanmill_steps::Allowance;
use scanmill_steps::series::Marking;
use scanmill_transfer::Spool;

use super::Reconcile;
use super::kin::Relatives;
use crate::controllers::metering::Overrun;
use crate::error::Result;

/// Every finding repeats them, and a sidecar's image may have hundreds.
const TOLD_TARGETS: usize = 3;
/// What its dates, those targets and an exception add to a finding.
const MARKS_BYTES: u64 = 4096;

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

    /// The most that findings of this size take with their marks.
    pub(super) fn marked_size(&self, size: u64) -> u64 {
        let counts = self.scan().status.as_ref().and_then(|status| status.findings.as_ref());
        let marks = counts.map_or(0, |counts| counts.count.unsigned_abs()).saturating_mul(MARKS_BYTES);
        size + marks.min(self.scans.limits.in_process_findings_bytes)
    }

    /// The findings at hand with their dates and exceptions, and the spool that they take. With `None` they are
    /// to be told of as they are, which hides none.
    pub(super) async fn marked_findings(&mut self) -> Result<Option<(Spool, Permit)>> {
        let (scans, namespace) = (self.scans, &self.key.namespace);
        let (uid, exceptions) =
            (self.scan().uid_str().into(), scans.shared.caches.exceptions.seen_from(namespace));
        let (mut marking, mut series) = (Marking { uid, exceptions, ..Marking::default() }, None);
        if let Some(membership) =
            (Relatives { caches: &scans.shared.caches, key: self.key }).series(self.scan())
        {
            self.room.transfer().await?;
            series = scans.series.current(&ObjectKey::new(namespace.clone(), &*membership.name)).await?;
            let visit = Visit::new(self.scan(), membership);
            marking.tells_since = series.as_ref().and_then(|it| Some(visit.tells_since(&it.spec)?.0));
            marking.sighting = Some(sighting(namespace, &visit, series.as_ref()));
        }
        if marking.is_empty() {
            return Ok(None);
        }
        let size = self.findings_size().await?.ok().flatten().unwrap_or_default();
        let (bytes, record_bytes) =
            (self.marked_size(size), series.as_ref().map_or(0, |it| scans.series.record_bytes(it)));
        let spool = self.room.records(bytes + record_bytes).await?;
        if let Some(series) = &series {
            marking.record = scans.series.download(series).await?.ok().flatten().map(|(_, record)| record);
        }
        let thread = self.room.thread_for(size + record_bytes).await?;
        let allow =
            |this: &Self, _| Allowance { bytes, ..this.allowance(size + record_bytes, Overrun::Fails) };
        let marked = self.on_findings(&thread, allow, move |findings, meter| marking.apply(findings, meter));
        let marked = marked.await?.flatten().inspect_err(|cause| {
            let message = format!("Hooks get the findings without their dates and exceptions: {cause}");
            self.publish(&Notice::warning("NotMarked", message));
        });
        Ok(marked.ok().map(|marked| (marked, spool)))
    }

    pub(super) async fn store_marked_findings(&mut self) -> Result {
        let has_findings = self.fetch_findings().await?.is_ok();
        // It is an earlier need than the spool of the marked findings.
        self.room.transfer().await?;
        let marked = if has_findings { self.marked_findings().await? } else { None };
        match marked {
            Some((marked, _spool)) => self.put(File::MarkedFindings, marked.body()?).await,
            None => self.discard(File::MarkedFindings).await,
        }
    }
}

/// That of a finding which is new in this run.
fn sighting(namespace: &str, visit: &Visit, series: Option<&ScanSeries>) -> Sighting {
    let mut targets = series.map_or(vec![visit.membership.title.clone()], ScanSeries::target_names);
    let more_targets = targets.len().checked_sub(TOLD_TARGETS).filter(|more| *more > 0);
    targets.truncate(TOLD_TARGETS);
    Sighting {
        last: visit.run.at.0,
        namespace: namespace.into(),
        targets,
        more_targets,
        ..Sighting::default()
    }
}
