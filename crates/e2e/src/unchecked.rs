//! Stores objects that the CRDs' rules refuse, as an older release would have.
//!
//! On the shared control plane each CRD also serves [`UNCHECKED_VERSION`].

use anyhow::Result;
use scanmill_testkit::nuisance::{UNCHECKED_VERSION, unchecked, unchecked_version};
use serde_json::{Value, json};

use crate::Tenant;

/// The CRDs with that version added, as one manifest.
pub(crate) fn crds() -> String {
    let mut crds = scanmill_api::crd::all();
    let upstream = crds.iter_mut().filter(|crd| crd["spec"]["group"] != "scanmill.dev");
    for versions in upstream.filter_map(|crd| crd["spec"]["versions"].as_array_mut()) {
        versions.push(unchecked_version());
    }
    json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string()
}

impl Tenant {
    /// [`Self::apply`] of secureCodeBox's kinds, past the rules. Only on the shared control plane.
    pub async fn store_unchecked(&self, documents: &[&str]) -> Result<String> {
        let text = documents.join("\n---\n");
        self.apply(&[&text.replace("securecodebox.io/v1", &format!("securecodebox.io/{UNCHECKED_VERSION}"))])
            .await
    }

    /// [`Self::put`], likewise.
    pub async fn put_unchecked(&self, objects: impl IntoIterator<Item = Value>) -> Result<()> {
        self.put(objects.into_iter().map(unchecked)).await
    }
}
