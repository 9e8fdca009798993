//! The few kinds of API write that the reconcilers make, each safe to repeat.

use k8s_openapi::NamespaceResourceScope;
use kube::api::{ApiResource, DeleteParams, DynamicObject, PostParams, Request};
use kube::core::Status;
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::error::{Error, Result};

/// An empty namespace is for a cluster-scoped kind.
pub fn untyped(client: &Client, resource: &ApiResource, namespace: &str) -> Api<DynamicObject> {
    if namespace.is_empty() {
        Api::all_with(client.clone(), resource)
    } else {
        Api::namespaced_with(client.clone(), namespace, resource)
    }
}

/// Whether the API server turned the write itself down, so that asking again would get the same answer.
pub fn is_refusal(code: u16) -> bool {
    matches!(code, 400 | 403 | 422)
}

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
    create_from_json::<K>(client, object.meta().namespace.as_deref(), body).await
}

pub async fn create_from_json<K>(client: &Client, namespace: Option<&str>, body: Vec<u8>) -> Result<Created>
where
    K: Resource<DynamicType = ()>,
{
    let request = Request::new(K::url_path(&(), namespace));
    let request = request.create(&PostParams::default(), body).map_err(kube::Error::BuildRequest)?;
    match client.request::<IgnoredAny>(request).await {
        Ok(_) => Ok(Created::Exists),
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(Created::Exists),
        Err(kube::Error::Api(status)) if status.code == 403 => {
            Ok(Created::Forbidden(quotable(&status.message)))
        }
        Err(kube::Error::Api(status)) if matches!(status.code, 400 | 422) || is_too_large(&status) => {
            Ok(Created::Invalid(quotable(&status.message)))
        }
        Err(error) => Err(error.into()),
    }
}

/// A refusal may quote the object, and so a signed URL. Its query is what grants access.
pub fn quotable(message: &str) -> String {
    fn unsigned(word: &str) -> &str {
        let query = word.find("://").and_then(|url| Some(url + word[url..].find('?')?));
        &word[..query.unwrap_or(word.len())]
    }
    message.split(' ').map(unsigned).collect::<Vec<_>>().join(" ")
}

/// Deletes an object and what it owns. One that is already gone is no error.
pub async fn delete<K>(client: &Client, namespace: &str, name: &str, params: &DeleteParams) -> Result
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    unless_gone(request_deletion::<K>(client, namespace, name, params).await).map(drop)
}

/// The reply is the object if that has a finalizer. It may be of any size, so it is not decoded.
pub async fn request_deletion<K>(
    client: &Client,
    namespace: &str,
    name: &str,
    params: &DeleteParams,
) -> kube::Result<()>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    let request = Request::new(K::url_path(&(), Some(namespace))).delete(name, params);
    client.request::<IgnoredAny>(request.map_err(kube::Error::BuildRequest)?).await.map(drop)
}

/// `None` for an object that does not exist.
pub fn unless_gone<T>(result: kube::Result<T>) -> Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        result => Ok(Some(result?)),
    }
}

/// The API server has a limit of its own, and passes on etcd's and gRPC's as internal errors.
pub fn is_too_large(status: &Status) -> bool {
    let causes = ["request is too large", "message larger than max"];
    status.code == 413 || causes.iter().any(|cause| status.code == 500 && status.message.contains(cause))
}

/// A conflict, or an object that is gone, means that the cache is behind.
pub fn stale_if_changed<T>(result: kube::Result<T>) -> Result<T> {
    unless_changed(result)?.ok_or(Error::Stale)
}

/// `None` for an object that has changed or is gone.
pub fn unless_changed<T>(result: kube::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if is_conflict(&error) => Ok(None),
        result => unless_gone(result),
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
