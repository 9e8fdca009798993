//! Asks the API server what a policy's author may do.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::authorization::v1::{
    LocalSubjectAccessReview, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::api::{ApiResource, PostParams};
use kube::{Api, Client};
use parking_lot::Mutex;
use scanmill_plan::discovery::Author;
use serde_json::json;
use tokio::time::Instant;

use crate::error::Result;

/// How long an answer is reused, and so how long a revoked right lasts.
pub const MEMORY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Rights(Mutex<HashMap<String, (bool, Instant)>>);

impl Rights {
    /// Why the author may not do this, or `None` if they may. An empty namespace asks for all of them.
    pub async fn refusal(
        &self,
        client: &Client,
        author: &Author,
        verb: &str,
        resource: &ApiResource,
        namespace: &str,
    ) -> Result<Option<String>> {
        let user = author.user.clone();
        let spec = SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            resource_attributes: Some(ResourceAttributes {
                verb: Some(verb.into()),
                group: Some(resource.group.clone()),
                resource: Some(resource.plural.clone()),
                namespace: Some(namespace.into()),
                ..ResourceAttributes::default()
            }),
            non_resource_attributes: None,
        };
        let question = json!(spec).to_string();
        let remembered = self.0.lock().get(&question).copied().filter(|(_, at)| at.elapsed() < MEMORY);
        let is_allowed = if let Some((is_allowed, _)) = remembered {
            is_allowed
        } else {
            let is_allowed = ask(client.clone(), spec, namespace).await?;
            let mut answers = self.0.lock();
            answers.retain(|_, (_, at)| at.elapsed() < MEMORY);
            answers.insert(question, (is_allowed, Instant::now()));
            is_allowed
        };
        let place =
            if namespace.is_empty() { "the cluster".into() } else { format!("namespace {namespace}") };
        Ok((!is_allowed).then(|| format!("{} may not {verb} {} in {place}", author.name(), resource.plural)))
    }
}

/// The local kind needs only a Role.
async fn ask(client: Client, spec: SubjectAccessReviewSpec, namespace: &str) -> kube::Result<bool> {
    let params = PostParams::default();
    let status = if namespace.is_empty() {
        Api::all(client).create(&params, &SubjectAccessReview { spec, ..Default::default() }).await?.status
    } else {
        let review = LocalSubjectAccessReview { spec, ..Default::default() };
        Api::namespaced(client, namespace).create(&params, &review).await?.status
    };
    Ok(status.is_some_and(|status| status.allowed))
}
