//! Starts a Scan, and sees it and its cascade to their end.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use futures::StreamExt;
use kube::core::DeserializeGuard;
use kube::runtime::watcher::{self, Event};
use kube::runtime::{WatchStreamExt, watcher as watch};
use scanmill_api::{GoDuration, Scan, ScanState};
use scanmill_findings::diff::Baseline;
use scanmill_plan::owner::parent_scan;
use tokio_util::sync::CancellationToken;

use crate::cluster::{Cluster, Logs, decoded};
use crate::exit::Exit;
use crate::family;
use crate::output::{self, Output};
use crate::progress::Progress;
use crate::report::Reporting;
use crate::results::Results;
use crate::terminal::say;

#[derive(Debug, Args)]
#[command(about = None, long_about = None)]
pub struct Waiting {
    /// Wait for the Scan and its cascade, then show the findings
    #[arg(short, long)]
    wait: bool,
    /// As --wait, and show what the scanners print
    #[arg(short, long)]
    follow: bool,
    /// Stop waiting after this long, as in 30m; the Scan goes on
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Print the Scan, and do not create it
    #[arg(long, conflicts_with_all = ["wait", "follow", "timeout", "fail_on", "baseline"])]
    pub dry_run: bool,
    #[command(flatten)]
    pub reporting: Reporting,
}

fn duration(text: &str) -> Result<Duration> {
    Ok(serde_json::from_value::<GoDuration>(text.into())?.parse()?.try_into()?)
}

impl Waiting {
    /// A flag that is about findings asks to wait for them: a gate must not pass for want of `--wait`.
    fn waits(&self) -> bool {
        self.wait || self.follow || self.timeout.is_some() || self.reporting.needs_findings()
    }

    pub fn print(&self, scan: &Scan) -> Result<Exit> {
        output::print(scan, self.reporting.view.output.unwrap_or(Output::Yaml)).map(|()| Exit::Success)
    }

    pub async fn start(&self, cluster: &Cluster, scan: &Scan, baseline: Option<Baseline>) -> Result<Exit> {
        let mut scan = cluster.create(scan).await?;
        scan.metadata.managed_fields = None;
        let (name, announcement) = (scan.name().to_owned(), format!("scan/{} created", scan.name()));
        match (self.waits(), self.reporting.view.output) {
            (false, None) => return output::print_lines([announcement]).map(|()| Exit::Success),
            (false, Some(_)) => return self.print(&scan),
            (true, _) => say(announcement),
        }

        let mut cascade = Cascade::new(scan, self.follow.then(|| Logs::new(cluster)));
        let waited =
            tokio::time::timeout(self.timeout.unwrap_or(Duration::MAX), cascade.follow(cluster)).await;
        let Ok(followed) = waited else {
            say(format_args!("Stopped waiting. `scanmill tree {name}` shows how it goes on."));
            return Ok(Exit::Incomplete);
        };
        followed?;
        let scans = cascade.finish().await;
        Results::download(cluster, scans).await?.report(&self.reporting.view, &name, baseline)
    }
}

struct Member {
    scan: Scan,
    progress: Progress,
    log: Option<CancellationToken>,
}

/// One watch tells of a Scan's children before it tells of its end, so none is missed.
struct Cascade {
    root: Scan,
    members: HashMap<String, Member>,
    /// The UIDs of those that have yet to end.
    pending: HashSet<String>,
    logs: Option<Logs>,
}

impl Cascade {
    fn new(root: Scan, logs: Option<Logs>) -> Self {
        let mut cascade = Self { root: root.clone(), members: HashMap::new(), pending: HashSet::new(), logs };
        cascade.update(root);
        cascade
    }

    async fn follow(&mut self, cluster: &Cluster) -> Result<()> {
        let alone = self.root.spec.cascades.is_none().then(|| format!("metadata.name={}", self.root.name()));
        let config = watcher::Config { field_selector: alone, ..Default::default() };
        let mut events = pin!(watch(cluster.api::<DeserializeGuard<Scan>>(), config).default_backoff());
        let mut listed = Vec::new();
        while !self.pending.is_empty() {
            match events.next().await.context("the watch has ended")? {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(scan)) => listed.extend(decoded(scan).filter(|it| self.may_belong(it))),
                Ok(Event::InitDone) => self.replace(std::mem::take(&mut listed)),
                Ok(Event::Apply(scan)) => decoded(scan).into_iter().for_each(|scan| self.offer(scan)),
                Ok(Event::Delete(scan)) => decoded(scan).iter().for_each(|scan| self.lose(scan.uid_str())),
                Err(error) => match error {
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                    | watcher::Error::WatchFailed(kube::Error::Api(status))
                    | watcher::Error::WatchError(status)
                        if matches!(status.code, 401 | 403) =>
                    {
                        bail!("cannot watch Scan {}, which goes on: {}", self.root.name(), status.message)
                    }
                    error => say(format_args!("warning: the watch broke, and is started again: {error}")),
                },
            }
        }
        Ok(())
    }

    fn may_belong(&self, scan: &Scan) -> bool {
        scan.metadata.uid == self.root.metadata.uid || parent_scan(scan).is_some()
    }

    /// Takes a whole list, in which a child may come before its parent.
    fn replace(&mut self, listed: Vec<Scan>) {
        let present: HashSet<_> = listed.iter().map(|scan| scan.uid_str().to_owned()).collect();
        (&self.pending - &present).iter().for_each(|uid| self.lose(uid));
        let (known, others): (Vec<_>, _) =
            listed.into_iter().partition(|it| self.members.contains_key(it.uid_str()));
        let new = family::descendants(self.members.keys().map(String::as_str), others);
        known.into_iter().chain(new).for_each(|scan| self.update(scan));
    }

    fn offer(&mut self, scan: Scan) {
        if parent_scan(&scan).into_iter().chain([scan.uid_str()]).any(|uid| self.members.contains_key(uid)) {
            self.update(scan);
        }
    }

    fn update(&mut self, scan: Scan) {
        let uid = scan.uid_str().to_owned();
        let new = || Member { scan: Scan::default(), progress: Progress::default(), log: None };
        let member = self.members.entry(uid.clone()).or_insert_with(new);
        if scan.status.is_some() {
            member.progress.note(&scan);
        }
        if let Some(logs) = self.logs.as_mut().filter(|_| scan.state() >= ScanState::Scanning) {
            let log = member.log.get_or_insert_with(|| logs.follow(&scan));
            if scan.state() > ScanState::Scanning {
                log.cancel();
            }
        }
        if scan.is_settled() {
            self.pending.remove(&uid);
        } else {
            self.pending.insert(uid);
        }
        member.scan = scan;
    }

    fn lose(&mut self, uid: &str) {
        if let Some(member) = self.members.get(uid).filter(|_| self.pending.remove(uid)) {
            say(format_args!("{}: deleted before it ended", member.scan.name()));
            member.log.iter().for_each(CancellationToken::cancel);
        }
    }

    async fn finish(self) -> Vec<Scan> {
        if let Some(logs) = self.logs {
            logs.finish().await;
        }
        let mut scans: Vec<_> = self.members.into_values().map(|member| member.scan).collect();
        scans
            .sort_by_cached_key(|scan| (scan.metadata.uid != self.root.metadata.uid, scan.name().to_owned()));
        scans
    }
}
