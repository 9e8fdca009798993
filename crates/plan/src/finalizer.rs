//! The finalizer that keeps a Scan or a ScanSeries until its files are deleted.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use scanmill_api::labels;

fn is_ours(finalizer: &str) -> bool {
    finalizer == labels::FINALIZER || finalizer == labels::OLD_FINALIZER
}

pub(crate) fn has_finalizer(metadata: &ObjectMeta) -> bool {
    metadata.finalizers.iter().flatten().any(|finalizer| is_ours(finalizer))
}

/// The finalizers that remain when ours is removed, or `None` if the object does not carry ours.
pub fn other_finalizers(metadata: &ObjectMeta) -> Option<Vec<String>> {
    let others = metadata.finalizers.iter().flatten().filter(|finalizer| !is_ours(finalizer));
    has_finalizer(metadata).then(|| others.cloned().collect())
}
