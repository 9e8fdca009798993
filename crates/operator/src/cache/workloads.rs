//! The Jobs and pods of each Scan and each runner, with a memory of those that were deleted.
//!
//! A Job with a short TTL can succeed and vanish between two reconciles, and the Job controller deletes
//! the pod whose exit code explains a failure. Their last states are kept until the Scan has ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use scanmill_api::labels;
use scanmill_plan::job::Role;
use scanmill_plan::runner::Sighting;
use scanmill_plan::workload::{JobView, Phase, PodView, Workload};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::{Cache, Index, Slim, Watch, WatchHandle, Wire};
use scanmill_runtime::predicate::{Predicate, managed_by};
use scanmill_runtime::readiness::Readiness;
use scanmill_runtime::scope::Scope;

use super::ScanCache;
use super::projection::{self, JobRecord, PodRecord, WireJob, WirePod};
use crate::task::CrewKey;

/// Enough to explain a failure, however many attempts a Job makes.
const REMEMBERED_PODS: usize = 4;
/// How long a Job that this process made counts as existing though no watch has shown it.
const WATCH_LAG: Duration = Duration::from_mins(2);

#[derive(Clone)]
pub struct Workloads {
    jobs: Cache<JobRecord, WireJob>,
    jobs_by_scan: Index<JobRecord>,
    /// By namespace.
    runners: Index<JobRecord>,
    pods: Cache<PodRecord, WirePod>,
    pods_by_job: Index<PodRecord>,
    /// By the Scan's key.
    departed: Arc<DashMap<ObjectKey, Departed>>,
    /// By the Scan's key: the last Job made for it, until the watch shows that Job.
    awaited: Arc<DashMap<ObjectKey, (String, Instant)>>,
}

#[derive(Default)]
struct Departed {
    jobs: Vec<Arc<JobRecord>>,
    pods: Vec<Arc<PodRecord>>,
}

impl Workloads {
    pub fn new() -> Self {
        let (jobs, pods) = (Cache::new("Job", projection::job), Cache::new("Pod", projection::pod));
        Self {
            jobs_by_scan: jobs.index(|job| job.runner.is_none().then_some(&job.scan.uid)),
            runners: jobs.index(|job| Some(&job.runner.as_ref()?.0.namespace)),
            pods_by_job: pods.index(|pod| Some(&pod.job.uid)),
            departed: Arc::default(),
            awaited: Arc::default(),
            jobs,
            pods,
        }
    }

    pub fn watch(&self, client: &Client, scope: &Scope, readiness: &Readiness) -> [WatchHandle; 2] {
        let has_job_type = Predicate::new(|job: &WireJob| Role::from_labels(&job.metadata.labels).is_some());
        let is_runner = Predicate::new(|job: &WireJob| projection::badge(&job.metadata).is_some());
        let jobs = Watch::of::<Job>().labels(labels::JOB_TYPE);
        let jobs = jobs.filter(has_job_type.and(controlled_by("Scan")).or(is_runner));
        let pods = Watch::of::<Pod>().labels(&format!("{}={}", labels::MANAGED_BY, labels::MANAGER));
        let pods = pods.filter(managed_by(labels::MANAGER).and(controlled_by("Job")));
        [
            jobs.within(scope).start(client, &self.jobs, readiness),
            pods.within(scope).start(client, &self.pods, readiness),
        ]
    }

    /// Calls `wake` with the Scan of each Job or pod that changes.
    pub fn subscribe(&self, scans: &ScanCache, wake: impl Fn(ObjectKey) + Clone + Send + Sync + 'static) {
        let (this, known, wake_job) = (self.clone(), scans.clone(), wake.clone());
        self.jobs.subscribe(move |change| {
            let Some(job) = change.latest_value().filter(|job| job.runner.is_none()) else { return };
            let scan = ObjectKey::new(change.key.namespace.clone(), &*job.scan.name);
            if change.new.is_none() {
                let view = Arc::new(JobView { deleted: true, ..(*job.view).clone() });
                this.remember(&known, &scan, |departed| {
                    departed.jobs.push(Arc::new(JobRecord { view, ..(**job).clone() }));
                });
            } else if change.old.is_none()
                && let Some(mut departed) = this.departed.get_mut(&scan)
            {
                // It had only lost its label.
                departed.jobs.retain(|departed| departed.uid != job.uid);
            }
            this.awaited.remove_if(&scan, |_, (name, _)| *name == job.view.name);
            wake_job(scan);
        });

        let (this, known) = (self.clone(), scans.clone());
        self.pods.subscribe(move |change| {
            let Some(pod) = change.latest_value() else { return };
            let Some(job) = this.job_of(&change.key, pod).filter(|job| job.runner.is_none()) else { return };
            let scan = ObjectKey::new(change.key.namespace.clone(), &*job.scan.name);
            if change.new.is_none() {
                let phase = if pod.view.is_live() { Phase::Gone } else { pod.view.phase };
                let view = Arc::new(PodView { phase, ..(*pod.view).clone() });
                this.remember(&known, &scan, |departed| {
                    departed.pods.insert(0, Arc::new(PodRecord { view, ..(**pod).clone() }));
                    departed.pods.truncate(REMEMBERED_PODS);
                });
            }
            wake(scan);
        });

        let this = self.clone();
        scans.subscribe(move |change| {
            if change.new_value().is_none_or(|scan| scan.is_settled()) {
                this.departed.remove(&change.key);
                this.awaited.remove(&change.key);
            }
        });
    }

