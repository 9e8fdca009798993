//! The parse reconciler: runs built-in parsers and counts findings.

use std::io::{self, Seek, SeekFrom};

use futures::TryStreamExt;
use scanmill_api::FindingStats;
use scanmill_findings::max_findings_bytes;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::{Parsed, Parsing};
use scanmill_steps::stage;
use scanmill_transfer::Digester;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::Reconcile;
use crate::controllers::metering::{Overrun, metered};
use crate::error::{Error, Result};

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
        let context = stage::context(&self.scans.shared.files.linked(&self.place()?).await?, env.clone());
        let (thread, allowance) = (self.room.thread().await?, self.allowance(bytes, Overrun::MovesToAJob));
        let outcome = metered(&thread, allowance, move |meter| {
            Ok((Some(report.digest()?), stage::parse(parser, &context, report, meter)?))
        });
        let (digest, (parsed, mut findings)) =
            outcome.await?.unwrap_or_else(|cause| (None, (Parsed::Unreadable(cause), None)));
        self.note_digest(File::Report, digest);
        let size = findings.as_mut().map(|findings| findings.seek(SeekFrom::End(0))).transpose()?;
        self.room.shrink_spool(size.map_or(0, |size| self.spool_for(size)));
        self.findings = findings;
        Ok(parsed)
    }

    /// Reads the stored findings as they arrive, so that a file of any size can be checked.
    pub(super) async fn count(&mut self) -> Result<Result<FindingStats, String>> {
        self.room.turn.label("parse");
        let Some(stored) = self.inspect(File::Findings).await? else {
            return Ok(Err("they are no longer in storage".into()));
        };
        let thread = self.room.thread_for(stored.size).await?;
        let chunks = self.stream(File::Findings).await?.ok_or(Error::Stale)?;
        let findings = SyncIoBridge::new(StreamReader::new(chunks.map_err(io::Error::other)));
        let outcome = metered(&thread, self.allowance(stored.size, Overrun::Fails), |meter| {
            let mut digester = Digester::default();
            let mut findings = digester.following(findings);
            let counts = stage::count(&mut findings, meter)?;
            io::copy(&mut findings, &mut io::sink())?;
            drop(findings);
            Ok((counts, Some(digester.finish())))
        });
        let (counts, digest) = outcome.await?.unwrap_or_else(|cause| (Err(cause), None));
        self.note_digest(File::Findings, digest);
        Ok(counts)
    }
}
