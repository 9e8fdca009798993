//! Notes who wrote a discovery policy or an exception. A policy has its author's rights, so that note is signed,
//! and a policy that cannot run is refused.

use scanmill_api::{DiscoveryPolicySpec, labels};
use scanmill_plan::discovery::{Author, Subject, check_policy, needs_new_author};
use scanmill_rules::fault::FieldFault;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Reviewer;
use super::verdict::{Refusal, Request, Verdict};

/// The CEL condition for the updates that it must see.
pub fn updates() -> String {
    let stamp = format!("metadata.?annotations[?'{}'].orValue('')", labels::AUTHOR);
    format!(
        "object.?spec.orValue(null) != oldObject.?spec.orValue(null) || object.{stamp} != oldObject.{stamp}"
    )
}

pub async fn stamp_policy(reviewer: &Reviewer, request: &Request) -> Verdict {
    let stamp = match standing_note(request) {
        Some(note) => note,
        None => sign(reviewer, request).await?.into(),
    };
    Ok(noting(request, stamp))
}

pub fn stamp_exception(request: &Request) -> Vec<Value> {
    noting(request, standing_note(request).unwrap_or_else(|| json!(request.about.user_info.username)))
}

/// The old object's note, if the write leaves its author as they were.
fn standing_note(request: &Request) -> Option<Value> {
    let old = request.old_object.as_ref().filter(|old| !needs_new_author(&request.object, old))?;
    Some(old["metadata"]["annotations"][labels::AUTHOR].clone())
}

fn noting(request: &Request, note: Value) -> Vec<Value> {
    let mut annotations = request.object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.insert(labels::AUTHOR.into(), note);
    annotations.retain(|_, value| !value.is_null());
    vec![json!({"op": "add", "path": "/metadata/annotations", "value": Value::Object(annotations)})]
}

async fn sign(reviewer: &Reviewer, request: &Request) -> Result<String, Refusal> {
    let refuse = |field, cause: String| Refusal::Faults(vec![FieldFault::new(field, cause)]);
    let namespace = request.about.namespace.as_deref().unwrap_or_default();
    let name = request.object["metadata"]["name"].as_str().filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| refuse("metadata.name", "a policy cannot have a generated name".into()))?;
    let spec = DiscoveryPolicySpec::deserialize(&request.object["spec"]);
    let spec = spec.map_err(|error| refuse("spec", error.to_string()))?;
    let faults = tokio::task::block_in_place(|| check_policy(namespace, name, &spec));
    if !faults.is_empty() {
        return Err(Refusal::Faults(faults));
    }
    let operation = if request.old_object.is_some() { "UPDATE" } else { "CREATE" };
    let author = Author { operation: Some(operation.into()), user: request.about.user_info.clone() };
    let stamp = reviewer.authors.stamp(author, Subject { namespace, name, spec: &spec }).await;
    stamp.map_err(|error| Refusal::Undecided(format!("it has no key to sign the author with: {error}")))
}
