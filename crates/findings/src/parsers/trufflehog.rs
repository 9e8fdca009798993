//! TruffleHog 3's JSON lines: one finding for each secret. Its log may be mixed in.
//!
//! Depending on the detector, `Redacted` and `ExtraData` hold parts of the secret, so neither is kept.

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::fields::Text;
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::Report;
use crate::message::without_secrets;
use crate::secrets::{REVOKE, secret_digest, without_login};
use crate::{Context, Error, Severity};

/// What the kinds of source call the thing that holds a secret.
const RESOURCES: [&str; 14] = [
    "repository",
    "repo",
    "bucket",
    "container",
    "package",
    "project",
    "project_name",
    "pipeline",
    "workspace_name",
    "channel_name",
    "issue",
    "page",
    "index",
    "secret_arn",
];
/// Errors about these cost no result.
const CHORES: [&str; 4] = ["updater", "temporary artifacts", "pprof", "error setting link"];

/// A secret has the fields in capitals, and a line of the log has the others.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    #[serde(borrow, rename = "DetectorName")]
    detector_name: Option<Text<'a>>,
    #[serde(rename = "DetectorDescription")]
    description: Option<Text<'a>>,
    #[serde(rename = "SourceMetadata")]
    source: Value,
    #[serde(rename = "Verified")]
    is_verified: bool,
    #[serde(rename = "VerificationError")]
    verification_error: Option<Text<'a>>,
    #[serde(rename = "Raw")]
    raw: Option<Text<'a>>,
    /// All the parts of a secret that has several. `Raw` is then only its id.
    #[serde(rename = "RawV2")]
    raw_parts: Option<Text<'a>>,
    #[serde(rename = "ExtraData")]
    extra: Value,

    level: Option<Text<'a>>,
    msg: Option<Text<'a>>,
    error: Value,
    errors: Value,
    detector: Value,
    path: Value,
    chunks: Value,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::lines(report, |json| {
        let line: Line = json.record()?;
        match (&line.detector_name, &line.level, &line.msg) {
            (Some(detector), ..) => line.emit_secret(detector, out),
            (None, Some(level), Some(message)) => line.emit_gap(level, message, out),
            _ => Err(Error::invalid("expected TruffleHog 3's `DetectorName`, or a line of its log")),
        }
    })
}

impl Line<'_> {
    fn emit_secret(&self, detector: &str, out: &mut Output) -> Result {
        let rule = self.extra["name"].as_str().filter(|_| detector == "CustomRegex").unwrap_or(detector);
        let (verdict, severity) = match &self.verification_error {
            _ if self.is_verified => ("verified", Severity::Critical),
            Some(error) if !error.is_empty() => ("unknown", Severity::High),
            _ => ("unverified", Severity::High),
        };
        let secret = [&self.raw_parts, &self.raw].into_iter().flatten().find(|secret| !secret.is_empty());

        // The one member is named after the kind of source.
        let place = self.source["Data"].as_object().and_then(|kinds| kinds.values().next());
        let place = place.unwrap_or(&Value::Null);
        let text = |name: &str| place[name].as_str().filter(|text| !text.is_empty());
        let file = ["file", "filename", "path"].into_iter().find_map(text);
        // A local clone may be somewhere else in each run.
        let resource = RESOURCES.into_iter().find_map(text).filter(|name| !name.starts_with("file://"));
        let (resource, link) = (resource.map(without_login), text("link").map(without_login));

        out.finding(format_args!("{rule} secret"), "Potential Secret", severity)
            .field("description", &self.description)
            .field("location", file.or(link.as_deref()).or(resource.as_deref()))
            .field("mitigation", REVOKE)
            .attribute("tool", "trufflehog")
            .attribute("rule_id", rule)
            .attribute("verified", self.is_verified)
            .attribute("scanner_severity", verdict)
            .optional_attribute("secret_digest", secret.map(|secret| secret_digest(secret)))
            .optional_attribute("resource", resource)
            .optional_attribute("image", text("image"))
            .optional_attribute("file", file)
            .in_file(file.filter(|_| text("image").is_none()).unwrap_or_default())
            .optional_attribute("start_line", place["line"].as_u64().filter(|line| *line > 0))
            .optional_attribute("commit", text("commit"))
            .optional_attribute("link", link)
            .emit()
    }

    fn emit_gap(&self, level: &str, message: &str, out: &mut Output) -> Result {
        if message == "finished scanning" && self.chunks == 0 {
            return out.not_scanned("the source", &Gap::unbounded(), "TruffleHog found nothing to read.");
        }
        if !matches!(level, "error" | "fatal") || CHORES.iter().any(|chore| message.contains(chore)) {
            return Ok(());
        }
        // A detector's error may quote the secret that it was trying.
        let errors = self.errors.as_array().into_iter().flatten().chain([&self.error]);
        let details = errors.filter_map(Value::as_str).filter(|_| self.detector.is_null());
        let cause = without_secrets(&[message].into_iter().chain(details).collect::<Vec<_>>().join(": "));
        match self.path.as_str() {
            Some(file) if message == "error scanning file" => out.file_not_scanned(file, cause),
            path => out.not_scanned(path.unwrap_or("the source"), &Gap::unbounded(), cause),
        }
    }
}
