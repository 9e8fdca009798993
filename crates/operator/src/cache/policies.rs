//! The TolerationPolicies in force in one namespace, for the webhook and for the making of a Job.

use std::sync::Arc;

use scanmill_api::{StringMap, TolerationPolicySpec};
use scanmill_plan::admission::{Policies, UNREADABLE};
use scanmill_runtime::ObjectKey;
use scanmill_runtime::cache::Entry;

#[derive(Default)]
pub struct InForce {
    /// The namespace's.
    pub labels: Arc<StringMap>,
    pub all: Vec<(ObjectKey, Entry<TolerationPolicySpec>)>,
}

impl InForce {
    pub fn policies(&self) -> Policies<'_> {
        let all = self.all.iter().map(|(key, entry)| (&*key.name, entry.as_deref().unwrap_or(UNREADABLE)));
        Policies::selecting(&self.labels, all)
    }
}
