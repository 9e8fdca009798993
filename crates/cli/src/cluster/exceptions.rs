//! The exceptions that hold for some findings in a cluster.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use kube::Api;
use kube::api::ListParams;
use scanmill_api::Resource;
use scanmill_plan::exception::{Exception, Terms};

use super::{Cluster, Witness, list, unless_unknown};
use crate::terminal::say;

const QUESTIONS_AT_ONCE: usize = 8;

#[derive(Clone, Default)]
pub struct KnownExceptions {
    /// Lapsed ones too.
    pub all: Vec<Arc<Exception>>,
    /// Why there may be more. Their findings then count as open.
    pub warning: Option<String>,
}

impl KnownExceptions {
    pub fn or_warn(self) -> Vec<Arc<Exception>> {
        self.warning.inspect(|warning| say(format_args!("warning: {warning}")));
        self.all
    }
}

impl Cluster {
    /// Those of the witnesses' namespaces, with the cluster's. Those that the user may not list come from the
    /// operator.
    pub async fn exceptions(&self, witnesses: &[Witness<'_>]) -> KnownExceptions {
        let witnesses: BTreeMap<_, _> = witnesses.iter().map(|it| (it.namespace(), *it)).collect();
        let api = match witnesses.first_key_value() {
            None => return KnownExceptions::default(),
            Some((only, _)) if witnesses.len() == 1 => Api::namespaced(self.client.clone(), only),
            Some(_) => self.everywhere(),
        };
        let (local, shared) = tokio::join!(
            list(api, ListParams::default(), |_| true),
            list(self.everywhere(), ListParams::default(), |_| true)
        );
        let (local, shared) = (unless_unknown(local), unless_unknown(shared));
        // Any one witness brings the cluster's.
        let (asked, refusal) = match (&local, &shared) {
            (Err(error), _) => (witnesses.len(), format!("{error:#}")),
            (_, Err(error)) => (1, format!("{error:#}")),
            _ => (0, String::new()),
        };
        let local = local.into_iter().flatten().map(|it| Resource::FindingException(Box::new(it)));
        let shared = shared.into_iter().flatten().map(|it| Resource::ClusterFindingException(Box::new(it)));
        let mut all: Vec<_> = local.chain(shared).filter_map(|it| Terms::of(&it)).collect();
        let questions: Vec<_> =
            witnesses.into_values().take(asked).map(|it| self.exceptions_from_operator(it)).collect();
        let told = stream::iter(questions).buffered(QUESTIONS_AT_ONCE).try_concat().await;
        let unknown = |error| format!("some exceptions may not be applied: {refusal}; {error:#}");
        let warning = told.map(|told| all.extend(told)).err().map(unknown);
        let mut seen = HashSet::new();
        all.retain(|terms| seen.insert((terms.namespace.clone(), terms.name.clone())));
        // The status of one that does not compile says why.
        let compiled = all.into_iter().filter_map(|terms| Exception::compile(terms).ok().map(Arc::new));
        KnownExceptions { all: compiled.collect(), warning }
    }

    async fn exceptions_from_operator(&self, witness: Witness<'_>) -> Result<Vec<Terms>> {
        let answer = self.ask_operator(&scanmill_transfer::Client::new(), witness, "exceptions", "").await;
        let answer = answer
            .and_then(|json| json.context("it has no --renewal-url"))
            .context("the operator cannot be asked")?;
        Ok(serde_json::from_str(&answer)?)
    }
}
