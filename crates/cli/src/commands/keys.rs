//! `scanmill keys`, the chart's init container. A key that is made in the cluster is in no manifest, so rendering
//! the chart again can neither reveal nor change it.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use kube::{Api, Config};
use scanmill_tls::{Authority, Identity};
use serde_json::{Value, json};

#[derive(Debug, clap::Args)]
pub struct Keys {
    /// A Secret in the current namespace, for the authority behind TLS
    #[arg(long, value_name = "SECRET")]
    authority: String,
    /// Another, for the key that signs the store's URLs
    #[arg(long, value_name = "SECRET")]
    store: Option<String>,
}

impl Keys {
    pub async fn run(self) -> Result<()> {
        let secrets = Api::default_namespaced(scanmill_runtime::client::direct(&Config::infer().await?)?);
        let Identity { certificate, key } = Authority::generate()?;
        let store = self.store.zip(Some(json!({"key": scanmill_operator::new_token()?})));
        for (name, fields) in
            store.into_iter().chain([(self.authority, json!({"key": key, "ca.crt": certificate}))])
        {
            fill(&secrets, &name, &fields)
                .await
                .with_context(|| format!("cannot put a key into Secret {name}"))?;
        }
        Ok(())
    }
}

async fn fill(secrets: &Api<Secret>, name: &str, fields: &Value) -> Result<()> {
    loop {
        let secret = secrets.get(name).await?;
        if secret.data.is_some_and(|data| data.contains_key("key")) {
            return Ok(());
        }
        // Pods start together. The version lets only one of them write, and the others then find its key.
        let patch =
            json!({"metadata": {"resourceVersion": secret.metadata.resource_version}, "stringData": fields});
        match secrets.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            written => return Ok(written.map(drop)?),
        }
    }
}
