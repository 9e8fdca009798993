//! One subject under one load, from an empty cluster to checked figures.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;
use scanmill_testkit::{Process, random_name};
use tokio::process::Command;
use tokio::time::sleep;

use crate::api::Api;
use crate::arrivals::Arrivals;
use crate::check;
use crate::cluster::{self, Nodes, ObjectStore, Operators, Plane};
use crate::ledger::{Entry, Ledger, Mark};
use crate::manifests::Manifests;
use crate::measures::Measures;
use crate::meter::Meter;
use crate::nmap::Target;
use crate::noise::{Noise, Tenants};
use crate::number::real;
use crate::options::Options;
use crate::player::{self, Player};
use crate::report::Outcome;
use crate::requests::Requests;
use crate::scenario::{Arrival, Group, Load, Phase, Subject};
use crate::series;
use crate::storage::Storage;
use crate::watches::Watches;

const TICK: Duration = Duration::from_millis(500);
/// Longer than the second for which the Job controller gathers pod changes.
const QUIET: Duration = Duration::from_millis(1200);

/// Fields are dropped in order, so clients stop before their servers.
struct Run<'a> {
    options: &'a Options,
    load: &'a Load,
    subject: Subject,
    ledger: Ledger,
    manifests: Manifests,
    namespaces: Vec<String>,
    storage: Storage,
    watches: Option<Watches>,
    operators: Operators,
    nodes: Option<Nodes>,
    plane: Plane,
}

pub async fn run(options: &Options, load: &Load, subject: Subject) -> Result<Outcome> {
    let plane = interruptible(Plane::start(options, load, subject)).await?;
    let manifests = Manifests { api: Api::new(plane.cluster()).await?, run: random_name("load") };
    let mut namespaces = Vec::new();
    for namespace in load.groups.iter().map(|group| manifests.namespace_of(group)) {
        if !namespaces.contains(&namespace) {
            namespaces.push(namespace);
        }
    }
    let (ledger, storage, operators) = (Ledger::new(), Storage::new()?, Operators::default());
    let mut run = Run {
        options,
        load,
        subject,
        ledger,
        manifests,
        namespaces,
        storage,
        watches: None,
        operators,
        nodes: None,
        plane,
    };
    let outcome = interruptible(Box::pin(run.carry_out())).await;
    let cleaned = interruptible(run.plane.clean_up(&run.manifests.run, &run.namespaces[0], load)).await;
    if let Err(error) = cleaned {
        eprintln!("The cluster was not cleaned up: {error:#}");
    }
    outcome
}

async fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        outcome = work => outcome,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    }
}

