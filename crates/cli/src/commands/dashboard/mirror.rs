//! A copy of the objects that the dashboard shows, kept up by watches.
//!
//! After any trouble it starts over from the kubeconfig, which may by then hold a new token.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::batch::v1::Job;
use kube::api::ListParams;
use kube::core::DeserializeGuard;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource, ResourceExt};
use parking_lot::{Mutex, MutexGuard};
use scanmill_api::{CoverageReport, Scan, ScanSeries, labels};
use scanmill_plan::job::RUNNER;
use tokio::time::{sleep, timeout};

use crate::cluster::{Cluster, Connection, Kind, KnownExceptions, brief, decoded};
use crate::present::Subject;

/// Between two checks of the connection, and two tries to get it back.
const PULSE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(15);
const AFTER_REFUSAL: Duration = Duration::from_secs(10);
const GLANCE: Duration = Duration::from_millis(50);

pub struct Mirror {
    connection: Connection,
    pub context: Option<String>,
    /// The one namespace that is shown, unless all are.
    pub namespace: Option<String>,
    state: Mutex<State>,
}

pub struct State {
    pub cluster: Cluster,
    /// Why the rest may be out of date.
    pub trouble: Option<String>,
    pub scans: Objects<Scan>,
    pub series: Objects<ScanSeries>,
    pub coverage: Objects<CoverageReport>,
    pub runners: Objects<Job>,
    /// `None` until all that findings depend on has been read once.
    pub exceptions: Option<KnownExceptions>,
}

/// By namespace and name. `None` stands for one that cannot be decoded.
type Known<K> = BTreeMap<(String, String), Option<Arc<K>>>;

pub struct Objects<K> {
    all: Known<K>,
    /// Whether they have been listed since the connection was made.
    is_current: bool,
    /// Why the user does not see them.
    pub refusal: Option<String>,
}

impl<K: Kind> Objects<K> {
    const UNLISTED: Self = Self { all: BTreeMap::new(), is_current: false, refusal: None };

    pub fn list(&self) -> Vec<Arc<K>> {
        self.all.values().flatten().cloned().collect()
    }

    pub fn get(&self, key: &(String, String)) -> Option<Arc<K>> {
        self.all.get(key)?.clone()
    }

    fn unreadable(&self) -> impl Iterator<Item = String> {
        let keys = self.all.iter().filter(|(_, object)| object.is_none());
        keys.map(|((namespace, name), _)| format!("{} {namespace}/{name} cannot be read.", K::kind(&())))
    }

    /// A list that is under way gathers in `listed`, so that the old one serves until it is whole.
    fn take(&mut self, event: Event<DeserializeGuard<K>>, listed: &mut Known<K>) {
        let key = |object: &DeserializeGuard<K>| (object.namespace().unwrap_or_default(), object.name_any());
        match event {
            Event::Init => listed.clear(),
            Event::InitApply(object) => drop(listed.insert(key(&object), decoded(object).map(Arc::new))),
            Event::InitDone => *self = Self { all: std::mem::take(listed), is_current: true, refusal: None },
            Event::Apply(object) => drop(self.all.insert(key(&object), decoded(object).map(Arc::new))),
            Event::Delete(object) => drop(self.all.remove(&key(&object))),
        }
    }
}

impl State {
    fn currency(&mut self) -> [&mut bool; 4] {
        let Self { scans, series, coverage, runners, .. } = self;
        [&mut scans.is_current, &mut series.is_current, &mut coverage.is_current, &mut runners.is_current]
    }
}

