//! The findings that a pass has at hand, and metered work on them.

use std::io::{self, Seek, SeekFrom};
use std::sync::Arc;

use parking_lot::Mutex;
use scanmill_plan::job::File;
use scanmill_runtime::threads::Thread;
use scanmill_steps::{Allowance, Meter};
use scanmill_transfer::Spool;

use super::Reconcile;
use crate::controllers::metering::{Overrun, metered};
use crate::error::{Error, Result};

impl Reconcile<'_> {
    /// The spool for findings of this size and for what a hook makes of them.
    pub(super) fn spool_for(&self, findings: u64) -> u64 {
        findings + (3 * findings + (1 << 20)).min(self.scans.limits.in_process_findings_bytes)
    }

    /// The size of the findings at hand, or else of the stored ones. `Err` says that it is too large.
    pub(super) async fn findings_size(&mut self) -> Result<Result<Option<u64>, String>> {
        if let Some(findings) = &mut self.findings {
            return Ok(Ok(Some(findings.seek(SeekFrom::End(0))?)));
        }
        let limit = self.scans.limits.in_process_findings_bytes;
        Ok(match self.inspect(File::Findings).await? {
            Some(stored) if stored.size > limit => Err(format!(
                "the findings take more than {limit} bytes; --max-report-size and --spool-size raise that"
            )),
            stored => Ok(stored.map(|stored| stored.size)),
        })
    }

    /// Brings the findings to hand. `Err` says why there are none.
    pub(super) async fn fetch_findings(&mut self) -> Result<Result<(), String>> {
        match self.findings_size().await? {
            Ok(Some(size)) => self.fetch_findings_of(size).await.map(Ok),
            Ok(None) => Ok(Err("the findings are no longer in storage".into())),
            Err(cause) => Ok(Err(cause)),
        }
    }

    pub(super) async fn fetch_findings_of(&mut self, size: u64) -> Result {
        if self.findings.is_none() {
            self.findings = Some(self.download(File::Findings, size, self.spool_for(size)).await?);
        }
        Ok(())
    }

    /// What work on a file of this size may take. It may write as much as the pass has spool left for.
    pub(super) fn allowance(&self, size: u64, overrun: Overrun) -> Allowance {
        Allowance {
            time: overrun.time_for(size),
            bytes: self
                .room
                .spool_bytes()
                .saturating_sub(size)
                .min(self.scans.limits.in_process_findings_bytes),
            cancelled: self.room.cancelled.clone(),
        }
    }

    /// Metered work on the findings, which have been fetched and stay at hand, even through a panic.
    pub(super) async fn on_findings<T: Send + 'static>(
        &mut self,
        thread: &Thread,
        allow: impl FnOnce(&Self, u64) -> Allowance,
        work: impl FnOnce(&mut Spool, &Meter) -> io::Result<T> + Send + 'static,
    ) -> Result<Result<T, String>> {
        let mut findings = self.findings.take().ok_or(Error::Stale)?;
        let allowance = allow(self, findings.seek(SeekFrom::End(0))?);
        findings.rewind()?;
        let shared = Arc::new(Mutex::new(findings));
        let lent = shared.clone();
        let outcome = metered(thread, allowance, move |meter| work(&mut lent.lock(), meter)).await;
        self.findings = Some(std::mem::take(&mut *shared.lock()));
        outcome
    }
}