impl Run<'_> {
    async fn carry_out(&mut self) -> Result<Outcome> {
        let tenants = match self.load.noise {
            Some(_) => Some(Tenants::move_in(self.plane.cluster(), &self.manifests).await?),
            None => None,
        };
        self.prepare().await?;
        self.send(|group| group.arrival == Arrival::Backlog).await?;
        let (cluster, api) = (self.plane.cluster(), &self.manifests.api);
        // An operator that finds a backlog starts on it at once.
        let has_backlog = self.load.groups.iter().any(|group| group.arrival == Arrival::Backlog);
        let early = if has_backlog { Some(Meter::start(api, &self.ledger).await?) } else { None };
        self.operators.start(cluster, self.options, self.load, self.subject, &self.namespaces).await?;
        let mut meter = match early {
            Some(meter) => meter,
            None => Meter::start(api, &self.ledger).await?,
        };
        meter.follow("harness", std::process::id());
        for process in self.servers().chain(self.operators.replicas.iter().map(|replica| &*replica.server)) {
            meter.follow(process.name(), process.id());
        }

        let noise = tenants.as_ref().zip(self.load.noise);
        let noise = noise.map(|(tenants, counts)| Noise::new(tenants, counts, &self.ledger, &self.operators));
        let mut noise = noise.transpose()?;
        self.drive(&mut meter, noise.as_mut()).await?;
        meter.scrape(api, &self.ledger, &self.operators).await?;
        let requests = self.settle(&meter).await?;
        meter.sample(&self.ledger, &self.operators);
        let held = self.hold(&mut meter).await?;

        let book = self.ledger.book.lock().clone();
        let mut measures = Measures::of(&book, self.load, &meter, &requests);
        if let Some((requests, seconds)) = held {
            measures.add(
                "While held: requests about Scans, Jobs, pods and Events, per s",
                Some(requests.about_scans() / seconds),
            );
            measures.add("While held: all requests, per s", Some(requests.total() / seconds));
        }
        for line in &self.load.commands {
            measures.add(&format!("`scanmill {line}`, s"), Some(self.time(line).await?));
        }
        if self.load.dashboard {
            crate::dashboard::measure(&cluster::scanmill(self.options)?, cluster, &mut measures).await?;
        }
        let mut faults = noise.map(|noise| noise.judge(&book, self.load, &mut measures)).unwrap_or_default();
        faults.extend(check::faults(&book, self.load, &self.storage).await);
        if self.load.series.is_some() {
            faults.extend(
                series::measure(&self.manifests.api, &self.storage, &self.operators, &mut measures).await?,
            );
        }
        if let Some(replica) = self.operators.replicas.last().filter(|_| !faults.is_empty()) {
            eprintln!("The operator's log is {}", replica.server.log_path().display());
        }
        Ok(Outcome { finished_at: player::now(), measures, requests, faults, curves: meter.curves })
    }

    async fn prepare(&mut self) -> Result<()> {
        let (manifests, load) = (&self.manifests, self.load);
        for namespace in &self.namespaces {
            manifests.create_namespace(namespace).await?;
            if self.subject != Subject::Bare {
                manifests.create_pipeline(namespace, load).await?;
            }
        }
        let (no_kwok, holds) = (self.options.no_kwok, load.hold_seconds.is_some());
        let player =
            Player::new(manifests.api.clone(), self.storage.clone(), self.ledger.clone(), no_kwok, holds);
        self.watches = Some(Watches::start(manifests, &self.ledger, player, load, self.subject).await?);
        if !load.instant_jobs {
            self.nodes = Some(Nodes::start(self.plane.cluster(), manifests, !no_kwok).await?);
            self.try_out_nodes().await?;
        }
        self.plane.kubectl_manifests(&["apply"], &self.namespaces[0], load).await
    }

    /// One Job shows that the Job controller, the scheduler and the nodes are all at work.
    async fn try_out_nodes(&self) -> Result<()> {
        let target = Target { host: "trial.test".into(), ports: 1 };
        self.ledger.expect(Entry::new(target.clone(), None));
        self.manifests.create_bare_job(&self.namespaces[0], "trial", &target).await?;
        while tokio::time::timeout(TICK, self.ledger.end_of(&target.host)).await.is_err() {
            self.ensure_servers_run()?;
            if self.is_stuck() {
                let kwok = self.nodes.as_ref().and_then(Nodes::process).map(Process::tail);
                bail!(
                    "a trial Job did not complete. {}\n{}",
                    self.ledger.book.lock().faults.join("\n"),
                    kwok.unwrap_or_default()
                );
            }
        }
        Ok(())
    }

    async fn send(&self, is_due: impl Fn(&Group) -> bool) -> Result<()> {
        let (manifests, ledger, subject) = (&self.manifests, &self.ledger, self.subject);
        let groups = self.load.groups.iter().enumerate().filter(|(_, it)| is_due(it));
        let send = async |(index, group)| {
            Arrivals { manifests, ledger, subject, series: self.load.series, index, group }.send().await
        };
        try_join_all(groups.map(send)).await.map(drop)
    }

    /// Sends the Scans, and returns when they are through or stuck.
    async fn drive(&self, meter: &mut Meter, noise: Option<&mut Noise<'_>>) -> Result<()> {
        let all_sent = std::cell::Cell::new(false);
        let sending = async {
            self.send(|group| group.arrival != Arrival::Backlog && group.noise != Some(Phase::During))
                .await?;
            if let Some(noise) = noise {
                while self.awaits_scans() {
                    sleep(TICK).await;
                }
                let quiet = self.send(|group| group.noise == Some(Phase::During));
                Box::pin(noise.surround(quiet, self.load.noisy_time())).await?;
            }
            all_sent.set(true);
            std::future::pending().await
        };
        let following = async {
            self.ledger.book.lock().last_progress = self.ledger.now();
            let mut kill_at = self.load.kill_leader_at;
            let total: f64 = self.load.groups.iter().map(|group| f64::from(group.count.get())).sum();
            while !all_sent.get() || self.awaits_scans() {
                self.tick(meter).await?;
                let done = real(self.ledger.book.lock().count(Mark::Ended));
                if kill_at.take_if(|share| done >= total * *share).is_some() {
                    self.operators.replicas[0].server.kill()?;
                    if done >= total {
                        self.ledger.fault("the load was over before the leader could be killed".into());
                    }
                }
                if self.is_stuck() {
                    self.ledger.fault(format!("nothing happened for {} s", self.options.patience));
                    break;
                }
            }
            Ok(())
        };
        tokio::select! {
            failure = sending => failure,
            outcome = following => outcome,
        }
    }

    async fn tick(&self, meter: &mut Meter) -> Result<()> {
        sleep(TICK).await;
        self.ensure_servers_run()?;
        meter.sample(&self.ledger, &self.operators);
        let (is_time_to_scrape, is_terminal) =
            (meter.is_time_to_scrape(&self.ledger), std::io::stderr().is_terminal());
        if is_time_to_scrape || is_terminal {
            let marks = [Mark::Created, Mark::Launched, Mark::Running, Mark::Ended];
            let [created, launched, started, ended] = marks.map(|mark| self.ledger.book.lock().count(mark));
            let (seconds, end) = (self.ledger.now() - meter.start, if is_terminal { '\r' } else { '\n' });
            eprint!(
                "  {seconds:4.0} s: {created} created, {launched} with a Job, {started} started, {ended} ended{end}"
            );
        }
        if is_time_to_scrape {
            meter.scrape(&self.manifests.api, &self.ledger, &self.operators).await?;
        }
        Ok(())
    }

    /// Waits for the writes that follow a Scan's end, such as its Job's last status and Events.
    async fn settle(&self, meter: &Meter) -> Result<Requests> {
        let mut requests = meter.requests(&self.manifests.api).await?;
        let is_still_busy =
            self.load.noise.is_some() || self.load.groups.iter().any(|group| group.background);
        // A named cluster may never be quiet.
        let rounds = if is_still_busy {
            0
        } else if self.options.kubeconfig.is_some() {
            3
        } else {
            self.options.patience
        };
        for _ in 0..rounds {
            sleep(QUIET).await;
            let before = std::mem::replace(&mut requests, meter.requests(&self.manifests.api).await?);
            if requests.since(&before).about_scans() < 1.0 {
                break;
            }
        }
        Ok(requests)
    }

    /// The requests made while every scanner runs, and over how many seconds.
    async fn hold(&self, meter: &mut Meter) -> Result<Option<(Requests, f64)>> {
        let Some(seconds) = self.load.hold_seconds else { return Ok(None) };
        let (before, start) = (meter.requests(&self.manifests.api).await?, self.ledger.now());
        while self.ledger.now() - start < seconds.into() {
            self.tick(meter).await?;
        }
        Ok(Some((meter.requests(&self.manifests.api).await?.since(&before), self.ledger.now() - start)))
    }

    /// How many seconds a `scanmill` command takes.
    async fn time(&self, line: &str) -> Result<f64> {
        let mut command = Command::from(self.plane.cluster().command(cluster::scanmill(self.options)?));
        let start = self.ledger.now();
        let status = command.args(line.split(' ')).stdout(Stdio::null()).status().await?;
        ensure!(status.success(), "`scanmill {line}` ended with {status}");
        Ok(self.ledger.now() - start)
    }

    fn awaits_scans(&self) -> bool {
        self.ledger.book.lock().scans().any(|it| check::is_awaited(it, self.load))
    }

    fn is_stuck(&self) -> bool {
        self.ledger.now() - self.ledger.book.lock().last_progress > self.options.patience.into()
    }

    /// All but the operator.
    fn servers(&self) -> impl Iterator<Item = &Process> {
        let kwok = self.nodes.as_ref().and_then(Nodes::process);
        self.plane.processes().into_iter().chain(kwok).chain(self.operators.store().map(ObjectStore::process))
    }

    fn ensure_servers_run(&self) -> Result<()> {
        for process in self.servers().chain(self.operators.replicas.last().map(|replica| &*replica.server)) {
            if let Some(status) = process.exit_status()? {
                bail!("{} ended with {status}\n{}", process.name(), process.tail());
            }
        }
        Ok(())
    }
}