impl Mirror {
    /// It takes all namespaces if none is named and the user may list their Scans.
    pub async fn connect(mut connection: Connection) -> Result<Self> {
        let context = connection.pin().map(Into::into);
        let cluster = connection.open().await?;
        let takes_all = connection.namespace.is_none() && probe(cluster.everywhere()).await.is_ok();
        if !takes_all {
            probe(cluster.api()).await?;
        }
        let namespace = (!takes_all).then(|| cluster.namespace().into());
        let state = State {
            cluster,
            trouble: None,
            scans: Objects::UNLISTED,
            series: Objects::UNLISTED,
            coverage: Objects::UNLISTED,
            runners: Objects::UNLISTED,
            exceptions: None,
        };
        Ok(Self { connection, context, namespace, state: Mutex::new(state) })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn cluster(&self) -> Cluster {
        self.state().cluster.clone()
    }

    /// All that have findings which count as open, and a sentence for each object that is missing from them.
    pub fn subjects(&self) -> (Vec<Subject>, Vec<String>) {
        let (scans, series, mut missing) = {
            let State { scans, series, .. } = &*self.state();
            (scans.list(), series.list(), scans.unreadable().chain(series.unreadable()).collect::<Vec<_>>())
        };
        let (mut subjects, unrecorded) = Subject::all(&scans, &series);
        subjects.retain(|subject| !subject.is_retired());
        missing.extend(unrecorded);
        (subjects, missing)
    }

    pub async fn follow(&self) -> Infallible {
        loop {
            let Err(trouble) = Box::pin(self.follow_until_trouble()).await;
            self.state().trouble = Some(format!("{trouble:#}"));
            sleep(PULSE).await;
        }
    }

    async fn follow_until_trouble(&self) -> Result<Infallible> {
        let cluster = self.connection.open().await?;
        probe(self.api(&cluster)).await?;
        self.state().cluster = cluster.clone();
        self.state().currency().into_iter().for_each(|is_current| *is_current = false);
        let runners = format!("{}={RUNNER}", labels::JOB_TYPE);
        tokio::select! {
            trouble = self.watch(&cluster, "", |state| &mut state.scans) => trouble,
            trouble = self.watch(&cluster, "", |state| &mut state.series) => trouble,
            trouble = self.watch(&cluster, "", |state| &mut state.coverage) => trouble,
            trouble = self.watch(&cluster, &runners, |state| &mut state.runners) => trouble,
            trouble = self.keep_pulse(&cluster) => trouble,
        }
    }

    /// A watch notices neither a server that has gone silent nor a token that has expired.
    async fn keep_pulse(&self, cluster: &Cluster) -> Result<Infallible> {
        while self.state().currency().contains(&&mut false) {
            sleep(GLANCE).await;
        }
        loop {
            probe(self.api(cluster)).await?;
            self.read_exceptions().await;
            self.state().trouble = None;
            sleep(PULSE).await;
        }
    }

    /// They are asked for, and not watched, since a team gets the cluster's from the operator.
    pub async fn read_exceptions(&self) {
        let (cluster, (subjects, _)) = (self.cluster(), self.subjects());
        let witnesses: Vec<_> = subjects.iter().filter_map(Subject::witness).collect();
        let read = timeout(PATIENCE, cluster.exceptions(&witnesses)).await.unwrap_or_else(|_| {
            KnownExceptions { all: Vec::new(), warning: Some("the exceptions take too long to read".into()) }
        });
        self.state().exceptions = Some(read);
    }

    /// A kind that the user may list but not watch is listed again and again.
    async fn watch<K: Kind + Send + 'static>(
        &self,
        cluster: &Cluster,
        selector: &str,
        place: fn(&mut State) -> &mut Objects<K>,
    ) -> Result<Infallible> {
        loop {
            let api = self.api::<DeserializeGuard<K>>(cluster);
            let (mut events, mut listed) =
                (pin!(watcher(api, watcher::Config::default().labels(selector))), Known::new());
            let error = loop {
                match events.try_next().await {
                    Ok(Some(event)) => place(&mut self.state()).take(event, &mut listed),
                    Ok(None) => bail!("the watch has ended"),
                    Err(error) => break error,
                }
            };
            let is_refusal =
                |error: &kube::Error| matches!(error, kube::Error::Api(it) if [403, 404].contains(&it.code));
            match error {
                watcher::Error::InitialListFailed(error) if is_refusal(&error) => {
                    let refusal = Some(brief(error).to_string());
                    *place(&mut self.state()) = Objects { all: Known::new(), is_current: true, refusal };
                    sleep(AFTER_REFUSAL).await;
                }
                watcher::Error::WatchStartFailed(error) | watcher::Error::WatchFailed(error)
                    if is_refusal(&error) =>
                {
                    sleep(AFTER_REFUSAL).await;
                }
                watcher::Error::InitialListFailed(error)
                | watcher::Error::WatchStartFailed(error)
                | watcher::Error::WatchFailed(error) => return Err(brief(error)),
                // The server has ended the watch, as it does with one that has fallen behind.
                _ => sleep(PULSE).await,
            }
        }
    }

    fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
        &self,
        cluster: &Cluster,
    ) -> Api<K> {
        self.namespace.as_ref().map_or_else(|| cluster.everywhere(), |it| cluster.in_namespace(it).api())
    }
}

async fn probe(scans: Api<Scan>) -> Result<()> {
    let listed = timeout(PATIENCE, scans.list_metadata(&ListParams::default().limit(1))).await;
    listed
        .ok()
        .context("the API server does not answer")?
        .map(drop)
        .map_err(brief)
        .context("cannot list scans")
}
