//! Tells the author of an object that cannot be decoded.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;
use scanmill_runtime::cache::{Cache, Metadata, Wire};
use scanmill_runtime::events::{EventType, Events};

pub(super) fn report_unreadable<K, V, W>(cache: &Cache<V, W>, events: &Events)
where
    K: Resource<DynamicType = ()>,
    V: PartialEq + Send + Sync + 'static,
    W: Wire,
{
    let events = events.clone();
    cache.subscribe(move |change| {
        if let Some(Err(unreadable)) = &change.new {
            let regarding = reference::<K>(&unreadable.metadata);
            events.publish(regarding, EventType::Warning, "Unreadable", &unreadable.reason);
        }
    });
}

pub fn reference<K: Resource<DynamicType = ()>>(metadata: &Metadata) -> ObjectReference {
    ObjectReference {
        api_version: Some(K::api_version(&()).into()),
        kind: Some(K::kind(&()).into()),
        namespace: Some(metadata.namespace.clone()).filter(|namespace| !namespace.is_empty()),
        name: Some(metadata.name.clone()),
        uid: Some(metadata.uid.clone()),
        ..Default::default()
    }
}
