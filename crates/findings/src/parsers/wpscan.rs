//! WPScan's `-f json` report: the site, its interesting findings, vulnerabilities and exposures.

use std::collections::BTreeMap;
use std::io::Read;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::fields::{Reference, instant, score, unless_empty};
use crate::draft::{Draft, Output};
use crate::error::Result;
use crate::input::Report;
use crate::{Context, Error, Severity};

#[derive(Deserialize)]
struct Site {
    target_url: Option<String>,
    target_ip: Option<String>,
    scan_aborted: Option<String>,
    not_fully_configured: Option<String>,
    #[serde(default)]
    banner: Value,
    stop_time: Option<i64>,
    requests_done: Option<u64>,
    #[serde(default)]
    interesting_findings: Vec<Interesting>,
    version: Option<Version>,
    main_theme: Option<Component>,
    #[serde(default)]
    plugins: BTreeMap<String, Component>,
    #[serde(default)]
    themes: BTreeMap<String, Component>,
    #[serde(default)]
    timthumbs: BTreeMap<String, Component>,
    #[serde(default)]
    users: Map<String, Value>,
    #[serde(default)]
    config_backups: Map<String, Value>,
    #[serde(default)]
    db_exports: Map<String, Value>,
    #[serde(default)]
    password_attack: Map<String, Value>,
}

#[derive(Deserialize)]
struct Interesting {
    url: Option<String>,
    to_s: Option<String>,
    r#type: Option<String>,
    #[serde(default)]
    references: Links,
    #[serde(flatten)]
    detection: Detection,
}

#[derive(Deserialize)]
struct Detection {
    confidence: Option<u64>,
    interesting_entries: Option<Value>,
    found_by: Option<String>,
    confirmed_by: Option<Value>,
}

#[derive(Deserialize)]
struct Version {
    number: String,
    release_date: Option<String>,
    status: Option<String>,
    #[serde(default)]
    vulnerabilities: Vec<Vulnerability>,
    #[serde(flatten)]
    detection: Detection,
}

/// A plugin or theme.
#[derive(Deserialize)]
struct Component {
    slug: Option<String>,
    location: Option<String>,
    /// `null` or `false` when WPScan could not tell.
    #[serde(default)]
    version: Value,
    #[serde(default)]
    vulnerabilities: Vec<Vulnerability>,
    #[serde(default)]
    parents: Vec<Component>,
}

#[derive(Deserialize, Serialize)]
struct Vulnerability {
    title: String,
    fixed_in: Option<String>,
    #[serde(default)]
    references: Links,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// References by kind, such as `url` or `cve`.
type Links = Map<String, Value>;

fn references(links: &Links) -> Vec<Reference<'_>> {
    let mut references = Vec::new();
    for (kind, values) in links {
        for value in values.as_array().into_iter().flatten().filter_map(Value::as_str) {
            match kind.as_str() {
                "cve" => references.extend(Reference::cve(&format!("CVE-{value}"))),
                _ => references.push(Reference::new(kind.to_uppercase(), value)),
            }
        }
    }
    references
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| match json.record_unless_empty::<Site>()? {
        None => Ok(()),
        Some(Site { scan_aborted: Some(why), .. }) => {
            Err(Error::invalid(format_args!("WPScan aborted: {why}")))
        }
        Some(site) => {
            let url = site.target_url.as_ref().ok_or_else(|| Error::invalid("missing field `target_url`"))?;
            site.emit_service(url, out)?;
            site.interesting_findings.iter().try_for_each(|found| found.emit(url, out))?;
            site.emit_vulnerabilities(url, out)?;
            site.emit_exposures(url, out)
        }
    })
}

impl Site {
    /// Each plugin and theme once, by name.
    fn components(&self) -> BTreeMap<(&str, Option<&str>), &Component> {
        let listed = [&self.plugins, &self.themes, &self.timthumbs].into_iter().flatten();
        let themes = self.main_theme.iter().flat_map(|theme| theme.parents.iter().chain([theme]));
        let named = themes.map(|theme| (theme.slug.as_deref().unwrap_or("theme"), theme));
        let all = named.chain(listed.map(|(name, component)| (name.as_str(), component)));
        all.map(|(name, component)| ((name, component.location.as_deref()), component)).collect()
    }

