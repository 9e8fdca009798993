//! `scanmill store-key`, the chart's init container. A key that is made in the cluster is in no manifest,
//! so rendering the chart again can neither reveal nor change it.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use kube::{Api, Config};
use serde_json::json;

const FIELD: &str = "key";

#[derive(Debug, clap::Args)]
pub struct StoreKey {
    /// A Secret in the current namespace
    secret: String,
}

impl StoreKey {
    pub async fn run(self) -> Result<()> {
        let client = scanmill_runtime::client::direct(&Config::infer().await?)?;
        let filled = fill(&Api::default_namespaced(client), &self.secret).await;
        filled.with_context(|| format!("cannot put a key into Secret {}", self.secret))
    }
}

async fn fill(secrets: &Api<Secret>, name: &str) -> Result<()> {
    loop {
        let secret = secrets.get(name).await?;
        if secret.data.is_some_and(|data| data.contains_key(FIELD)) {
            return Ok(());
        }
        // Pods start together. The version lets only one of them write, and the others then find its key.
        let patch = json!({
            "metadata": {"resourceVersion": secret.metadata.resource_version},
            "stringData": {FIELD: scanmill_operator::new_token()?},
        });
        match secrets.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            written => return Ok(written.map(drop)?),
        }
    }
}
