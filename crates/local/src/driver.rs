//! Carries out the lifecycle's actions for one Scan, with a folder in place of storage.

use std::fs::{self, File as DiskFile};
use std::io::{self, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use parking_lot::Mutex;
use scanmill_api::{CallOutHook, Scan, ScanState};
use scanmill_plan::admission::Policies;
use scanmill_plan::cascade::Lineages;
use scanmill_plan::catalog::{HookEntry, literal_env};
use scanmill_plan::job::{File, Launch};
use scanmill_plan::lifecycle::{
    Action, Alone, Answer, Builtin, Cascading, HookResult, Launched, Limits, Next, Parsed, Parsing, Pass,
    Saved, Seat, Slot, Stored, World,
};
use scanmill_plan::notice::Notice;
use scanmill_plan::runner::Berth;
use scanmill_plan::workload::Workload;
use scanmill_steps::series::Marking;
use scanmill_steps::{Allowance, Host, Meter, Settings, stage};
use scanmill_transfer::{Body, Spool};
use tokio::task::block_in_place;

use crate::command::{ScannerCommand, needs_pod};
use crate::needs::obstacles;
use crate::scanner::{self, Scanner};
use crate::stand_in::{Namespace, admit};
use crate::{Ended, Observer, StandIn};

struct Driver<'a> {
    namespace: Namespace<'a>,
    folder: PathBuf,
    pass: Pass,
    observer: Arc<dyn Observer>,
    workload: Option<Workload>,
    /// Set when the lifecycle launches the scanner.
    command: Option<Arc<ScannerCommand>>,
    /// The findings at hand.
    findings: Option<Spool>,
    /// How often they have been stored.
    version: u32,
    lineages: Arc<Mutex<Lineages>>,
    children: Vec<Scan>,
}

