//! The exception reconciler: has series counted again when an exception comes, changes or lapses, and writes
//! what each one matches into its status.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::{ApiResource, Patch, PatchParams};
use scanmill_api::{ClusterFindingException, ExceptionState, FindingException, FindingExceptionStatus};
use scanmill_plan::exception::Exceptions;
use scanmill_plan::patch::merge_patch;
use scanmill_runtime::queue::Priority;
use scanmill_runtime::workers::Next;
use serde_json::json;

use super::Shared;
use crate::api::{self, unless_gone};
use crate::cache::CachedException;
use crate::controllers::next::next_at;
use crate::error::Result;
use crate::task::Task;

/// One exception has many series counted again, and one look after them does for all.
const SETTLING: Duration = Duration::from_secs(1);

pub fn subscribe(Shared { caches, queue, .. }: &Shared) {
    let (at_once, later) = (queue.clone(), queue.clone());
    caches
        .exceptions
        .subscribe(move |namespace| at_once.add(Task::Exceptions(namespace.clone()), Priority::Start));
    caches.series.subscribe(move |change| {
        let [old, new] = [change.old_value(), change.new_value()]
            .map(|series| {
                series.filter(|it| it.spec.retired_at.is_none()).map(|it| &it.spec.counts.by_exception)
            })
            .map(|matches| matches.filter(|matches| !matches.is_empty()));
        for namespace in [change.key.namespace.clone(), Arc::default()].into_iter().filter(|_| old != new) {
            later.add_after(Task::Exceptions(namespace), Priority::Start, SETTLING);
        }
    });
}

/// An empty namespace stands for the cluster-scoped exceptions.
pub async fn reconcile(Shared { client, caches, queue, .. }: &Shared, namespace: &str) -> Result<Next> {
    let (now, mut matches, mut digests) = (Timestamp::now(), HashMap::<String, i64>::new(), HashMap::new());
    let series = if namespace.is_empty() { caches.series.list() } else { caches.series.list_in(namespace) };
    for (key, series) in series {
        let Some(series) = series.ok().filter(|series| series.spec.retired_at.is_none()) else { continue };
        for (name, count) in &series.spec.counts.by_exception {
            *matches.entry(name.clone()).or_default() += count;
        }
        let digest = |namespace: &Arc<str>| Exceptions::digest(&caches.exceptions.seen_from(namespace), now);
        if series.spec.counts.exceptions_digest
            != *digests.entry(key.namespace.clone()).or_insert_with_key(digest)
        {
            queue.add(Task::Series(key), Priority::Start);
        }
    }

    let kind = match namespace {
        "" => ApiResource::erase::<ClusterFindingException>(&()),
        _ => ApiResource::erase::<FindingException>(&()),
    };
    // Installations for a few namespaces would each write their own count.
    let is_ours = !namespace.is_empty() || caches.scope.namespaces().is_none();
    let mut next_lapse = None;
    for (key, cached) in caches.exceptions.of(namespace) {
        let Ok(cached) = cached else { continue };
        let expiry = cached.compiled.as_ref().ok().map(|it| it.expires()).filter(|expiry| now < *expiry);
        next_lapse = next_lapse.into_iter().chain(expiry).min();
        let status = status_of(&cached, &matches, now);
        if is_ours && cached.status.as_ref() != Some(&status) {
            let patch = Patch::Merge(json!({"status": merge_patch(&json!(cached.status), json!(status))}));
            let exceptions = api::untyped(client, &kind, namespace);
            unless_gone(exceptions.patch_status(&key.name, &PatchParams::default(), &patch).await)?;
        }
    }
    Ok(next_at(next_lapse, Timestamp::now()))
}

fn status_of(
    cached: &CachedException,
    matches: &HashMap<String, i64>,
    now: Timestamp,
) -> FindingExceptionStatus {
    let (state, matches) = match &cached.compiled {
        Ok(it) if now < it.expires() => (ExceptionState::Active, matches.get(&it.terms.name).copied()),
        Ok(_) => (ExceptionState::Lapsed, None),
        Err(_) => (ExceptionState::Invalid, None),
    };
    FindingExceptionStatus {
        state,
        message: cached.compiled.as_ref().err().cloned(),
        matches: matches.unwrap_or_default(),
        author: cached.compiled.as_ref().ok().and_then(|it| it.terms.author.clone()),
    }
}
