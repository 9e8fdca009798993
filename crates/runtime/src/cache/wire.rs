//! Decodes watched objects one by one, so that a bad one spoils no list.

use std::{borrow::Cow, collections::BTreeMap, fmt::Debug};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use kube::core::{ApiResource, DynamicResourceScope};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error as _, IgnoredAny},
};
use serde_json::value::RawValue;

use crate::{ObjectKey, predicate::Subject};

/// A type that watched objects are decoded to: any Kubernetes resource, or a [`Slim`].
pub trait Wire: Subject + DeserializeOwned + Clone + Debug + Send + 'static {
    fn uid(&self) -> &str;
    fn resource_version(&self) -> &str;
}

impl<K: kube::Resource + DeserializeOwned + Clone + Debug + Send + 'static> Wire for K {
    fn uid(&self) -> &str {
        self.meta().uid.as_deref().unwrap_or_default()
    }

    fn resource_version(&self) -> &str {
        self.meta().resource_version.as_deref().unwrap_or_default()
    }
}

/// `ObjectMeta` without `managedFields`, which is often half of an object.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
}

/// An object of which only the fields that `Spec` and `Status` name are decoded.
#[derive(Clone, Debug, Deserialize)]
pub struct Slim<Spec = IgnoredAny, Status = IgnoredAny> {
    pub metadata: Metadata,
    pub spec: Option<Spec>,
    pub status: Option<Status>,
}

impl Subject for Metadata {
    fn name(&self) -> &str {
        &self.name
    }

    fn namespace(&self) -> &str {
        &self.namespace
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

impl<Spec, Status> Subject for Slim<Spec, Status> {
    fn name(&self) -> &str {
        self.metadata.name()
    }

    fn namespace(&self) -> &str {
        self.metadata.namespace()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.metadata.label(key)
    }

    fn is_terminating(&self) -> bool {
        self.metadata.is_terminating()
    }
}

impl<Spec, Status> Wire for Slim<Spec, Status>
where
    Spec: DeserializeOwned + Clone + Debug + Send + 'static,
    Status: DeserializeOwned + Clone + Debug + Send + 'static,
{
    fn uid(&self) -> &str {
        &self.metadata.uid
    }

    fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

/// An object that the API server accepted and we cannot decode.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{} cannot be read: {reason}", metadata.name)]
pub struct Unreadable {
    pub metadata: Metadata,
    /// The path of the field and what is wrong with it.
    pub reason: String,
}

/// Which object, at which version.
pub(super) struct Identity {
    pub key: ObjectKey,
    pub uid: Box<str>,
    pub version: u64,
}

impl Identity {
    pub fn of(object: &Result<impl Wire, Box<Unreadable>>) -> Self {
        let (namespace, name, uid, version) = match object {
            Ok(object) => (object.namespace(), object.name(), object.uid(), object.resource_version()),
            Err(unreadable) => {
                let Metadata { namespace, name, uid, resource_version, .. } = &unreadable.metadata;
                (&**namespace, &**name, &**uid, &**resource_version)
            }
        };
        // Versions that are not numbers all compare equal, which leaves the watch in charge.
        Self { key: ObjectKey::new(namespace, name), uid: uid.into(), version: version.parse().unwrap_or(0) }
    }
}

/// What kube's watcher sees: a resource of any kind that always decodes.
#[derive(Clone, Debug)]
pub(super) struct Decoded<W> {
    pub object: Result<W, Box<Unreadable>>,
    /// Holds only the version, from which the watcher resumes.
    position: ObjectMeta,
}

impl<'de, W: Wire> Deserialize<'de> for Decoded<W> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Finding where the object ends allocates nothing. Only a bad one is decoded again.
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let object = match decode::<W>(json) {
            Ok(object) => Ok(object),
            Err(reason) => {
                let metadata = serde_json::from_str::<Slim>(json).map_err(D::Error::custom)?.metadata;
                Err(Box::new(Unreadable { metadata, reason }))
            }
        };
        let version = object.as_ref().map_or_else(|bad| &*bad.metadata.resource_version, W::resource_version);
        let position = ObjectMeta { resource_version: Some(version.to_owned()), ..ObjectMeta::default() };
        Ok(Self { object, position })
    }
}

/// The error has the path of the field, and what is wrong with it.
pub fn decode<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| {
        // The position is within JSON that no user sees, and moves with every write.
        let position = format!(" at line {} column {}", error.line(), error.column());
        let problem = error.to_string().replace(&position, "");
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json)) {
            Err(traced) if traced.path().iter().next().is_some() => format!("{}: {problem}", traced.path()),
            _ => problem,
        }
    })
}

impl<W> kube::Resource for Decoded<W> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.position
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.position
    }
}
