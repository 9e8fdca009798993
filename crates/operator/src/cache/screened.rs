//! Counts what a spec holds before decoding it. A few bytes of JSON can decode to kilobytes.

use std::borrow::Cow;

use kube::Resource;
use kube::api::ObjectMeta;
use scanmill_api::limits;
use scanmill_runtime::cache::decode;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An object whose spec is within the limits. Any other is cached as unreadable, with the cause.
#[derive(Clone, Debug)]
pub struct Screened<K>(pub K);

/// An object's JSON, and that of its spec.
pub(super) fn split<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(&'de str, &'de str), D::Error> {
    #[derive(Deserialize)]
    struct Parts<'a> {
        #[serde(borrow)]
        spec: Option<&'a RawValue>,
    }
    let json = <&RawValue>::deserialize(deserializer)?.get();
    let parts: Parts = decode(json).map_err(D::Error::custom)?;
    Ok((json, parts.spec.map_or("{}", RawValue::get)))
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for Screened<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (json, spec) = split(deserializer)?;
        limits::check(spec).and_then(|()| decode(json)).map(Self).map_err(D::Error::custom)
    }
}

/// The same for a spec alone.
#[derive(Clone, Debug)]
pub struct ScreenedSpec<Spec>(pub Spec);

impl<'de, Spec: DeserializeOwned> Deserialize<'de> for ScreenedSpec<Spec> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spec = <&RawValue>::deserialize(deserializer)?.get();
        limits::check(spec).and_then(|()| decode(spec)).map(Self).map_err(D::Error::custom)
    }
}

/// Makes a wrapper a Kubernetes resource of the kind that it wraps.
macro_rules! resource_of {
    ($kind:ty, $field:tt) => {
        type DynamicType = ();
        type Scope = <$kind as Resource>::Scope;

        fn kind((): &()) -> Cow<'_, str> {
            <$kind>::kind(&())
        }

        fn group((): &()) -> Cow<'_, str> {
            <$kind>::group(&())
        }

        fn version((): &()) -> Cow<'_, str> {
            <$kind>::version(&())
        }

        fn plural((): &()) -> Cow<'_, str> {
            <$kind>::plural(&())
        }

        fn meta(&self) -> &ObjectMeta {
            self.$field.meta()
        }

        fn meta_mut(&mut self) -> &mut ObjectMeta {
            self.$field.meta_mut()
        }
    };
}
pub(super) use resource_of;

impl<K: Resource<DynamicType = ()>> Resource for Screened<K> {
    resource_of!(K, 0);
}
