//! Grype's JSON report: one finding for each vulnerability of each package.

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::fields::{Reference, Text, rating, score, unless_empty};
use crate::Context;
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::{List, Report};
use crate::secrets::without_login;

const MATCHES: List = ("matches", &["source"]);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Match<'a> {
    #[serde(borrow)]
    vulnerability: Vulnerability<'a>,
    /// The same flaw in other databases, which may say more about it.
    related_vulnerabilities: Option<Vec<Vulnerability<'a>>>,
    artifact: Package<'a>,
    applied_ignore_rules: Option<Vec<IgnoreRule>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Vulnerability<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    severity: Option<Text<'a>>,
    description: Option<Text<'a>>,
    data_source: Option<Text<'a>>,
    cvss: Option<Vec<Cvss>>,
    fix: Option<Fix>,
    /// Early versions write this in place of `fix`.
    fixed_in_version: Option<String>,
}

#[derive(Deserialize)]
struct Cvss {
    #[serde(default)]
    metrics: Value,
}

#[derive(Deserialize)]
struct Fix {
    versions: Option<Vec<String>>,
    state: Option<String>,
}

#[derive(Deserialize)]
struct Package<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    version: Option<Text<'a>>,
    r#type: Option<Text<'a>>,
    purl: Option<Text<'a>>,
    locations: Option<Vec<Location>>,
}

#[derive(Deserialize)]
struct Location {
    path: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct IgnoreRule {
    reason: Option<String>,
    vex_justification: Option<String>,
    vex_status: Option<String>,
    fix_state: Option<String>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        let (mut descriptor, mut ignored) = (Value::Null, None);
        let head = json.lists(
            &[MATCHES],
            |key, json| match key {
                "descriptor" => json.record().map(|value| descriptor = value),
                "ignoredMatches" => json.set_aside().map(|aside| ignored = Some(aside)),
                _ => json.skip(),
            },
            |_, head, json| json.record::<Match>()?.emit(head.value("source"), false, out),
        )?;
        head.require(MATCHES.0)?;
        if let Some(ignored) = ignored {
            let source = head.value("source");
            ignored.read(|json| json.items(|json| json.record::<Match>()?.emit(source, true, out)))?;
        }
        database_error(&descriptor["db"])
            .map_or(Ok(()), |cause| out.not_scanned("the packages", &Gap::unbounded(), cause))
    })
}

/// Newer versions nest the database's state in `status`.
fn database_error(database: &Value) -> Option<&str> {
    let status = database.get("status").unwrap_or(database);
    let has_failed = status["valid"] == false || status["error"].is_object();
    let message = status["error"].as_str().filter(|message| !message.is_empty());
    message.or(has_failed.then_some("The vulnerability database is not valid."))
}

impl Match<'_> {
    fn emit(&self, source: &Value, is_ignored: bool, out: &mut Output) -> Result {
        let (found, package) = (&self.vulnerability, &self.artifact);
        let records = || [found].into_iter().chain(self.related_vulnerabilities.iter().flatten());
        let score = records().find_map(Vulnerability::score);
        let word = found.severity.as_deref();
        let severity = rating(word.map(|word| if word == "Negligible" { "none" } else { word }), score)?;

        let cves = records().filter(|record| record.id.starts_with("CVE-"));
        let mut references: Vec<_> = cves.flat_map(|record| Reference::cve(&record.id)).collect();
        references.extend(found.data_source.as_deref().filter(|url| !url.is_empty()).map(Reference::url));

        let image = source["target"]["userInput"].as_str().map(without_login);
        let file = package.file(source);
        let reason = self.applied_ignore_rules.iter().flatten().find_map(IgnoreRule::reason);
        out.finding(format_args!("{} in {}", found.id, package.name), "Vulnerability", severity)
            .field("description", records().find_map(|record| record.description.as_ref()))
            .field("location", image.as_deref().or(file))
            .field("mitigation", found.fixed_version().map(|it| format!("Update {} to {it}.", package.name)))
            .field("references", unless_empty(&references))
            .attribute("tool", "grype")
            .attribute("rule_id", &found.id)
            .attribute("package", &package.name)
            .optional_attribute("installed_version", package.version.as_ref())
            .optional_attribute("fixed_version", found.fixed_version())
            .optional_attribute("fix_state", found.fix.as_ref().and_then(|fix| fix.state.as_ref()))
            .optional_attribute("package_type", package.r#type.as_ref())
            .optional_attribute("purl", package.purl.as_ref())
            .optional_attribute("image", image)
            .optional_attribute("file", file)
            .attribute("scanner_severity", word.unwrap_or("Unknown"))
            .optional_attribute("cvss_score", score)
            .suppressed(is_ignored, reason)
            .emit()
    }
}

impl Vulnerability<'_> {
    fn score(&self) -> Option<f64> {
        self.cvss.iter().flatten().filter_map(|cvss| score(&cvss.metrics["baseScore"])).reduce(f64::max)
    }

    fn fixed_version(&self) -> Option<String> {
        let versions = self.fix.as_ref().and_then(|fix| Some(fix.versions.as_ref()?.join(", ")));
        versions.or_else(|| self.fixed_in_version.clone()).filter(|versions| !versions.is_empty())
    }
}

impl Package<'_> {
    /// Outside an image, a leading slash stands for the folder that was scanned.
    fn file(&self, source: &Value) -> Option<&str> {
        let path = self.locations.as_ref()?.first()?.path.as_deref()?;
        Some(if source["type"] == "image" { path } else { path.trim_start_matches('/') })
    }
}

impl IgnoreRule {
    fn reason(&self) -> Option<&String> {
        let reasons = [&self.reason, &self.vex_justification, &self.vex_status, &self.fix_state];
        reasons.into_iter().flatten().find(|reason| !reason.is_empty())
    }
}
