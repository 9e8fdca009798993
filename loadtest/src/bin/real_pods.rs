//! The load test with nothing played: real nmap in real pods, on runners and with a Job for each Scan.
//!
//! nmap scans one port that this program holds open, in the private network of the test kit's cluster.

use std::collections::HashSet;
use std::net::TcpListener;
use std::ops::Range;
use std::pin::pin;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use futures::{StreamExt, TryStreamExt, stream};
use kube::runtime::{WatchStreamExt, watcher};
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::objects::{builtin_hook, merged, nmap_type, scan};
use scanmill_e2e::{Tenant, install_crds, with_grants_on};
use scanmill_testkit::tools::{self, Tool};
use scanmill_testkit::{Image, Operator, PodCluster, Program, Store, scratch_dir};
use serde_json::json;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

const CREATES_AT_ONCE: usize = 16;
const LONE_SCANS: u32 = 9;
const PATIENCE: Duration = Duration::from_mins(2);
/// For the kubelet to finish with the pods of the step before.
const PAUSE: Duration = Duration::from_secs(5);

/// Times real nmap alone, on runners, and with a Job for each Scan.
#[derive(Parser)]
#[command(name = "cargo xtask load real-pods", bin_name = "cargo xtask load real-pods")]
struct Options {
    /// Scans in the burst on runners, and runs of nmap alone
    #[arg(long, default_value = "1000")]
    scans: u32,
    /// Scans in the burst with a Job each
    #[arg(long, default_value = "60")]
    jobs: u32,
    /// Runners, and runs of nmap alone at once
    #[arg(long, default_value = "8")]
    runners: usize,
}

struct Bench {
    tenant: Tenant,
    parameters: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Options { scans, jobs, runners } = Options::parse();
    let images = || Ok([Image::nmap(Image::NMAP)?, Image::shipped(Image::LURKER, Program::Lurker)?]);
    let pods = PodCluster::shared_with(images).await?.context("there is no cluster")?;
    install_crds(pods).await?;
    let tenant = Tenant::new(pods, pods.namespace().await?).await?;
    let store = Store::start_on(pods.host_ip()).await?;
    let operator = Operator::on(pods)?.envs(store.env()).env("LURKER_IMAGE", Image::LURKER);
    let _operator = with_grants_on(operator, pods.host_ip()).start().await?;

    let target = TcpListener::bind((pods.host_ip(), 0))?;
    let port = format!("-p{}", target.local_addr()?.port());
    std::thread::spawn(move || target.incoming().for_each(drop));
    let parameters = ["-v0", "-Pn", "-n", "-sT", &port, &pods.host_ip().to_string()].map(String::from).into();
    let hook =
        |name| builtin_hook(name, "update-field", 0, &[("ATTRIBUTE_NAME", name), ("ATTRIBUTE_VALUE", "x")]);
    let on_runners = json!({"metadata": {"name": "runners"}, "spec": {"runners": {"max": runners}}});
    let in_jobs = json!({"metadata": {"name": "jobs"}});
    tenant.put([merged(nmap_type(), on_runners), merged(nmap_type(), in_jobs), hook("a"), hook("b")]).await?;

    let bench = Bench { tenant, parameters };
    let alone = f64::from(scans) / bench.alone(scans, runners).await?;
    let burst_on_runners = f64::from(scans) / bench.burst("runners", 0..scans).await?;
    let one_on_a_runner = bench.one_by_one("runners", scans).await?;
    let one_in_a_job = bench.one_by_one("jobs", jobs).await?;
    sleep(PAUSE).await;
    let burst_in_jobs = f64::from(jobs) / bench.burst("jobs", 0..jobs).await?;
    println!(
        "nmap alone: {alone:.1} a second
A burst with a Job each: {burst_in_jobs:.1} a second
A burst on runners, with their start: {burst_on_runners:.1} a second, {:.1} times the Jobs and {:.2} of nmap alone
One Scan in a Job, median: {one_in_a_job:.3} s
One Scan on a warm runner, median: {one_on_a_runner:.3} s, {:.3} of the Job's",
        burst_on_runners / burst_in_jobs,
        burst_on_runners / alone,
        one_on_a_runner / one_in_a_job,
    );
    Ok(())
}

/// Each method gives seconds.
impl Bench {
    async fn alone(&self, count: u32, at_once: usize) -> Result<f64> {
        let (nmap, folder, start) = (tools::path(Tool::Nmap)?, scratch_dir()?, Instant::now());
        let run = async |number: u32| {
            let mut command = Command::new(&nmap);
            command.arg("-oX").arg(folder.path().join(number.to_string())).args(&self.parameters);
            ensure!(command.stdout(Stdio::null()).status().await?.success(), "nmap failed");
            Ok(())
        };
        stream::iter(0..count).map(run).buffer_unordered(at_once).try_collect::<()>().await?;
        Ok(start.elapsed().as_secs_f64())
    }

    async fn one_by_one(&self, scan_type: &str, first: u32) -> Result<f64> {
        let mut times = Vec::new();
        for number in first..first + LONE_SCANS {
            times.push(self.burst(scan_type, number..number + 1).await?);
        }
        times.sort_by(f64::total_cmp);
        Ok(times[times.len() / 2])
    }

    /// From before the first Scan is created until the last is Done, with the host and its open port as findings.
    async fn burst(&self, scan_type: &str, numbers: Range<u32>) -> Result<f64> {
        // A label would reach the pod, and so give each batch runners of its own.
        let mut awaited: HashSet<_> = numbers.clone().map(|number| format!("{scan_type}-{number}")).collect();
        let mut changes = pin!(watcher(self.tenant.api::<Scan>(), watcher::Config::default()));
        while !matches!(changes.try_next().await?, Some(watcher::Event::InitDone)) {}

        let start = Instant::now();
        let create = async |number| {
            let scan = scan(
                &format!("{scan_type}-{number}"),
                json!({"scanType": scan_type, "parameters": self.parameters}),
            );
            let scan = serde_json::from_value(scan)?;
            anyhow::Ok(self.tenant.api::<Scan>().create(&<_>::default(), &scan).await.map(drop)?)
        };
        let ended = async {
            let mut changes = changes.applied_objects();
            while !awaited.is_empty() {
                let scan = timeout(PATIENCE, changes.try_next()).await??.context("the watch has ended")?;
                if scan.state().is_finished() {
                    let found = scan.status.as_ref().and_then(|status| Some(status.findings.as_ref()?.count));
                    ensure!(
                        (scan.state(), found) == (ScanState::Done, Some(2)),
                        "{} has {:?}",
                        scan.name(),
                        scan.status
                    );
                    awaited.remove(scan.name());
                }
            }
            Ok(())
        };
        tokio::try_join!(
            stream::iter(numbers).map(create).buffer_unordered(CREATES_AT_ONCE).try_collect::<()>(),
            ended
        )?;
        Ok(start.elapsed().as_secs_f64())
    }
}
