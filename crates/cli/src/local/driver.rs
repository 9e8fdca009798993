//! Carries out the lifecycle's actions for one Scan, with a folder in place of storage.

use std::fs::{self, File as DiskFile};
use std::io::{self, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use scanmill_api::{Scan, ScanState};
use scanmill_builtins::stage::{self, MAX_FINDINGS_BYTES};
use scanmill_builtins::{Host, Settings};
use scanmill_plan::catalog::{HookEntry, literal_env};
use scanmill_plan::job::{File, Launch};
use scanmill_plan::lifecycle::{
    Action, HookAction, HookResult, Launched, Limits, Outcome, ParseAction, Pass, ScanAction, Stored, World,
};
use scanmill_plan::workload::Workload;
use scanmill_storage::Spool;
use tokio::task::block_in_place;

use super::command::ScannerCommand;
use super::needs::{needs_pod, obstacles};
use super::scanner::{self, Scanner};
use super::stand_in::{Namespace, admit};
use super::{Ended, StandIn};
use crate::progress::Progress;
use crate::terminal::say;

struct Driver<'a> {
    namespace: Namespace<'a>,
    folder: PathBuf,
    pass: Pass,
    progress: Progress,
    workload: Option<Workload>,
    /// Set when the lifecycle launches the scanner.
    command: Option<Arc<ScannerCommand>>,
    /// The findings at hand.
    findings: Option<Spool>,
    /// How often they have been stored.
    version: u32,
    children: Vec<Scan>,
}

/// Takes a Scan to its end, and gives the Scans that it starts.
pub async fn drive(
    cluster: Arc<StandIn>,
    scan: Scan,
    folder: PathBuf,
    follow: bool,
) -> Result<(Ended, Vec<Scan>)> {
    let mut driver = Driver {
        namespace: cluster.seen_from(&scan),
        folder,
        pass: Pass::new(scan),
        progress: Progress::default(),
        workload: None,
        command: None,
        findings: None,
        version: 0,
        children: Vec::new(),
    };
    let result = driver.drive(follow).await;
    result.with_context(|| format!("cannot run Scan {}", driver.pass.scan().name()))?;
    // The scanner may have left much more than its report.
    fs::remove_dir_all(driver.results()).ok();
    let findings = driver.path(File::Findings).filter(|path| path.exists());
    Ok((Ended { scan: driver.pass.scan().clone(), findings }, driver.children))
}

