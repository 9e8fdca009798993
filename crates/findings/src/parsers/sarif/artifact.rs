//! How a run names a file or a folder: by a URI, which may be relative to a base, or by an index.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ArtifactLocation {
    pub uri: Option<String>,
    pub uri_base_id: Option<String>,
    pub index: Option<i64>,
}

impl ArtifactLocation {
    pub fn bytes(&self) -> usize {
        [&self.uri, &self.uri_base_id].into_iter().flatten().map(String::len).sum()
    }
}