    /// Calls `wake` with the crew and the name of each runner whose Job or pod changes.
    pub fn subscribe_to_runners(&self, wake: impl Fn(&CrewKey, &str) + Clone + Send + Sync + 'static) {
        let wake = move |job: Option<&JobRecord>| {
            if let Some((runner, name)) = job.and_then(|job| Some((job.runner.as_ref()?, &job.view.name))) {
                wake(&runner.0, name);
            }
        };
        let (this, wake_job) = (self.clone(), wake.clone());
        self.jobs.subscribe(move |change| wake_job(change.latest_value().map(Arc::as_ref)));
        self.pods.subscribe(move |change| {
            wake(change.latest_value().and_then(|pod| this.job_of(&change.key, pod)).as_deref());
        });
    }

    pub fn runner(&self, key: &ObjectKey) -> Option<Sighting> {
        self.sighting(&*self.job(key)?)
    }

    pub fn runners(&self, crew: &CrewKey) -> Vec<Sighting> {
        let jobs = self.runners.get(&crew.namespace).into_iter();
        jobs.filter(|job| job.runner.as_ref().is_some_and(|it| it.0 == *crew))
            .filter_map(|job| self.sighting(&job))
            .collect()
    }

    /// One key for each runner.
    pub fn crews(&self) -> Vec<CrewKey> {
        self.jobs
            .list()
            .into_iter()
            .filter_map(|(_, job)| Some(job.ok()?.runner.as_ref()?.0.clone()))
            .collect()
    }

    fn sighting(&self, job: &JobRecord) -> Option<Sighting> {
        let (crew, badge) = job.runner.as_deref()?;
        let pods = in_namespace(&self.pods, self.pods_by_job.keys(&job.uid), &crew.namespace);
        let workload =
            Workload { job: job.view.clone(), pods: pods.iter().map(|pod| pod.view.clone()).collect() };
        Some(Sighting { badge: badge.clone(), workload })
    }

    fn job_of(&self, key: &ObjectKey, pod: &PodRecord) -> Option<Arc<JobRecord>> {
        self.job(&ObjectKey::new(key.namespace.clone(), &*pod.job.name))
    }

    fn remember(&self, scans: &ScanCache, scan: &ObjectKey, add: impl FnOnce(&mut Departed)) {
        add(&mut self.departed.entry(scan.clone()).or_default());
        // Checked afterwards, so that a Scan that ends at this moment leaves nothing behind.
        if !matches!(scans.get(scan), Some(Ok(scan)) if !scan.is_settled()) {
            self.departed.remove(scan);
        }
    }

    /// The Jobs that the Scan with this UID owns.
    pub fn of(&self, scan: &ObjectKey, uid: &str) -> Vec<Workload> {
        let mut jobs = self.jobs_of(scan, uid);
        let mut departed_pods = Vec::new();
        if let Some(departed) = self.departed.get(scan) {
            jobs.extend(departed.jobs.iter().filter(|job| *job.scan.uid == *uid).cloned());
            departed_pods.clone_from(&departed.pods);
        }
        let with_pods = |job: Arc<JobRecord>| {
            let live = in_namespace(&self.pods, self.pods_by_job.keys(&job.uid), &scan.namespace);
            let departed = departed_pods.iter().filter(|pod| pod.job.uid == job.uid);
            let pods = live.iter().chain(departed).map(|pod| pod.view.clone()).collect();
            Workload { job: job.view.clone(), pods }
        };
        jobs.into_iter().map(with_pods).collect()
    }

    pub fn job(&self, key: &ObjectKey) -> Option<Arc<JobRecord>> {
        self.jobs.get(key)?.ok()
    }

    pub fn pod(&self, key: &ObjectKey) -> Option<Arc<PodRecord>> {
        self.pods.get(key)?.ok()
    }

    pub fn jobs_of(&self, scan: &ObjectKey, uid: &str) -> Vec<Arc<JobRecord>> {
        in_namespace(&self.jobs, self.jobs_by_scan.keys(uid), &scan.namespace)
    }

    /// Call before making a Job.
    pub fn await_job(&self, scan: &ObjectKey, job: String) {
        self.awaited.insert(scan.clone(), (job, Instant::now()));
    }

    /// Call when the Job was refused.
    pub fn stop_awaiting(&self, scan: &ObjectKey) {
        self.awaited.remove(scan);
    }

    /// Whether the watch has shown this Job, or is still expected to.
    pub fn knows(&self, scan: &ObjectKey, uid: &str, job: &str) -> bool {
        self.awaited.get(scan).is_some_and(|awaited| awaited.0 == job && awaited.1.elapsed() < WATCH_LAG)
            || self.of(scan, uid).iter().any(|workload| workload.job.name == job)
    }
}

/// Anyone can write any UID into an owner reference, so only the owner's own namespace counts.
fn in_namespace<V, W>(cache: &Cache<V, W>, keys: Vec<ObjectKey>, namespace: &str) -> Vec<Arc<V>>
where
    V: PartialEq + Send + Sync + 'static,
    W: Wire,
{
    keys.into_iter()
        .filter(|key| *key.namespace == *namespace)
        .filter_map(|key| cache.get(&key)?.ok())
        .collect()
}

fn controlled_by<Spec: 'static, Status: 'static>(kind: &'static str) -> Predicate<Slim<Spec, Status>> {
    Predicate::new(move |object: &Slim<Spec, Status>| {
        projection::controller(&object.metadata, kind).is_some()
    })
}
