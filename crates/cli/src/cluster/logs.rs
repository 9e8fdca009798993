//! Shows what scanners print, while they run.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use scanmill_api::Scan;
use scanmill_local::log::relay;
use scanmill_plan::job::Role;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Cluster, brief};
use crate::terminal::say;

/// Further scanners' logs are shown as these end.
const AT_ONCE: usize = 8;
const POD_POLL: Duration = Duration::from_secs(1);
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
        let (name, job, ended) = (scan.name().to_owned(), Role::Scanner.job_name(scan), token.clone());
        self.readers.spawn(async move {
            let _slot = slots.acquire().await;
            if let Err(error) = cluster.show_attempts(&name, &job, &ended).await {
                say(format_args!("{name}: warning: cannot show the scanner's log: {error:#}"));
            }
        });
        token
    }

    pub async fn finish(self) {
        timeout(LAG, self.readers.join_all()).await.ok();
    }
}

impl Cluster {
    async fn show_attempts(&self, scan: &str, job: &str, ended: &CancellationToken) -> Result<()> {
        // Admission may put other containers before the scanner in the pod, but not in the Job.
        let found = self.api::<Job>().get_opt(job).await.map_err(brief)?;
        let template = found.and_then(|job| job.spec?.template.spec);
        let Some(scanner) = template.and_then(|pod| pod.containers.into_iter().next()) else { return Ok(()) };

        let mut shown = HashSet::new();
        loop {
            let is_last_look = ended.is_cancelled();
            let mut pods =
                self.list(ListParams::default().labels(&format!("job-name={job}")), |_: &Pod| true).await?;
            pods.sort_by_key(ResourceExt::creation_timestamp);
            for pod in &pods {
                if attempt(pod, &scanner.name).is_some_and(|attempt| shown.insert((pod.uid(), attempt))) {
                    let (namespace, pod, container) = (self.namespace(), pod.name_any(), &scanner.name);
                    let path = format!(
                        "/api/v1/namespaces/{namespace}/pods/{pod}/log?container={container}&follow=true"
                    );
                    let (status, log) = self.stream(http::Request::get(&path)).await?;
                    ensure!(status.is_success(), "pods/log answered {status}");
                    relay(log, |line| say(format_args!("{scan} | {line}"))).await?;
                }
            }
            if is_last_look {
                return Ok(());
            }
            ended.run_until_cancelled(sleep(POD_POLL)).await;
        }
    }
}

/// How often the container has been restarted, once it has started at all.
fn attempt(pod: &Pod, container: &str) -> Option<i32> {
    let status = pod.status.as_ref()?.container_statuses.as_ref()?.iter().find(|it| it.name == container)?;
    let state = status.state.as_ref()?;
    (state.running.is_some() || state.terminated.is_some()).then_some(status.restart_count)
}
