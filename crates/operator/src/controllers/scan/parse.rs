//! The parse reconciler: runs built-in parsers and counts findings.

use std::io::{Seek, SeekFrom};

use scanmill_api::FindingStats;
use scanmill_findings::max_findings_bytes;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::{Parsed, Parsing};
use scanmill_steps::stage;

use super::Reconcile;
use super::findings::Overrun;
use crate::error::Result;

/// Findings take about four times their report. Reserving for the worst case would let few large reports be
/// parsed at once, so one whose findings outgrow this moves to a Job.
fn expected_findings_bytes(report: u64) -> u64 {
    max_findings_bytes(report).min(8 * report + (64 << 20))
}

impl Reconcile<'_> {
    pub(super) async fn parse(&mut self, &Parsing { parser, ref env, bytes }: &Parsing) -> Result<Parsed> {
        self.room.turn.label("parse");
        let limit = self.scans.limits.in_process_findings_bytes;
        // Room for the report and its findings, and later for those and a hook's.
        let spool = (bytes + expected_findings_bytes(bytes)).min(limit + limit.max(bytes));
        let mut report = self.download(File::Report, bytes, spool).await?;
        report.rewind()?;
        let context = stage::context(&self.scans.files.linked(self.scan()).await?, env.clone());
        let (thread, allowance) = (self.room.thread().await?, self.allowance(bytes, Overrun::MovesToAJob));
        let outcome =
            self.metered(&thread, allowance, move |meter| stage::parse(parser, &context, report, meter));
        let (parsed, mut findings) = outcome.await?.unwrap_or_else(|cause| (Parsed::Unreadable(cause), None));
        let size = findings.as_mut().map(|findings| findings.seek(SeekFrom::End(0))).transpose()?;
        self.room.shrink_spool(size.map_or(0, |size| self.spool_for(size)));
        self.findings = findings;
        Ok(parsed)
    }

    pub(super) async fn count(&mut self) -> Result<Result<FindingStats, String>> {
        self.room.turn.label("parse");
        if let Err(cause) = self.fetch_findings().await? {
            return Ok(Err(cause));
        }
        let thread = self.room.thread().await?;
        let allow = |this: &Self, size| this.allowance(size, Overrun::Fails);
        Ok(self.on_findings(&thread, allow, |findings, meter| stage::count(findings, meter)).await?.flatten())
    }
}
