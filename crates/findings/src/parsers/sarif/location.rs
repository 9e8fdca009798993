//! Where a result or a notification is.

use serde::Deserialize;
use serde_json::Value;

use super::artifact::ArtifactLocation;
use super::catalog::Catalog;

/// The kinds of logical location that are parts of a program, and so change as code moves.
const CODE_KINDS: [&str; 8] =
    ["function", "member", "module", "namespace", "parameter", "returnType", "type", "variable"];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Location {
    physical_location: Option<Physical>,
    #[serde(default)]
    logical_locations: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Physical {
    artifact_location: Option<ArtifactLocation>,
    region: Option<Region>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Region {
    pub start_line: Option<i64>,
    pub end_line: Option<i64>,
    #[serde(default)]
    snippet: Value,
}

impl Location {
    /// Its URI as the report writes it, or else its logical name.
    pub fn name<'a>(&'a self, catalog: &'a Catalog) -> Option<&'a str> {
        self.uri(catalog).or_else(|| self.logical_name())
    }

    pub fn file(&self, catalog: &Catalog) -> Option<String> {
        catalog.roots.path(self.artifact(catalog)?)
    }

    /// A named thing that is not code, or any named thing if there is no file.
    pub fn resource(&self, catalog: &Catalog) -> Option<&str> {
        let is_code = self.logical_locations[0]["kind"].as_str().is_some_and(|it| CODE_KINDS.contains(&it));
        // Grype names the image's tag and layer, which differ from build to build.
        let is_lasting = !is_code && !catalog.is_tool("grype");
        self.logical_name().filter(|_| is_lasting || self.uri(catalog).is_none())
    }

    pub fn region(&self) -> Option<&Region> {
        self.physical_location.as_ref()?.region.as_ref()
    }

    /// It may hold a secret, so no finding has it.
    pub fn snippet(&self) -> Option<&str> {
        self.region()?.snippet["text"].as_str()
    }

    fn artifact<'a>(&'a self, catalog: &'a Catalog) -> Option<&'a ArtifactLocation> {
        catalog.artifact(self.physical_location.as_ref()?.artifact_location.as_ref()?)
    }

    fn uri<'a>(&'a self, catalog: &'a Catalog) -> Option<&'a str> {
        self.artifact(catalog)?.uri.as_deref()
    }

    fn logical_name(&self) -> Option<&str> {
        let logical = &self.logical_locations[0];
        logical["fullyQualifiedName"].as_str().or(logical["name"].as_str())
    }
}
