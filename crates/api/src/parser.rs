//! How to turn one report format into findings.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::definition::cluster_twin;
use crate::{PodSettings, StringMap, rules};

/// A parser image, or one of the built-in parsers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "execution.securecodebox.io",
    version = "v1",
    kind = "ParseDefinition",
    doc = "The parser for the report format that it is named after.",
    namespaced,
    derive = "PartialEq",
    printcolumn = r#"{"name":"Image","type":"string","jsonPath":".spec.image"}"#,
    printcolumn = r#"{"name":"Builtin","type":"string","jsonPath":".spec.builtin"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::parser)]
pub struct ParseDefinitionSpec {
    /// The built-in parser to use in place of an image, such as nmap-xml.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub builtin: Option<String>,
    /// How a parser image reads the report.
    #[serde(default)]
    pub content_type: ContentType,
    /// Templates that a scope limiter can use as {{$.NAME}}.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_limiter_aliases: Option<StringMap>,
    #[serde(flatten)]
    pub pod: PodSettings,
}

cluster_twin!(
    ParseDefinition(ParseDefinitionSpec) => ClusterParseDefinition(ClusterParseDefinitionSpec),
    kind = "ClusterParseDefinition",
    doc = "A ParseDefinition for Scans with resourceMode: clusterWide, in any namespace.",
    printcolumn = r#"{"name":"Image","type":"string","jsonPath":".spec.image"}"#,
    printcolumn = r#"{"name":"Builtin","type":"string","jsonPath":".spec.builtin"}"#
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ContentType {
    #[default]
    Text,
    Binary,
}
