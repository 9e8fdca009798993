//! Drives one pass over one Scan: asks the lifecycle what to do, and hands it to the scan, parse or
//! hook reconciler.

mod hook;
mod launch;
mod links;
mod parse;
mod scan;
mod status;
mod unreadable;

use std::io::{Seek, SeekFrom};
use std::time::Duration;

use jiff::Timestamp;
use kube::{Api, Resource};
use scanmill_api::{Scan, ScanState};
use scanmill_builtins::stage::MAX_FINDINGS_BYTES;
use scanmill_plan::job::File;
use scanmill_plan::lifecycle::{Action, Outcome, Pass, Stored, World};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::events::EventType;
use scanmill_runtime::workers::{Next, Turn};
use scanmill_storage::Spool;
use tokio::sync::OwnedSemaphorePermit;

use crate::error::{Error, Result};
use crate::lanes::Lane;
use crate::{Operator, pools};

/// A hook can make small findings large. Past this they may not stay in the wide lane for small files.
const INFLATED_BYTES: u64 = 16 << 20;

struct Reconcile<'a> {
    operator: &'a Operator,
    key: &'a ObjectKey,
    turn: &'a Turn,
    pass: Pass,
    /// The findings at hand.
    findings: Option<Spool>,
    /// The size of the report, once it has been inspected.
    report_size: u64,
    lane: Option<(Lane, OwnedSemaphorePermit)>,
}

pub async fn run(operator: &Operator, key: &ObjectKey, turn: &Turn) -> Result<Next> {
    let result = match operator.caches.scans.get_versioned(key) {
        Some((Ok(scan), version)) if operator.caches.in_scope.matches(&scan) => {
            let mut scan = Scan::clone(&scan);
            scan.metadata.resource_version = Some(version);
            turn.label(match scan.state() {
                ScanState::ScanCompleted | ScanState::Parsing => "parse",
                ScanState::ParseCompleted | ScanState::HookProcessing => "hook",
                _ => "scan",
            });
            let pass = Pass::new(scan);
            Reconcile { operator, key, turn, pass, findings: None, report_size: 0, lane: None }.drive().await
        }
        Some((Err(unreadable), _)) => unreadable::handle(operator, &unreadable, turn).await,
        _ => Ok(Next::Done),
    };
    match result {
        // The change that we missed wakes the key. This is for when it does not.
        Err(Error::Stale) => Ok(Next::After(Duration::from_secs(1))),
        Err(Error::Busy) => Ok(Next::After(Duration::from_millis(fastrand::u64(200..1000)))),
        // Whoever waits for the Scan may not be able to read the operator's log.
        Err(Error::Storage(error)) => {
            if let Some(Ok(scan)) = operator.caches.scans.get(key) {
                let message = format!("The Scan waits, and will try again: {error}");
                operator.events.publish(scan.object_ref(&()), EventType::Warning, "StorageFailed", &message);
            }
            Err(error.into())
        }
        result => result,
    }
}

