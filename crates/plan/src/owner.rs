//! Which object controls which.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, api::ObjectMeta};
use scanmill_api::Scan;

/// The owner references of an object that goes when `owner` goes.
pub fn controlled_by(owner: &impl Resource<DynamicType = ()>) -> Option<Vec<OwnerReference>> {
    Some(vec![OwnerReference { block_owner_deletion: Some(true), ..owner.controller_owner_ref(&())? }])
}

/// Judges by UID, so that an owner made again under one name takes nothing of the old one's.
pub fn owns(owner: &ObjectMeta, object: &ObjectMeta) -> bool {
    object.owner_references.iter().flatten().any(|reference| Some(&reference.uid) == owner.uid.as_ref())
}

/// The UID of the Scan that started this one.
pub fn parent_scan(scan: &Scan) -> Option<&str> {
    scan.owner("Scan").map(|owner| owner.uid.as_str())
}
