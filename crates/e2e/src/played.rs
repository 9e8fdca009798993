//! Plays a Job's pod, the kubelet and the Job controller, on a cluster that has none of them.

use std::process::Output;

use anyhow::{Context, Result};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec, ServiceAccount};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use scanmill_api::{StringMap, labels};
use scanmill_testkit::{binary, eventually, get, http_client};
use serde_json::{Value, json};

use crate::Tenant;

pub struct PlayedJob {
    pub job: Job,
    client: kube::Client,
}

impl Tenant {
    /// Waits for one of a Scan's Jobs: `scanner`, `parser` or the name of a hook.
    pub async fn job(&self, scan: &str, role: &str) -> Result<PlayedJob> {
        let has_role = |job: &Job| {
            [labels::JOB_TYPE, labels::HOOK_NAME]
                .iter()
                .any(|key| job.labels().get(*key).is_some_and(|it| it == role))
        };
        let what = format!("Scan {scan} has its {role} Job");
        let job = eventually(&what, async || {
            self.jobs_of(scan).await?.into_iter().find(has_role).context("it has none")
        });
        Ok(PlayedJob::new(job.await?, self.client.clone()))
    }

    /// Plays a scanner that succeeds with this report.
    pub async fn deliver(&self, scan: &str, report: impl Into<reqwest::Body>) -> Result<()> {
        let scanner = self.job(scan, "scanner").await?;
        if scanner.urls().is_empty() {
            let token = self.pod_token(&scanner, crate::AUDIENCE).await?;
            let urls = eventually("the pod has its URL", async || scanner.ask_for_urls(&token).await).await?;
            http_client()?.put(urls.concat()).body(report).send().await?.error_for_status()?;
        } else {
            scanner.upload(report).await?;
        }
        scanner.succeed().await
    }

    /// Makes the Job's pod, and gives the token that the kubelet would project into it for `audience`.
    pub async fn pod_token(&self, job: &PlayedJob, audience: &str) -> Result<String> {
        let pod = job.pod(json!({})).await?;
        let account = job.pod_spec().service_account_name.context("the pod has no account")?;
        let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name_any()});
        let request =
            serde_json::from_value(json!({"spec": {"audiences": [audience], "boundObjectRef": bound}}))?;
        let granted = self
            .api::<ServiceAccount>()
            .create_token_request(&account, &PostParams::default(), &request)
            .await?;
        granted.status.and_then(|status| status.token).context("there is no token")
    }

    /// Runs the `scanmill job` of a built-in as a process, with its container's arguments, plain
    /// variables and account.
    pub async fn run(&self, job: &PlayedJob) -> Result<Output> {
        let mut pod = job.pod_spec();
        let account = pod.service_account_name.context("the pod has no account")?;
        let account = self.cluster.as_service_account(&self.namespace, &account).await?;
        let container = pod.containers.remove(0);
        let mut command = account.command(binary("scanmill")?);
        command.args(
            container.command.into_iter().flatten().skip(1).chain(container.args.into_iter().flatten()),
        );
        command.envs(container.env.into_iter().flatten().filter_map(|it| Some((it.name, it.value?))));
        // It names a volume of the pod.
        command.env_remove("TMPDIR");
        Ok(tokio::process::Command::from(command).output().await?)
    }
}

impl PlayedJob {
    pub fn new(job: Job, client: kube::Client) -> Self {
        Self { job, client }
    }

    pub fn pod_spec(&self) -> PodSpec {
        self.job.spec.clone().and_then(|spec| spec.template.spec).unwrap_or_default()
    }

    pub fn lurker(&self) -> Option<Container> {
        self.pod_spec().init_containers?.into_iter().find(|container| container.name == "lurker")
    }

    /// The sidecar's plain variables.
    pub fn sidecar_env(&self) -> StringMap {
        let env = self.lurker().and_then(|lurker| lurker.env).into_iter().flatten();
        env.filter_map(|it| Some((it.name, it.value?))).collect()
    }

    /// Asks the operator for the Job's URLs, as its sidecar does.
    pub async fn ask_for_urls(&self, token: &str) -> Result<Vec<String>> {
        let url = self.sidecar_env().remove("SCANMILL_GRANTS_URL").context("the Job holds its URLs")?;
        let answer = http_client()?.post(url).bearer_auth(token).send().await?.error_for_status()?;
        Ok(answer.text().await?.lines().map(Into::into).collect())
    }

    /// A parser's or hook's URLs, or the one that a scanner's sidecar uploads to.
    pub fn urls(&self) -> Vec<String> {
        let container = self.lurker().or_else(|| self.pod_spec().containers.into_iter().next());
        container.and_then(|it| it.args).into_iter().flatten().filter(|it| it.starts_with("http")).collect()
    }

    /// Stores what the Job is there to make: a scanner's report, or a parser's or hook's findings.
    pub async fn upload(&self, content: impl Into<reqwest::Body>) -> Result<()> {
        let url = self.urls().pop().context("the Job has no URL")?;
        http_client()?.put(url).body(content).send().await?.error_for_status()?;
        Ok(())
    }

    /// The findings as a hook reads them.
    pub async fn findings(&self) -> Result<Vec<Value>> {
        Ok(serde_json::from_str(&get(self.urls().get(1).context("the Job has no second URL")?).await?)?)
    }

    pub async fn succeed(&self) -> Result<()> {
        let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| condition(kind, "CompletionsReached"));
        self.end(json!({"succeeded": 1, "completionTime": now(), "conditions": conditions})).await
    }

    /// `reason` is the Job controller's, such as `BackoffLimitExceeded`.
    pub async fn fail(&self, reason: &str) -> Result<()> {
        let conditions = ["FailureTarget", "Failed"].map(|kind| condition(kind, reason));
        self.end(json!({"failed": 1, "conditions": conditions})).await
    }

    async fn end(&self, mut status: Value) -> Result<()> {
        status["startTime"] = json!(self.job.metadata.creation_timestamp);
        let jobs = Api::<Job>::namespaced(self.client.clone(), &self.job.namespace().unwrap_or_default());
        jobs.patch_status(
            &self.job.name_any(),
            &PatchParams::default(),
            &Patch::Merge(json!({"status": status})),
        )
        .await?;
        Ok(())
    }

    /// Makes the Job's pod, unless it exists, and merges `status` into its status.
    pub async fn pod(&self, status: Value) -> Result<Pod> {
        let name = format!("{}-0", self.job.name_any());
        let pods = Api::<Pod>::namespaced(self.client.clone(), &self.job.namespace().unwrap_or_default());
        if pods.get_opt(&name).await?.is_none() {
            let mut metadata =
                self.job.spec.clone().and_then(|spec| spec.template.metadata).unwrap_or_default();
            metadata.name = Some(name.clone());
            metadata.owner_references = self.job.controller_owner_ref(&()).map(|owner| vec![owner]);
            pods.create(&PostParams::default(), &Pod { metadata, spec: Some(self.pod_spec()), status: None })
                .await?;
        }
        Ok(pods
            .patch_status(&name, &PatchParams::default(), &Patch::Merge(json!({"status": status})))
            .await?)
    }
}

fn condition(kind: &str, reason: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": reason, "message": "played", "lastTransitionTime": now()})
}

fn now() -> String {
    jiff::Timestamp::now().strftime("%FT%TZ").to_string()
}
