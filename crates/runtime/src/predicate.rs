//! Composable tests on objects, shared by watches and reconcilers.

use std::{ops::Not, sync::Arc};

use crate::scope::Scope;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// What predicates read. Every Kubernetes resource has it, and so has the metadata of one that cannot be
/// decoded.
pub trait Subject {
    fn name(&self) -> &str;
    /// Empty for a cluster-scoped object.
    fn namespace(&self) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
    fn is_terminating(&self) -> bool;
}

impl<K: kube::Resource> Subject for K {
    fn name(&self) -> &str {
        self.meta().name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.meta().labels.as_ref()?.get(key).map(String::as_str)
    }

    fn is_terminating(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }
}

/// A test on a `T`. Combine with [`and`](Self::and), [`or`](Self::or) and `!`.
pub struct Predicate<T>(Arc<dyn Fn(&T) -> bool + Send + Sync>);

impl<T: 'static> Predicate<T> {
    pub fn new(test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(test))
    }

    pub fn matches(&self, subject: &T) -> bool {
        (self.0)(subject)
    }

    pub fn and(self, other: Self) -> Self {
        Self::new(move |subject| self.matches(subject) && other.matches(subject))
    }

    pub fn or(self, other: Self) -> Self {
        Self::new(move |subject| self.matches(subject) || other.matches(subject))
    }
}

impl<T: 'static> Not for Predicate<T> {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(move |subject| !self.matches(subject))
    }
}

impl<T> Clone for Predicate<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A cluster-scoped object is in every scope.
pub fn in_scope<T: Subject + 'static>(scope: &Scope) -> Predicate<T> {
    let scope = scope.clone();
    in_namespace("").or(Predicate::new(move |subject: &T| scope.contains(subject.namespace())))
}

pub fn in_namespace<T: Subject + 'static>(namespace: &str) -> Predicate<T> {
    let namespace = namespace.to_owned();
    Predicate::new(move |subject: &T| subject.namespace() == namespace)
}

pub fn label_is<T: Subject + 'static>(key: &'static str, value: &str) -> Predicate<T> {
    let value = value.to_owned();
    Predicate::new(move |subject: &T| subject.label(key) == Some(&value))
}

pub fn managed_by<T: Subject + 'static>(manager: &str) -> Predicate<T> {
    label_is(MANAGED_BY, manager)
}

pub fn terminating<T: Subject + 'static>() -> Predicate<T> {
    Predicate::new(T::is_terminating)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde::de::DeserializeOwned;
    use serde_json::json;

    use super::*;
    use crate::cache::Slim;

    fn verdicts<T: Subject + DeserializeOwned + 'static>() -> [bool; 6] {
        let scope = Scope::all_except("kube-*").unwrap();
        let wanted =
            in_scope(&scope).and(managed_by("us").or(label_is("tier", "special"))).and(!terminating());
        [
            json!({"name": "a", "namespace": "team", "labels": {MANAGED_BY: "us"}}),
            json!({"namespace": "team", "labels": {"tier": "special"}}),
            json!({"labels": {"tier": "special"}}),
            json!({"name": "a", "namespace": "team", "labels": {MANAGED_BY: "them"}}),
            json!({"namespace": "kube-system", "labels": {MANAGED_BY: "us"}}),
            json!({"labels": {MANAGED_BY: "us"}, "deletionTimestamp": "2026-01-01T00:00:00Z"}),
        ]
        .map(|metadata| wanted.matches(&serde_json::from_value::<T>(json!({"metadata": metadata})).unwrap()))
    }

    #[test]
    fn one_predicate_judges_whole_and_slim_objects_alike() {
        assert_eq!(verdicts::<Pod>(), [true, true, true, false, false, false]);
        assert_eq!(verdicts::<Slim>(), verdicts::<Pod>());
    }
}
