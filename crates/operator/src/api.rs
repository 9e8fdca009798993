//! The few kinds of API write that the reconcilers make, each safe to repeat.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::api::{DeleteParams, PostParams, Request};
use kube::{Api, Client, Resource};
pub use scanmill_plan::patch::merge_patch;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::error::Result;

/// How the API server answered a create.
pub enum Created {
    /// Made now, or by an earlier try.
    Exists,
    /// Not allowed, which may change: a quota, a policy, a right.
    Forbidden(String),
    Invalid(String),
}

/// Creates an object whose name derives from its owner, so that "already exists" is success.
pub async fn create<K>(client: &Client, object: &K) -> Result<Created>
where
    K: Resource<DynamicType = ()> + Serialize,
{
    let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError)?;
    let request = Request::new(K::url_path(&(), object.meta().namespace.as_deref()));
    let request = request.create(&PostParams::default(), body).map_err(kube::Error::BuildRequest)?;
    match client.request::<IgnoredAny>(request).await {
        Ok(_) => Ok(Created::Exists),
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(Created::Exists),
        Err(kube::Error::Api(status)) if status.code == 403 => {
            Ok(Created::Forbidden(quotable(&status.message)))
        }
        Err(kube::Error::Api(status)) if matches!(status.code, 400 | 413 | 422) => {
            Ok(Created::Invalid(quotable(&status.message)))
        }
        Err(error) => Err(error.into()),
    }
}

/// A refusal may quote the object, and so a signed URL. Its query is what grants access.
fn quotable(message: &str) -> String {
    fn unsigned(word: &str) -> &str {
        let query = word.find("://").and_then(|url| Some(url + word[url..].find('?')?));
        &word[..query.unwrap_or(word.len())]
    }
    message.split(' ').map(unsigned).collect::<Vec<_>>().join(" ")
}

/// Deletes an object and what it owns. One that is already gone is no error.
pub async fn delete<K>(client: &Client, namespace: &str, name: &str, params: &DeleteParams) -> Result
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + DeserializeOwned + Debug,
{
    unless_gone(Api::<K>::namespaced(client.clone(), namespace).delete(name, params).await).map(drop)
}

/// `None` for an object that does not exist.
pub fn unless_gone<T>(result: kube::Result<T>) -> Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        result => Ok(Some(result?)),
    }
}

pub fn is_conflict(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 409)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_that_quotes_a_signed_url_loses_the_signature() {
        let message = r#"args[1]: Invalid value: "https://store/f?signature=abc": why? because"#;
        assert_eq!(quotable(message), r#"args[1]: Invalid value: "https://store/f why? because"#);
        assert_eq!(quotable(r#"["what?","https://store/f?signature=abc"]"#), r#"["what?","https://store/f"#);
    }
}