impl Driver<'_> {
    async fn drive(&mut self, follow: bool) -> Result<()> {
        let mut wake = self.settle(Timestamp::MIN).await?;
        // Nothing that a Scan waits for can turn up here, so the wait is skipped.
        while let (Some(time), ScanState::Init) = (wake, self.pass.scan().state()) {
            wake = self.settle(time).await?;
        }
        let (Some(command), Some(workload)) = (self.command.clone(), &self.workload) else { return Ok(()) };
        let (scan, results, job) = (self.pass.scan().name().into(), self.results(), workload.job.clone());
        let scanner = Scanner { scan, command: &command, results: &results, follow };
        let mut running = Box::pin(scanner.run(job));
        // The first look at the Job tells when the Scan's timeout is.
        wake = self.settle(Timestamp::MIN).await?;
        let last_lines = loop {
            let pause = wake.unwrap_or(Timestamp::MAX).duration_since(Timestamp::now());
            tokio::select! {
                (ended, last_lines) = &mut running => {
                    self.workload = Some(ended);
                    break last_lines;
                }
                () = tokio::time::sleep(pause.try_into().unwrap_or_default()) => {}
            }
            wake = self.settle(Timestamp::MIN).await?;
            if self.pass.scan().state().is_finished() {
                return Ok(());
            }
        };
        self.settle(Timestamp::MIN).await?;
        // The scanner's own words often say best what it could not do.
        let scan = self.pass.scan();
        if self.findings.is_none() || scan.incompleteness().is_some() {
            for line in &last_lines {
                scanner.show(line);
            }
        }
        Ok(())
    }

    /// Makes one pass, at `earliest` or now, and says when the next is due.
    async fn settle(&mut self, earliest: Timestamp) -> Result<Option<Timestamp>> {
        let limits = Limits { in_process_report_bytes: u64::MAX, ..Limits::default() };
        self.pass = Pass::new(self.pass.scan().clone());
        let workloads: Vec<_> = self.workload.iter().cloned().collect();
        loop {
            let now = Timestamp::now().max(earliest);
            let action = self.pass.next(&World {
                now,
                workloads: &workloads,
                catalog: &self.namespace,
                limits: &limits,
            });
            if let Action::Rest(until) = action {
                return Ok(until);
            }
            let outcome = self.perform(&action).await?;
            self.pass.observe(action, outcome);
        }
    }

    async fn perform(&mut self, action: &Action) -> Result<Outcome> {
        let scan = self.pass.scan();
        Ok(match action {
            Action::Scan(ScanAction::Reserve) => Outcome::Reserved(Ok(())),
            Action::Scan(_) | Action::Verify | Action::Rest(_) => Outcome::Done,
            Action::Confirm(_) => Outcome::Exists(false),
            Action::Launch(launch) => {
                Outcome::Launched(self.launch(launch).map_or_else(Launched::Refused, |()| Launched::Running))
            }
            Action::Inspect(file) => {
                let found =
                    self.path(*file).and_then(|path| path.metadata().ok()).filter(fs::Metadata::is_file);
                Outcome::Inspected(
                    found.map(|it| Stored { size: it.len(), version: self.version.to_string() }),
                )
            }
            Action::Parse(ParseAction::Parse { parser, env }) => {
                let report = self.open(File::Report)?;
                let mut context = stage::context(scan, env.clone());
                let folder = self.command.as_ref().and_then(|command| command.working_dir.as_deref());
                context.working_folder = Some(folder.unwrap_or(".").into());
                let parse = || stage::parse(*parser, &context, report, MAX_FINDINGS_BYTES);
                let (parsed, findings) = block_in_place(parse)?;
                self.findings = findings;
                Outcome::Parsed(parsed)
            }
            Action::Parse(ParseAction::Count) => Outcome::Counted(stage::count(self.open(File::Findings)?)?),
            Action::Hook(action) => Outcome::Hooked(self.hook(action).await?),
            Action::StoreFindings => {
                let path = self.path(File::Findings).unwrap_or_default();
                let findings = self.findings.as_mut().context("there are no findings to store")?;
                findings.rewind()?;
                block_in_place(|| io::copy(findings, &mut DiskFile::create(path)?))?;
                self.version += 1;
                Outcome::Done
            }
            Action::Save(notices) => {
                let error = scan.status.as_ref().and_then(|status| status.error_description.as_deref());
                for notice in
                    notices.iter().filter(|it| ![error, scan.incompleteness()].contains(&Some(&it.message)))
                {
                    say(format_args!("{}: warning: {}", scan.name(), notice.message));
                }
                self.progress.note(scan);
                Outcome::Updated(Box::new(scan.metadata.clone()))
            }
        })
    }

    fn launch(&mut self, launch: &Launch) -> Result<(), String> {
        let Launch::Scanner(scan_type) = launch else { return Err(needs_pod("it")) };
        let scan = self.pass.scan();
        // A cascade's Scans could not be checked before the run began.
        if let Some(obstacle) = obstacles(scan, &self.namespace).into_iter().next() {
            return Err(obstacle);
        }
        let command = ScannerCommand::new(scan, scan_type, &self.results())?;
        self.workload = Some(scanner::workload(scan, &command));
        self.command = Some(Arc::new(command));
        Ok(())
    }

    async fn hook(&mut self, action: &HookAction) -> Result<Vec<HookResult>> {
        let scan = self.pass.scan();
        match action {
            HookAction::Transform(builtin, hook) => {
                let findings = self.findings.as_mut().context("there are no findings to change")?;
                Ok(vec![block_in_place(|| {
                    stage::transform(
                        &hook.name,
                        *builtin,
                        &settings(hook),
                        findings,
                        stage::MAX_FINDINGS_BYTES,
                    )
                })?])
            }
            HookAction::Cascade { hook, aliases } => {
                let findings = self.findings.as_mut().context("there are no findings to match")?;
                let (result, mut children) =
                    block_in_place(|| stage::cascade(hook, scan, self.namespace.rules(), aliases, findings))?;
                for child in &mut children {
                    admit(&mut child.metadata);
                }
                self.children.extend(children);
                Ok(vec![result])
            }
            HookAction::CallOut(hooks) => {
                let mut results = Vec::new();
                for (builtin, hook) in hooks {
                    let findings = self.open(File::Findings).ok().map(spooled).transpose()?;
                    let settings = settings(hook);
                    results.push(
                        stage::call_out(&hook.name, *builtin, &settings, Host::Tenant, scan, findings).await,
                    );
                }
                Ok(results)
            }
        }
    }

    fn results(&self) -> PathBuf {
        self.folder.join("results")
    }

    fn path(&self, file: File) -> Option<PathBuf> {
        match file {
            File::Report => self.command.as_ref().map(|command| command.report.clone()),
            File::Findings => Some(self.folder.join("findings.json")),
        }
    }

    fn open(&self, file: File) -> io::Result<DiskFile> {
        DiskFile::open(self.path(file).unwrap_or_default())
    }
}

fn settings(hook: &HookEntry) -> Settings {
    hook.spec.iter().flat_map(|spec| literal_env(&spec.pod)).collect()
}

fn spooled(mut file: DiskFile) -> io::Result<Spool> {
    let mut spool = Spool::new();
    io::copy(&mut file, &mut spool)?;
    spool.rewind().map(|()| spool)
}
