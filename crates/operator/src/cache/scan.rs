//! Scans as they are cached: whole if they are small, and otherwise without the bulk of their spec.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Container, Volume};
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use scanmill_api::{ResourceMode, Scan, ScanSpec, ScanStatus, limits};
use scanmill_plan::home::lost_owner;
use scanmill_plan::lifecycle::Excess;
use scanmill_runtime::cache::{Cache, decode};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::projection::without_bookkeeping;
use super::screened::{resource_of, split};

/// The largest spec that is cached, in bytes of memory. A usual one takes a tenth.
const MAX_CACHED_BYTES: u64 = 64 << 10;
/// What the fields and small objects of a spec take in memory, for each byte of their JSON, at most.
const BYTES_PER_BYTE: usize = 8;
/// That of any object's name.
const MAX_NAME_BYTES: usize = 253;

pub type ScanCache = Cache<CachedScan, WireScan>;

/// How much of a Scan's spec is at hand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// A reconcile must fetch it, and then takes about this much memory for each copy.
    Abridged {
        bytes: u64,
    },
    /// It is never decoded.
    Excessive(Box<Excess>),
}

/// A Scan as the API server sends it. With `WHOLE`, a spec within the limits is kept at any size.
#[derive(Clone, Debug)]
pub struct WireScan<const WHOLE: bool = false> {
    pub scan: Scan,
    pub extent: Extent,
}

#[derive(Debug, PartialEq)]
pub struct CachedScan {
    pub scan: Arc<Scan>,
    pub extent: Extent,
    /// The name of the owner that it had before it was restored from a backup, until it has that owner again.
    pub lost_owner: Option<Box<str>>,
    /// Whether server-side apply manages some of its fields.
    pub is_applied: bool,
}

/// A Scan with just the fields of its spec that are read while it is not being reconciled.
#[derive(Deserialize)]
struct Abridged {
    metadata: ObjectMeta,
    spec: Gist,
    status: Option<ScanStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Gist {
    scan_type: String,
    resource_mode: ResourceMode,
    suspend: bool,
    priority: Option<i32>,
    ttl_seconds_after_finished: Option<i32>,
}

impl<'de, const WHOLE: bool> Deserialize<'de> for WireScan<WHOLE> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (json, spec) = split(deserializer)?;
        Self::decode(json, spec).map_err(D::Error::custom)
    }
}

impl<const WHOLE: bool> WireScan<WHOLE> {
    fn decode(json: &str, spec: &str) -> Result<Self, String> {
        let extent = if json.len() > limits::MAX_OBJECT_BYTES {
            Extent::Excessive(Box::new(Excess::Size))
        } else if let Err(cause) = limits::check(spec) {
            Extent::Excessive(Box::new(Excess::Spec(cause)))
        } else {
            let scan: Scan = decode(json)?;
            match weight(&scan.spec, spec) {
                bytes if bytes > MAX_CACHED_BYTES && !WHOLE => Extent::Abridged { bytes },
                _ => return Ok(Self { scan, extent: Extent::Whole }),
            }
        };
        let Abridged { metadata, spec, status } = decode(json)?;
        let Gist { mut scan_type, resource_mode, suspend, priority, ttl_seconds_after_finished } = spec;
        scan_type.truncate(scan_type.floor_char_boundary(MAX_NAME_BYTES + 1));
        let spec = ScanSpec {
            scan_type,
            resource_mode,
            suspend,
            priority,
            ttl_seconds_after_finished,
            ..Default::default()
        };
        Ok(Self { scan: Scan { metadata, spec, status }, extent })
    }
}

fn weight(spec: &ScanSpec, json: &str) -> u64 {
    let volumes = spec.volumes.as_ref().map_or(0, Vec::len) * size_of::<Volume>();
    let containers = spec.init_containers.as_ref().map_or(0, Vec::len) * size_of::<Container>();
    (json.len() * BYTES_PER_BYTE + volumes + containers) as u64
}

impl<const WHOLE: bool> Resource for WireScan<WHOLE> {
    resource_of!(Scan, scan);
}

impl From<WireScan> for CachedScan {
    fn from(WireScan { scan, extent }: WireScan) -> Self {
        let is_applied = scan.managed_fields().iter().any(|it| it.operation.as_deref() == Some("Apply"));
        let mut scan = without_bookkeeping(scan);
        scan.status = scan.status.take().map(ScanStatus::without_links);
        let lost_owner = lost_owner(&scan).map(|owner| owner.name.into());
        // Decoding leaves spare capacity in every list, and a copy has none.
        Self { scan: Arc::new(scan.clone()), extent, lost_owner, is_applied }
    }
}

impl Deref for CachedScan {
    type Target = Scan;

    fn deref(&self) -> &Scan {
        &self.scan
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read<const WHOLE: bool>(volumes: usize, parameter: usize) -> (Extent, usize, bool) {
        let spec = json!({"scanType": "nmap", "suspend": true, "parameters": ["x".repeat(parameter)],
            "volumes": vec![json!({"name": "v"}); volumes]});
        let json = json!({"metadata": {"name": "scan"}, "spec": spec}).to_string();
        let WireScan::<WHOLE> { scan, extent } = serde_json::from_str(&json).unwrap();
        (extent, scan.spec.volumes.map_or(0, |volumes| volumes.len()), scan.spec.suspend)
    }

    #[test]
    fn only_a_small_spec_is_cached_and_only_one_within_the_limits_is_ever_decoded() {
        assert!(matches!(read::<false>(3, 100), (Extent::Whole, 3, true)));
        assert!(matches!(read::<false>(200, 100), (Extent::Abridged { .. }, 0, true)));
        assert!(matches!(read::<false>(0, 100_000), (Extent::Abridged { .. }, 0, true)));
        assert!(matches!(read::<true>(200, 100), (Extent::Whole, 200, true)));
        assert!(matches!(read::<true>(40_000, 100), (Extent::Excessive(_), 0, true)));
        assert_eq!(read::<true>(0, 1 << 20).0, Extent::Excessive(Box::new(Excess::Size)));
    }
}
