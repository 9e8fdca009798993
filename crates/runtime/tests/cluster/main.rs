//! The runtime against a real kube-apiserver.

mod cache;
mod events;
mod lease;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, api::PostParams};
use scanmill_runtime::{
    client::{self, Limits},
    lease::Leadership,
};
use scanmill_testkit::{Cluster, PATIENCE};
use serde_json::json;

async fn connect(cluster: &Cluster) -> Result<Client> {
    Ok(client::fenced(&cluster.config().await?, Limits::default(), Leadership::always())?)
}

/// Creates a ConfigMap whose `text` is its name.
async fn create_note(client: &Client, namespace: &str, name: &str) -> Result<ConfigMap> {
    let note = serde_json::from_value(json!({"metadata": {"name": name}, "data": {"text": name}}))?;
    Ok(Api::namespaced(client.clone(), namespace).create(&PostParams::default(), &note).await?)
}

async fn until<T>(what: &str, happens: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(PATIENCE, happens).await.with_context(|| format!("waited in vain until {what}"))
}
