//! What a scan did not look at. Each gap is a finding, so that it reaches whoever reads the others.

use serde::{Deserialize, Serialize};

use crate::cell::Cells;

pub(crate) const CATEGORY: &str = "Incomplete Scan";
/// Holds the [`Gap`]. It marks the finding even after a hook has changed its category.
pub(crate) const ATTRIBUTE: &str = "not_scanned";

/// The part of a scan's targets that it missed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Gap {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// As [`Facts::resource`](crate::Facts::resource) names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
}

impl Gap {
    /// All of them, or a part that the report does not name.
    pub fn unbounded() -> Self {
        Self::default()
    }

    pub fn host(host: &str, port: Option<u64>) -> Self {
        Self { host: Some(host.into()), port, ..Self::default() }
    }

    pub fn file(path: &str) -> Self {
        Self { file: Some(path.into()), ..Self::default() }
    }

    pub fn resource(name: &str) -> Self {
        Self { resource: Some(name.into()), ..Self::default() }
    }

    /// The gap that an `Incomplete Scan` finding tells of.
    pub fn of(finding: &impl Cells) -> Self {
        Self::deserialize(&*finding.attribute(ATTRIBUTE).value()).unwrap_or_default()
    }
}
