//! An object of any kind that users apply.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{
    CascadingRule, ClusterDiscoveryPolicy, ClusterFindingException, ClusterParseDefinition,
    ClusterScanCompletionHook, ClusterScanType, DiscoveryPolicy, FindingException, ParseDefinition, Scan,
    ScanCompletionHook, ScanPool, ScanType, ScheduledScan, TolerationPolicy,
};

/// Reads one object as whichever type it is asked for.
pub trait Decoder {
    type Error;

    fn decode<K>(&self) -> Result<Box<K>, Self::Error>
    where
        K: kube::Resource<DynamicType = ()> + Serialize + DeserializeOwned;
}

macro_rules! resources {
    ($($kind:ident),*) => {
        #[derive(Clone, Debug)]
        pub enum Resource {
            $($kind(Box<$kind>)),*
        }

        impl Resource {
            pub const KINDS: &[&str] = &[$(stringify!($kind)),*];

            /// `None` if `kind` is not among [`Self::KINDS`].
            pub fn decode<D: Decoder>(kind: &str, decoder: &D) -> Result<Option<Self>, D::Error> {
                Ok(match kind {
                    $(stringify!($kind) => Some(Self::$kind(decoder.decode()?)),)*
                    _ => None,
                })
            }
        }
    };
}

resources!(
    Scan,
    ScheduledScan,
    ScanType,
    ClusterScanType,
    ParseDefinition,
    ClusterParseDefinition,
    ScanCompletionHook,
    ClusterScanCompletionHook,
    CascadingRule,
    ScanPool,
    TolerationPolicy,
    DiscoveryPolicy,
    ClusterDiscoveryPolicy,
    FindingException,
    ClusterFindingException
);