impl Reconcile<'_> {
    async fn drive(mut self) -> Result<Next> {
        let (operator, key) = (self.operator, self.key);
        let workloads = operator.caches.workloads.of(key, self.scan().uid_str());
        let catalog = operator.caches.definitions.seen_from(&key.namespace);
        let mut is_in_line = false;
        loop {
            let now = Timestamp::now();
            let action = self.pass.next(&World {
                now,
                workloads: &workloads,
                catalog: &catalog,
                limits: &operator.limits,
            });
            pools::follow(operator, key, self.scan(), &workloads);
            if let Action::Rest(until) = action {
                if !is_in_line {
                    pools::rest(operator, key, self.scan(), &workloads).await?;
                }
                let until = until.into_iter().chain(self.renew_links(now).await?).min();
                return Ok(
                    until.map_or(Next::Done, |until| Next::After(now.duration_until(until).unsigned_abs()))
                );
            }
            // Boxed, so that the many passes with nothing to do stay small.
            let outcome = Box::pin(self.perform(&action)).await?;
            is_in_line |= matches!(outcome, Outcome::Reserved(Err(_)));
            self.pass.observe(action, outcome);
        }
    }

    async fn perform(&mut self, action: &Action) -> Result<Outcome> {
        match action {
            Action::Scan(action) => self.scan_action(action).await,
            Action::Parse(action) => self.parse_action(action).await,
            Action::Hook(action) => self.hook_action(action).await.map(Outcome::Hooked),
            Action::Launch(launch) => self.launch(launch).await.map(Outcome::Launched),
            Action::Confirm(missing) => self.exists(missing).await.map(Outcome::Exists),
            Action::Inspect(file) => self.inspect(*file).await.map(Outcome::Inspected),
            Action::Save(notices) => self.save(notices).await,
            Action::Verify => self.verify().await.map(|()| Outcome::Done),
            Action::StoreFindings => self.store_findings().await.map(|()| Outcome::Done),
            Action::Rest(_) => Ok(Outcome::Done),
        }
    }

    fn scan(&self) -> &Scan {
        self.pass.scan()
    }

    fn scans(&self) -> Api<Scan> {
        Api::namespaced(self.operator.client.clone(), &self.key.namespace)
    }

    /// Moves into `lane`, and leaves the worker to another key.
    fn enter(&mut self, lane: Lane) -> Result {
        if self.lane.as_ref().is_none_or(|(current, _)| *current != lane) {
            self.lane = Some((lane, self.operator.lanes.enter(lane).ok_or(Error::Busy)?));
            self.turn.step_aside();
        }
        Ok(())
    }

    /// A pass that already has a lane keeps it, so that finished work is never dropped for want of one.
    fn enter_any(&mut self) -> Result {
        if self.lane.is_some() { Ok(()) } else { self.enter(Lane::Files) }
    }

    async fn inspect(&mut self, file: File) -> Result<Option<Stored>> {
        let Ok(key) = self.operator.files.key(self.scan(), file) else { return Ok(None) };
        self.enter_any()?;
        let stored = self.operator.files.storage.head(&key).await?;
        if let (File::Report, Some(stored)) = (file, &stored) {
            self.report_size = stored.size;
        }
        Ok(stored.map(|stored| Stored { size: stored.size, version: stored.version }))
    }

    async fn download(&self, file: File, limit: u64) -> Result<Option<Spool>> {
        let files = &self.operator.files;
        let Ok(key) = files.key(self.scan(), file) else { return Ok(None) };
        Ok(files.storage.download(&key, limit).await?.map(|(_, content)| content))
    }

    fn findings_limit(&self) -> u64 {
        self.operator.limits.in_process_findings_bytes().min(MAX_FINDINGS_BYTES)
    }

    /// The size of the stored findings. `Err` says that they are too large to take on.
    async fn findings_size(&mut self) -> Result<Result<u64, String>> {
        let (size, limit) =
            (self.inspect(File::Findings).await?.map_or(0, |it| it.size), self.findings_limit());
        Ok(if size > limit {
            Err(format!("the findings take more than {limit} bytes; --max-report-size raises that"))
        } else {
            Ok(size)
        })
    }

    /// The findings at hand, or else the stored ones. `Err` says why there are none.
    async fn take_findings(&mut self) -> Result<Result<Spool, String>> {
        if let Some(findings) = self.findings.take() {
            return Ok(Ok(findings));
        }
        let size = match self.findings_size().await? {
            Ok(size) => size,
            Err(cause) => return Ok(Err(cause)),
        };
        self.enter(Lane::for_size(size))?;
        Ok(self
            .download(File::Findings, size)
            .await?
            .ok_or_else(|| "the findings are no longer in storage".into()))
    }

    /// Runs `work` on those findings, which stay at hand. `Err` says why it could not.
    async fn with_findings<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Spool) -> std::io::Result<T> + Send + 'static,
    ) -> Result<Result<T, String>> {
        let findings = match self.take_findings().await? {
            Ok(findings) => findings,
            Err(cause) => return Ok(Err(cause)),
        };
        let (outcome, mut findings) = self.operator.threads.run(findings, work).await?;
        if findings.seek(SeekFrom::End(0))? > INFLATED_BYTES {
            self.enter(Lane::LargeFiles)?;
        }
        self.findings = Some(findings);
        Ok(outcome)
    }

    async fn store_findings(&mut self) -> Result {
        let files = &self.operator.files;
        let body = self.findings.as_ref().ok_or(Error::Stale)?.body()?;
        files.storage.put(&files.key(self.scan(), File::Findings)?, body).await?;
        Ok(())
    }
}
