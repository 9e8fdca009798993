//! Shows what scanners print: from a pod's log, from a runner by way of the operator, or as it was kept.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use scanmill_api::{Scan, ScanState};
use scanmill_plan::job::Role;
use scanmill_process::relay;
use scanmill_protocol::Output;
use scanmill_transfer::Client;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Cluster, brief};
use crate::terminal::say;

/// Further scanners' logs are shown as these end.
const AT_ONCE: usize = 8;
const POLL: Duration = Duration::from_secs(1);
const TRIES: u32 = 20;
/// How long logs may lag behind the end of the last Scan.
const LAG: Duration = Duration::from_secs(15);

pub struct Logs {
    cluster: Cluster,
    slots: Arc<Semaphore>,
    readers: JoinSet<()>,
}

impl Logs {
    pub fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), slots: Arc::new(Semaphore::new(AT_ONCE)), readers: JoinSet::new() }
    }

    /// Follows each attempt of the Scan's scanner. Cancel the token when there will be no more.
    pub fn follow(&mut self, scan: &Scan) -> CancellationToken {
        let (cluster, slots, token) = (self.cluster.clone(), self.slots.clone(), CancellationToken::new());
        let (scan, ended) = (scan.clone(), token.clone());
        self.readers.spawn(async move {
            let (_slot, name) = (slots.acquire().await, scan.name());
            let print = |line: &str| say(format_args!("{name} | {line}"));
            if let Err(error) = cluster.show_output(&scan, Some(&ended), print).await {
                say(format_args!("{name}: warning: cannot show the scanner's log: {error:#}"));
            }
        });
        token
    }

    pub async fn finish(self) {
        timeout(LAG, self.readers.join_all()).await.ok();
    }
}

/// Shows each line of one Scan's output once, wherever it comes from.
struct Reader<'a, Print> {
    cluster: &'a Cluster,
    storage: Client,
    print: Print,
    has_printed: bool,
    /// The UID and the restart count of each pod whose log has been shown.
    pods: HashSet<(Option<String>, i32)>,
    /// On runners: the attempt that is being shown, and how far.
    position: (u32, u64),
}

impl Cluster {
    /// Says whether there was anything to show. With `follow`, it goes on until the scanner has ended, and
    /// cancelling that token makes it look at once.
    pub async fn show_output(
        &self,
        scan: &Scan,
        follow: Option<&CancellationToken>,
        print: impl FnMut(&str),
    ) -> Result<bool> {
        let (storage, has_printed, pods, position) = Default::default();
        let mut reader = Reader { cluster: self, storage, print, has_printed, pods, position };
        let (mut scan, mut failures) = (scan.clone(), 0);
        loop {
            let is_over = scan.state() > ScanState::Scanning;
            match reader.show(&scan, is_over, follow.is_some()).await {
                Ok(()) if is_over || follow.is_none() => return Ok(reader.has_printed),
                Ok(()) => failures = 0,
                // Only the leader has a runner's output, and any replica may get the request.
                Err(error) if is_over || (follow.is_none() && failures == TRIES) => return Err(error),
                Err(error) => {
                    failures += 1;
                    if failures == TRIES && follow.is_some() {
                        say(format_args!(
                            "{}: warning: its output may come only at its end: {error:#}",
                            scan.name()
                        ));
                    }
                }
            }
            match follow.filter(|ended| !ended.is_cancelled()) {
                Some(ended) => _ = ended.run_until_cancelled(sleep(POLL)).await,
                None => sleep(POLL / 10).await,
            }
            let current: Scan = self.get(scan.name()).await?;
            ensure!(current.metadata.uid == scan.metadata.uid, "the Scan has been replaced");
            scan = current;
        }
    }
}

impl<Print: FnMut(&str)> Reader<'_, Print> {
    async fn show(&mut self, scan: &Scan, is_over: bool, follow: bool) -> Result<()> {
        if let Some(runner) = scan.runner() {
            let attempt = runner.attempt.unsigned_abs();
            let offset = if self.position.0 == attempt { self.position.1 } else { 0 };
            let output = match scan.open_attempt() {
                None if runner.job_name.is_empty() => None,
                Some(_) => self.cluster.live_output(&self.storage, scan, offset).await?,
                None => Some((attempt, self.cluster.kept_output(&self.storage, scan).await?)),
            };
            output.filter(|it| it.0 == attempt).inspect(|(_, output)| self.go_on(attempt, offset, output));
            return Ok(());
        }
        let from_pods = self.show_pods(scan, follow).await;
        if is_over && !self.has_printed {
            let kept = self.cluster.kept_output(&self.storage, scan).await?;
            self.go_on(0, 0, &kept);
        }
        if self.has_printed && is_over { Ok(()) } else { from_pods }
    }

    fn go_on(&mut self, attempt: u32, offset: u64, output: &Output) {
        let new = output.since(offset);
        if new.text().is_empty() {
            return;
        }
        if new.start() > offset {
            (self.print)(&format!("[{} bytes are not shown]", new.start() - offset));
        }
        new.text().lines().for_each(&mut self.print);
        (self.position, self.has_printed) = ((attempt, new.end()), true);
    }

    async fn show_pods(&mut self, scan: &Scan, follow: bool) -> Result<()> {
        let (cluster, job) = (self.cluster, Role::Scanner.job_name(scan));
        // Admission may put other containers before the scanner in the pod, but not in the Job.
        let found = cluster.api::<Job>().get_opt(&job).await.map_err(brief)?;
        let template = found.and_then(|job| job.spec?.template.spec);
        let Some(scanner) = template.and_then(|pod| pod.containers.into_iter().next()) else { return Ok(()) };

        let mut pods =
            cluster.list(ListParams::default().labels(&format!("job-name={job}")), |_: &Pod| true).await?;
        pods.sort_by_key(ResourceExt::creation_timestamp);
        for pod in &pods {
            if attempt(pod, &scanner.name).is_some_and(|attempt| self.pods.insert((pod.uid(), attempt))) {
                let (namespace, pod, container) = (cluster.namespace(), pod.name_any(), &scanner.name);
                let path = format!(
                    "/api/v1/namespaces/{namespace}/pods/{pod}/log?container={container}&follow={follow}"
                );
                let (status, log) = cluster.stream(http::Request::get(&path)).await?;
                ensure!(status.is_success(), "pods/log answered {status}");
                relay(log, |line| {
                    self.has_printed = true;
                    (self.print)(line);
                })
                .await?;
            }
        }
        Ok(())
    }
}

/// How often the container has been restarted, once it has started at all.
fn attempt(pod: &Pod, container: &str) -> Option<i32> {
    let status = pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|it| it.name == container)?;
    let state = status.state.as_ref()?;
    (state.running.is_some() || state.terminated.is_some()).then_some(status.restart_count)
}