/// Takes a Scan to its end, and gives the Scans that it starts.
pub async fn drive(
    cluster: Arc<StandIn>,
    lineages: Arc<Mutex<Lineages>>,
    scan: Scan,
    folder: PathBuf,
    crate::Settings { follow, observer, .. }: crate::Settings,
) -> Result<(Ended, Vec<Scan>)> {
    let mut driver = Driver {
        namespace: cluster.seen_from(&scan),
        folder,
        pass: Pass::new(scan),
        observer,
        workload: None,
        command: None,
        findings: None,
        version: 0,
        lineages,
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
        let scanner =
            Scanner { scan, command: &command, results: &results, follow, observer: self.observer.clone() };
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
        let (limits, policies) = (&Limits::default(), &Policies::default());
        self.pass = Pass::new(self.pass.scan().clone());
        let workloads: Vec<_> = self.workload.iter().cloned().collect();
        loop {
            let now = Timestamp::now().max(earliest);
            let (catalog, kin, seat) = (&self.namespace, &Alone, Seat::None);
            match self.pass.next(&World {
                now,
                workloads: &workloads,
                catalog,
                kin,
                seat,
                berth: Berth::None,
                runner: None,
                policies: Some(policies),
                limits,
            }) {
                Next::Act(action) => {
                    let answer = self.perform(action).await?;
                    self.pass.observe(answer);
                }
                Next::Rest(until) => return Ok(until),
                Next::Outdated => bail!("the Scan changed during its run"),
            }
        }
    }

    async fn perform(&mut self, action: Action) -> Result<Answer> {
        let metadata = Box::new(self.pass.scan().metadata.clone());
        Ok(match action {
            Action::Do(ask) => ask.answer(()),
            Action::Reserve(ask) => ask.answer(Slot::Granted),
            Action::Board(_) => bail!("there are no runners without a cluster"),
            Action::Enter(_) => bail!("there are no series without a cluster"),
            Action::Mark(ask) => ask.answer(Some(metadata)),
            Action::Verify(ask) => ask.answer(metadata.resource_version),
            Action::Confirm(ask) => ask.answer(false),
            Action::Reclaim(ask) => ask.answer(false),
            // Nobody else can reach the folder, and it is gone after the run.
            Action::Digest(ask) => ask.answer(None),
            Action::Recall(ask) => ask.answer(None),
            Action::Launch(ask) => {
                let launched = self.launch(&ask).map_or_else(Launched::Refused, |()| Launched::Running);
                ask.answer(launched)
            }
            Action::Inspect(ask) => {
                let found =
                    self.path(*ask).and_then(|path| path.metadata().ok()).filter(fs::Metadata::is_file);
                ask.answer(found.map(|it| Stored { size: it.len(), version: self.version.to_string() }))
            }
            Action::Parse(ask) => {
                let parsed = self.parse(&ask)?;
                ask.answer(parsed)
            }
            Action::Count(ask) => ask.answer(stage::count(self.open(File::Findings)?, &unmetered())?),
            Action::Transform(ask) => {
                let (Builtin { program, hook }, findings) = (&*ask, at_hand(&mut self.findings)?);
                let run = || stage::transform(&hook.name, *program, &settings(hook), findings, &unmetered());
                let transformed = block_in_place(run)?;
                ask.answer(transformed)
            }
            Action::Cascade(ask) => {
                let result = self.cascade(&ask)?;
                ask.answer(result)
            }
            Action::CallOut(ask) => {
                let results = self.call_out(&ask).await?;
                ask.answer(results)
            }
            Action::Store(ask) => {
                if ask.file == File::Findings {
                    self.store_findings()?;
                }
                ask.answer(true)
            }
            Action::Save(ask) => {
                self.tell(&ask);
                ask.answer(Saved::Written(metadata))
            }
        })
    }

    fn parse(&mut self, Parsing { parser, env, .. }: &Parsing) -> Result<Parsed> {
        let report = self.open(File::Report)?;
        let mut context = stage::context(self.pass.scan(), env.clone());
        let folder = self.command.as_ref().and_then(|command| command.working_dir.as_deref());
        context.working_folder = Some(folder.unwrap_or(".").into());
        let (parsed, findings) = block_in_place(|| stage::parse(*parser, &context, report, &unmetered()))?;
        self.findings = findings;
        Ok(parsed)
    }

    fn store_findings(&mut self) -> Result<()> {
        let path = self.path(File::Findings).unwrap_or_default();
        let findings = at_hand(&mut self.findings)?;
        findings.rewind()?;
        block_in_place(|| io::copy(findings, &mut DiskFile::create(path)?))?;
        self.version += 1;
        Ok(())
    }

    /// Passes on the notices that the Scan's status does not repeat.
    fn tell(&self, notices: &[Notice]) {
        let scan = self.pass.scan();
        let error = scan.status.as_ref().and_then(|status| status.error_description.as_deref());
        for notice in notices.iter().filter(|it| ![error, scan.incompleteness()].contains(&Some(&it.message)))
        {
            self.observer.warned(scan.name(), &notice.message);
        }
        self.observer.saved(scan);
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

    fn cascade(&mut self, cascading: &Cascading) -> Result<HookResult> {
        let (parent, rules, findings) =
            (self.pass.scan(), self.namespace.rules(), at_hand(&mut self.findings)?);
        let (mut result, mut children) =
            block_in_place(|| stage::cascade(cascading, parent, rules, findings, &unmetered()))?;
        let mut lineages = self.lineages.lock();
        stage::fall_short(&mut result, lineages.admit(parent, &mut children));
        lineages.made(parent, children.iter().map(|child| child.name.as_str()));
        for child in children {
            let mut child = child.scan()?;
            admit(&mut child.metadata);
            self.children.push(child);
        }
        Ok(result)
    }

    async fn call_out(&self, hooks: &[Builtin<CallOutHook>]) -> Result<Vec<HookResult>> {
        let (scan, mut results) = (self.pass.scan(), Vec::new());
        for Builtin { program, hook } in hooks {
            let (kind, findings) = ((*program, Host::Tenant), self.open(File::Findings).ok());
            let report = self.open(File::Report).and_then(Body::file).ok();
            let marking = Marking { exceptions: self.namespace.exceptions(), ..Marking::default() };
            let letter = block_in_place(|| {
                let findings =
                    findings.map(|file| marking.apply(file, &unmetered())?.map_err(io::Error::other));
                let findings = findings.transpose()?;
                stage::compose(&hook.name, kind, &settings(hook), scan, findings, report, &unmetered())
            })?;
            results.push(stage::deliver(&hook.name, letter, scan).await);
        }
        Ok(results)
    }

    fn results(&self) -> PathBuf {
        self.folder.join("results")
    }

    fn path(&self, file: File) -> Option<PathBuf> {
        match file {
            File::Report => self.command.as_ref().map(|command| command.report.clone()),
            File::Findings => Some(self.folder.join("findings.json")),
            File::EarlierFindings | File::Record | File::Output | File::MarkedFindings => None,
        }
    }

    fn open(&self, file: File) -> io::Result<DiskFile> {
        DiskFile::open(self.path(file).unwrap_or_default())
    }
}

fn settings(hook: &HookEntry) -> Settings {
    hook.spec.iter().flat_map(|spec| literal_env(&spec.pod)).collect()
}

fn at_hand(findings: &mut Option<Spool>) -> Result<&mut Spool> {
    findings.as_mut().context("no report has been parsed")
}

/// Nobody shares this process.
fn unmetered() -> Meter {
    Allowance::unlimited().start()
}
