//! The harness's requests to the API server. It decodes no reply that it does not need.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::AsyncBufReadExt;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use scanmill_plan::job::AUDIENCE;
use scanmill_testkit::Cluster;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::requests::Requests;

pub const SCANS: &str = "/apis/execution.securecodebox.io/v1";
pub const JOBS: &str = "/apis/batch/v1";
pub const CORE: &str = "/api/v1";

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    /// The harness's lists and ended watches, which the API server counts with everyone else's.
    own_reads: Arc<Mutex<Requests>>,
}

/// All objects of one resource that match a query.
#[derive(Clone, Copy)]
pub struct Collection {
    pub group: &'static str,
    pub resource: &'static str,
    pub query: &'static str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Api {
    pub async fn new(cluster: &Cluster) -> Result<Self> {
        let mut config = cluster.config().await?;
        config.disable_compression = true;
        Ok(Self { client: config.try_into()?, own_reads: Arc::default() })
    }

    /// It is no error if the object exists.
    pub async fn create(&self, collection: &str, object: &Value) -> Result<()> {
        self.write(Method::POST, collection, "application/json", object, StatusCode::CONFLICT).await
    }

    /// Lists in `patch` are merged by key, except in a custom resource. It is no error if the object is gone.
    pub async fn patch_status(&self, object: &str, status: Value) -> Result<()> {
        let kind = if object.starts_with(SCANS) { "merge" } else { "strategic-merge" };
        let (path, format) = (format!("{object}/status"), format!("application/{kind}-patch+json"));
        let body = Value::from_iter([("status", status)]);
        self.write(Method::PATCH, &path, &format, &body, StatusCode::NOT_FOUND).await
    }

    pub async fn delete_now(&self, object: &str) -> Result<()> {
        let options = Value::from_iter([("gracePeriodSeconds", 0)]);
        self.write(Method::DELETE, object, "application/json", &options, StatusCode::NOT_FOUND).await
    }

    async fn write(
        &self,
        verb: Method,
        path: &str,
        format: &str,
        body: &Value,
        harmless: StatusCode,
    ) -> Result<()> {
        let request = Request::builder().method(&verb).uri(path).header(CONTENT_TYPE, format);
        // As a kubelet would, ask for the reply that is the cheapest to make.
        let request = request.header(ACCEPT, "application/vnd.kubernetes.protobuf, application/json");
        let reply = self.client.send(request.body(serde_json::to_vec(body)?.into())?).await?;
        let (status, said) = (reply.status(), reply.into_body().collect().await?.to_bytes());
        ensure!(
            status.is_success() || status == harmless,
            "{verb} {path}: {status}: {}",
            said.escape_ascii()
        );
        Ok(())
    }

    /// The token that a kubelet would give this pod to show the operator.
    pub async fn pod_token(&self, namespace: &str, pod: &str) -> Result<String> {
        let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": pod});
        let body = json!({"spec": {"audiences": [AUDIENCE], "boundObjectRef": bound}}).to_string();
        let request = Request::post(format!("{CORE}/namespaces/{namespace}/serviceaccounts/lurker/token"));
        let reply: Value =
            self.client.request(request.header(CONTENT_TYPE, "application/json").body(body.into())?).await?;
        reply["status"]["token"].as_str().map(Into::into).context("there is no token")
    }

    pub async fn get(&self, path: &str) -> Result<String> {
        let reply = self.client.request_text(Request::get(path).body(Vec::new())?).await;
        reply.with_context(|| format!("GET {path}"))
    }

    /// What the API server has answered since it started, without the harness's reads.
    pub async fn requests(&self) -> Result<Requests> {
        Ok(Requests::parse(&self.get("/metrics").await?).since(&self.own_reads.lock()))
    }

    /// Shows every object to `observe`, and returns the version from which to watch.
    pub async fn list<T: DeserializeOwned>(
        &self,
        of: Collection,
        observe: &impl Fn(T, bool),
    ) -> Result<String> {
        #[derive(Deserialize)]
        struct List<T> {
            metadata: Version,
            items: Vec<T>,
        }
        let text = self.get(&format!("{}/{}?{}", of.group, of.resource, of.query)).await?;
        self.own_reads.lock().add("LIST", of.resource, 1.0);
        let list: List<T> = serde_json::from_str(&text)?;
        for object in list.items {
            observe(object, false);
        }
        Ok(list.metadata.resource_version)
    }

    /// Shows every change to `observe`, with whether the object has left the collection. It never returns.
    pub async fn watch<T: DeserializeOwned>(&self, of: Collection, from: String, observe: impl Fn(T, bool)) {
        let mut version = from;
        loop {
            let Err(error) = self.follow(of, &mut version, &observe).await else { continue };
            eprintln!("Listing {} again: {error:#}", of.resource);
            tokio::time::sleep(Duration::from_millis(200)).await;
            if let Ok(latest) = self.list(of, &observe).await {
                version = latest;
            }
        }
    }

    async fn follow<T: DeserializeOwned>(
        &self,
        of: Collection,
        version: &mut String,
        observe: &impl Fn(T, bool),
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Event<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        #[derive(Deserialize)]
        struct Versioned {
            metadata: Version,
        }
        let Collection { group, resource, query } = of;
        let path = format!("{group}/{resource}?{query}&watch=true&resourceVersion={version}");
        let mut lines = pin!(self.client.request_stream(Request::get(path).body(Vec::new())?).await?);
        let (mut line, mut last) = (String::new(), String::new());
        while lines.read_line(&mut line).await? > 0 {
            let event: Event = serde_json::from_str(&line)?;
            ensure!(event.r#type != "ERROR", "{}", event.object);
            observe(serde_json::from_str(event.object.get())?, event.r#type == "DELETED");
            std::mem::swap(&mut line, &mut last);
            line.clear();
        }
        self.own_reads.lock().add("WATCH", resource, 1.0);
        if !last.is_empty() {
            let event: Event = serde_json::from_str(&last)?;
            *version = serde_json::from_str::<Versioned>(event.object.get())?.metadata.resource_version;
        }
        Ok(())
    }
}
