//! Stores objects that the CRDs' rules refuse, as an older release would have.
//!
//! On the shared control plane each CRD has a second version that has no schema. What is written through it
//! is stored as `v1`, and every later write is judged by `v1`'s rules.

use anyhow::Result;
use serde_json::{Value, json};

use crate::Tenant;

const VERSION: &str = "v1alpha1";

/// The CRDs with that version added, as one manifest.
pub(crate) fn crds() -> String {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let mut crds = scanmill_api::crd::all();
    let upstream = crds.iter_mut().filter(|crd| crd["spec"]["group"] != "scanmill.dev");
    for versions in upstream.filter_map(|crd| crd["spec"]["versions"].as_array_mut()) {
        versions.push(json!({"name": VERSION, "served": true, "storage": false, "schema": schema}));
    }
    json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string()
}

impl Tenant {
    /// [`Self::apply`] of secureCodeBox's kinds, past the rules. Only on the shared control plane.
    pub async fn store_unchecked(&self, documents: &[&str]) -> Result<String> {
        let text = documents.join("\n---\n");
        self.apply(&[&text.replace("securecodebox.io/v1", &format!("securecodebox.io/{VERSION}"))]).await
    }

    /// [`Self::put`], likewise.
    pub async fn put_unchecked(&self, objects: impl IntoIterator<Item = Value>) -> Result<()> {
        let rewrite = |mut object: Value| {
            let group = object["apiVersion"].as_str().unwrap_or_default().trim_end_matches("/v1");
            object["apiVersion"] = format!("{group}/{VERSION}").into();
            object
        };
        self.put(objects.into_iter().map(rewrite)).await
    }
}