    fn emit_service(&self, url: &str, out: &mut Output) -> Result {
        let stopped = self.stop_time.map(Timestamp::from_second).transpose().map_err(Error::invalid)?;
        // Without a version, WPScan lists every vulnerability that a component ever had.
        let unversioned = self.components().into_values().filter(|component| component.version().is_none());
        let unconfirmed: Vec<_> = unversioned.flat_map(|component| &component.vulnerabilities).collect();
        let mut finding = out
            .finding("WordPress Service", "WordPress Service", Severity::Informational)
            .field("description", "WordPress Service Information")
            .field("identified_at", stopped.map(instant))
            .field("location", url)
            .field("osi_layer", "APPLICATION")
            .field("references", Value::Null)
            .attribute("hostname", url)
            .attribute("ip_addresses", self.target_ip.as_slice())
            .attribute("wpscan_version", &self.banner["version"])
            .attribute("wpscan_requests", self.requests_done)
            .optional_attribute("wp_users", unless_empty(&self.users.keys().collect::<Vec<_>>()))
            .optional_attribute("wp_unconfirmed_vulnerabilities", unless_empty(&unconfirmed));
        if let Some(version) = &self.version {
            finding = (version.detection.describe(finding))
                .attribute("wp_version", &version.number)
                .attribute("wp_release_date", &version.release_date)
                .attribute("wp_release_status", &version.status)
                .attribute("wp_vulnerabilities", &version.vulnerabilities);
        }
        finding.emit()
    }

    fn emit_vulnerabilities(&self, url: &str, out: &mut Output) -> Result {
        if let Some(Version { number, vulnerabilities, .. }) = &self.version {
            vulnerabilities.iter().try_for_each(|found| found.emit("WordPress", number, url, out))?;
        }
        for ((name, location), component) in self.components() {
            if let Some(version) = component.version() {
                let location = location.unwrap_or(url);
                component
                    .vulnerabilities
                    .iter()
                    .try_for_each(|found| found.emit(name, version, location, out))?;
            }
        }
        Ok(())
    }

    /// A password that WPScan guessed stays in the raw report.
    fn emit_exposures(&self, url: &str, out: &mut Output) -> Result {
        let backups =
            self.config_backups.keys().map(|file| ("Configuration backup exposed".to_owned(), file.as_str()));
        let exports =
            self.db_exports.keys().map(|file| ("Database export exposed".to_owned(), file.as_str()));
        let logins =
            self.password_attack.keys().map(|user| (format!("Password of user '{user}' guessed"), url));
        let installer =
            self.not_fully_configured.iter().map(|_| ("Installer open to anyone".to_owned(), url));
        backups.chain(exports).chain(logins).chain(installer).try_for_each(|(name, location)| {
            out.finding(&name, "WordPress Exposure", Severity::High)
                .field("location", location)
                .field("osi_layer", "APPLICATION")
                .attribute("hostname", url)
                .emit()
        })
    }
}

impl Component {
    fn version(&self) -> Option<&str> {
        self.version["number"].as_str()
    }
}

impl Detection {
    fn describe<'d, 'o>(&self, finding: Draft<'d, 'o>) -> Draft<'d, 'o> {
        finding
            .field("confidence", self.confidence)
            .attribute("wp_interesting_entries", &self.interesting_entries)
            .attribute("wp_found_by", &self.found_by)
            .attribute("wp_confirmed_by", &self.confirmed_by)
    }
}

impl Interesting {
    fn emit(&self, site: &str, out: &mut Output) -> Result {
        let kind = self.r#type.as_deref().unwrap_or("other");
        let category = format!("WordPress {kind}");
        let finding = out
            .finding(format_args!("WordPress finding '{kind}'"), &category, Severity::Informational)
            .field("description", &self.to_s)
            .field("location", &self.url)
            .field("osi_layer", "APPLICATION")
            .field("references", unless_empty(&references(&self.references)))
            .attribute("hostname", site);
        self.detection.describe(finding).emit()
    }
}

impl Vulnerability {
    /// Only paid plans of WPScan's database give a score.
    fn emit(&self, component: &str, version: &str, location: &str, out: &mut Output) -> Result {
        let score = self.rest.get("cvss").map(|cvss| &cvss["score"]).and_then(score);
        out.finding(
            &self.title,
            "WordPress Vulnerability",
            score.map_or(Severity::Medium, Severity::of_score),
        )
        .field("location", location)
        .field("osi_layer", "APPLICATION")
        .field(
            "mitigation",
            self.fixed_in.as_ref().map(|fixed| format!("Update {component} to {fixed} or later.")),
        )
        .field("references", unless_empty(&references(&self.references)))
        .attribute("component", component)
        .attribute("installed_version", version)
        .attribute("fixed_in", &self.fixed_in)
        .optional_attribute("cvss_score", score)
        .emit()
    }
}
