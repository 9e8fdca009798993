//! `scanmill job`: a built-in parser or hook in a pod, for what the operator does not take on itself.
//!
//! It gets the same arguments, environment and rights as a parser or hook image.

use std::io::ErrorKind;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use kube::Api;
use kube::api::{Patch, PatchParams};
use scanmill_api::{BuiltinHook, FindingStats, HookKind, Scan, StringMap};
use scanmill_findings::Parser;
use scanmill_plan::catalog::builtin_parser;
use scanmill_plan::job::LASTING_FAILURE;
use scanmill_plan::lifecycle::{HookResult, Parsed, Transformed, is_transformed};
use scanmill_steps::{Allowance, MAX_FINDINGS_BYTES, stage};
use scanmill_steps::{Callout, Host, Settings, config_files};
use scanmill_transfer::{Client, SignedUrl};
use serde_json::json;

#[derive(Debug, Subcommand)]
pub enum Job {
    Parse(Box<Parse>),
    Hook(Box<Hook>),
}

#[derive(Debug, Args)]
pub struct Parse {
    #[arg(value_parser = builtin_parser)]
    parser: Parser,
    report: SignedUrl,
    findings: SignedUrl,
    #[command(flatten)]
    owner: Owner,
}

#[derive(Debug, Args)]
pub struct Hook {
    #[arg(value_parser = |name: &str| BuiltinHook::named(name).ok_or("no such built-in hook"))]
    builtin: BuiltinHook,
    /// Report GET and findings GET, then for a ReadAndWrite hook report PUT and findings PUT
    #[arg(num_args = 2..=4, required = true)]
    urls: Vec<SignedUrl>,
    #[arg(long)]
    name: String,
    /// Findings of any other version have been changed by an earlier attempt
    #[arg(long, allow_hyphen_values = true)]
    input_version: Option<String>,
    #[command(flatten)]
    owner: Owner,
}

#[derive(Debug, Args)]
pub struct Owner {
    #[arg(long, env = "NAMESPACE")]
    namespace: String,
    #[arg(long, env = "SCAN_NAME")]
    scan: String,
}

/// A failure that the Job is not to retry: a bad report, bad settings, or a delivery that had its attempts.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Lasting(String);

impl Job {
    pub async fn run(self) -> Result<()> {
        let result = match self {
            Self::Parse(job) => parse(job.parser, &job.report, &job.findings, &job.owner).await,
            Self::Hook(hook) => hook.run().await,
        };
        // The operator quotes this in the Scan's status. Outside a pod there is no such file.
        result.inspect_err(|error| {
            let log = std::fs::OpenOptions::new().write(true).open("/dev/termination-log");
            log.and_then(|mut log| std::io::Write::write_all(&mut log, format!("{error:#}").as_bytes())).ok();
            if error.is::<Lasting>() {
                eprintln!("scanmill: {error}");
                std::process::exit(LASTING_FAILURE.into());
            }
        })
    }
}

async fn parse(parser: Parser, report: &SignedUrl, target: &SignedUrl, owner: &Owner) -> Result<()> {
    let (scans, scan) = owner.scan().await?;
    let storage = Client::new();
    let (_, report) = storage.download(report, u64::MAX).await?.context("the report is not in storage")?;
    let mut env = environment();
    parser.load_mounted_files(&mut env).map_err(|error| Lasting(error.to_string()))?;
    match stage::parse(parser, &stage::context(&scan, env), report, &Allowance::unlimited().start())? {
        (Parsed::Findings(counts), Some(findings)) => {
            storage.put(target, findings.body()?).await?;
            report_counts(&scans, &scan, &counts).await
        }
        (Parsed::Unreadable(cause), _) => {
            bail!(Lasting(format!("the report cannot be read as {parser}: {cause}")))
        }
        _ => bail!("the findings take more than {MAX_FINDINGS_BYTES} bytes"),
    }
}

impl Hook {
    async fn run(self) -> Result<()> {
        let (scans, scan) = self.owner.scan().await?;
        let (settings, storage) = (self.settings()?, Client::new());
        let stored = storage.download(&self.urls[1], MAX_FINDINGS_BYTES).await?;
        let allowance = Allowance::unlimited();
        let hook = match self.builtin.kind() {
            HookKind::Transform(hook) => hook,
            HookKind::CallOut(hook) => {
                let findings = stored.map(|(_, findings)| findings);
                let mut report = None;
                if findings.is_some() && Callout::wants_report(hook, &scan, &settings) {
                    let stored = storage.download(&self.urls[0], u64::MAX).await?;
                    report = stored.map(|(_, report)| report.body()).transpose()?;
                }
                let letter = stage::compose(
                    &self.name,
                    (hook, Host::Tenant),
                    &settings,
                    &scan,
                    findings,
                    report,
                    &allowance.start(),
                )?;
                return changes(stage::deliver(&self.name, letter, &scan).await).map(drop);
            }
            HookKind::Cascade => bail!("only the operator starts follow-up Scans"),
        };

        let (stored, mut findings) = stored.context("the findings are not in storage")?;
        if is_transformed(self.input_version.as_deref(), Some(&stored.version)) {
            let counts = stage::count(findings, &allowance.start())?.map_err(anyhow::Error::msg)?;
            return report_counts(&scans, &scan, &counts).await;
        }
        let Transformed::Ran(result) =
            stage::transform(&self.name, hook, &settings, &mut findings, &allowance.start())?
        else {
            bail!("the findings take more than {MAX_FINDINGS_BYTES} bytes");
        };
        let Some(counts) = changes(result)? else { return Ok(()) };
        storage
            .put(self.urls.get(3).context("a ReadOnly hook cannot change findings")?, findings.body()?)
            .await?;
        report_counts(&scans, &scan, &counts).await
    }

    fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::from_iter(environment());
        for path in config_files(self.builtin) {
            match std::fs::read_to_string(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                content => {
                    let content = content.with_context(|| format!("cannot read {}", path.display()))?;
                    settings.files.insert(path, content);
                }
            }
        }
        Ok(settings)
    }
}

impl Owner {
    async fn scan(&self) -> Result<(Api<Scan>, Scan)> {
        let scans = Api::namespaced(kube::Client::try_default().await?, &self.namespace);
        let scan = scans.get(&self.scan).await.with_context(|| format!("cannot get Scan {}", self.scan))?;
        Ok((scans, scan))
    }
}

fn changes(result: HookResult) -> Result<Option<FindingStats>> {
    result.failure.map_or(Ok(result.changed), |cause| Err(Lasting(cause).into()))
}

async fn report_counts(scans: &Api<Scan>, scan: &Scan, counts: &FindingStats) -> Result<()> {
    let before = json!(scan.status.as_ref().and_then(|status| status.findings.as_ref()));
    let findings = scanmill_plan::patch::merge_patch(&before, json!(counts));
    let patch =
        Patch::Merge(json!({"metadata": {"uid": scan.metadata.uid}, "status": {"findings": findings}}));
    scans
        .patch_status(scan.name(), &PatchParams::default(), &patch)
        .await
        .context("cannot write the counts")?;
    Ok(())
}

fn environment() -> StringMap {
    std::env::vars().collect()
}
