//! The exceptions that hold for some findings in a cluster.

use std::sync::Arc;

use anyhow::{Context, Result};
use kube::Api;
use kube::api::ListParams;
use scanmill_api::Resource;
use scanmill_plan::exception::{Exception, Terms};
use tempfile::NamedTempFile;

use super::{Cluster, Witness, list, unless_unknown};
use crate::terminal::say;

impl Cluster {
    /// Those of one namespace, or of all, with the cluster's. Those that the user may not list come from the
    /// operator. Failing that, the user is warned, and their findings count as open.
    pub async fn exceptions(&self, namespace: Option<&str>, witness: Witness<'_>) -> Vec<Arc<Exception>> {
        let api = namespace.map_or_else(|| self.everywhere(), |it| Api::namespaced(self.client.clone(), it));
        let (local, shared) = tokio::join!(
            list(api, ListParams::default(), |_| true),
            list(self.everywhere(), ListParams::default(), |_| true)
        );
        let (local, shared) = (unless_unknown(local), unless_unknown(shared));
        let refusal = [local.as_ref().err(), shared.as_ref().err()]
            .into_iter()
            .flatten()
            .next()
            .map(|it| format!("{it:#}"));
        let has_local = local.is_ok();
        let local = local.into_iter().flatten().map(|it| Resource::FindingException(Box::new(it)));
        let shared = shared.into_iter().flatten().map(|it| Resource::ClusterFindingException(Box::new(it)));
        let mut all: Vec<_> = local.chain(shared).filter_map(|it| Terms::of(&it)).collect();
        if let Some(refusal) = refusal {
            match self.exceptions_from_operator(witness).await {
                Ok(told) => all.extend(told.into_iter().filter(|it| it.namespace.is_none() || !has_local)),
                Err(error) => {
                    say(format_args!("warning: some exceptions may not be applied: {refusal}; {error:#}"));
                }
            }
        }
        // The status of one that does not compile says why.
        all.into_iter().filter_map(|terms| Exception::compile(terms).ok().map(Arc::new)).collect()
    }

    async fn exceptions_from_operator(&self, witness: Witness<'_>) -> Result<Vec<Terms>> {
        let (storage, file) = (scanmill_transfer::Client::new(), NamedTempFile::new()?);
        let answer = self.ask_operator(&storage, witness, "exceptions", "", file.path()).await;
        let answer = answer
            .and_then(|json| json.context("it has no --renewal-url"))
            .context("the operator cannot be asked")?;
        Ok(serde_json::from_str(&answer)?)
    }
}
