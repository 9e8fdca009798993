//! What a parser may know besides the report.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

/// The Scan that produced a report, and the settings of its parser.
///
/// It has no `Debug`, since the link is signed and the settings may be secret.
#[derive(Clone, Default)]
pub struct Context {
    pub name: String,
    pub namespace: String,
    /// Finding ids derive from it, so parsing again gives the same ids.
    pub uid: String,
    pub scan_type: String,
    pub created_at: Timestamp,
    pub parameters: Vec<String>,
    pub annotations: BTreeMap<String, String>,
    /// The ParseDefinition's `env`.
    pub env: BTreeMap<String, String>,
    /// The Scan's `status.rawResultDownloadLink`.
    pub raw_download_link: String,
    pub parsed_at: Timestamp,
    /// Where the scanner ran, if that was on this machine and as this user. The files that the report
    /// names are then read, so the operator never sets it.
    pub working_folder: Option<PathBuf>,
}
