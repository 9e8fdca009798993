//! The entries of a Trivy result, as the report has them.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::parsers::fields::Text;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Vulnerability<'a> {
    #[serde(borrow)]
    pub severity: Text<'a>,
    #[serde(rename = "VulnerabilityID")]
    pub id: Option<Text<'a>>,
    pub pkg_name: Text<'a>,
    pub pkg_path: Option<Text<'a>>,
    pub installed_version: Option<Text<'a>>,
    pub fixed_version: Option<Text<'a>>,
    pub status: Option<Text<'a>>,
    pub title: Option<Text<'a>>,
    pub description: Option<Text<'a>>,
    #[serde(rename = "PrimaryURL")]
    pub primary_url: Option<Text<'a>>,
    pub references: Option<Vec<Text<'a>>>,
    /// Read only where there is no severity.
    #[serde(rename = "CVSS")]
    pub scores: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Misconfiguration<'a> {
    #[serde(borrow)]
    pub severity: Text<'a>,
    #[serde(rename = "ID")]
    pub id: Text<'a>,
    pub title: Text<'a>,
    pub message: Text<'a>,
    pub description: Option<Text<'a>>,
    pub resolution: Option<Text<'a>>,
    pub status: Option<Text<'a>>,
    #[serde(rename = "PrimaryURL")]
    pub primary_url: Option<Text<'a>>,
    pub references: Option<Vec<Text<'a>>>,
    pub cause_metadata: Cause,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Cause {
    pub resource: Option<String>,
    pub start_line: Option<u64>,
    pub end_line: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Secret<'a> {
    #[serde(borrow)]
    pub severity: Text<'a>,
    #[serde(rename = "RuleID")]
    pub rule: Option<Text<'a>>,
    pub title: Option<Text<'a>>,
    pub start_line: Option<u64>,
    pub end_line: Option<u64>,
    pub r#match: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct License<'a> {
    #[serde(borrow)]
    pub severity: Text<'a>,
    pub name: Text<'a>,
    pub category: Option<Text<'a>>,
    pub pkg_name: Text<'a>,
    pub file_path: Text<'a>,
    pub link: Text<'a>,
}

/// An entry that an ignore file, a policy or a VEX statement has set aside.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Modified<'a> {
    pub r#type: String,
    pub status: String,
    #[serde(default)]
    pub statement: String,
    #[serde(borrow)]
    pub finding: &'a RawValue,
}
