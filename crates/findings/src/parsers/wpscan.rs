//! WPScan's `-f json` report: the site, its interesting findings, vulnerabilities and exposures.

use std::collections::BTreeMap;
use std::io::Read;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::fields::{Reference, instant, score, severity, unless_empty};
use super::unreached;
use crate::address::{host_and_port, port_of};
use crate::draft::{Draft, Output};
use crate::error::Result;
use crate::input::{Report, describe};
use crate::{Context, Error, Severity, secrets};

/// The lists and objects of a report that hold no findings.
const BOOKKEEPING: [&str; 6] = [
    "db_files_updated",
    "excluded_vulnerabilities",
    "medias",
    "response_status_codes",
    "response_status_codes_warnings",
    "trace",
];

const CORE: &str = "WordPress";

#[derive(Deserialize)]
struct Site {
    target_url: Option<String>,
    target_ip: Option<String>,
    scan_aborted: Option<String>,
    update_aborted: Option<String>,
    #[serde(default)]
    vuln_api: Value,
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
    #[serde(default)]
    backup_folders: Map<String, Value>,
    #[serde(flatten)]
    unread: Map<String, Value>,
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
    directory_listing: Option<bool>,
    error_log_url: Option<String>,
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
    Report::document(report, |json| {
        // A login in the target's URL is repeated in every other URL.
        let report = secrets::logins(json.record::<&RawValue>()?.get());
        let members: Map<String, Value> = serde_json::from_str(&report).map_err(|error| describe(&error))?;
        if members.is_empty() {
            return unreached::any_target("WPScan's report is empty.", out);
        }
        Site::deserialize(members).map_err(|error| describe(&error))?.emit(out)
    })
}

impl Site {
    fn emit(&self, out: &mut Output) -> Result {
        let aborted = self.scan_aborted.as_ref().or(self.update_aborted.as_ref());
        let Some(url) = &self.target_url else {
            return unreached::any_target(
                aborted.ok_or_else(|| Error::invalid("missing field `target_url`"))?,
                out,
            );
        };
        // WPScan looks the address up once it knows that the site runs WordPress.
        if aborted.is_none() || self.target_ip.is_some() || self.version.is_some() {
            self.emit_service(url, out)?;
        }
        self.interesting_findings.iter().try_for_each(|found| found.emit(url, out))?;
        self.emit_vulnerabilities(url, out)?;
        self.emit_exposures(url, out)?;
        aborted.map_or(Ok(()), |cause| unreached::address(url, cause, out))?;
        self.emit_missed_checks(url, out)
    }

    fn emit_missed_checks(&self, url: &str, out: &mut Output) -> Result {
        let mut miss = |check, cause| unreached::check(check, host_and_port(url).0, port_of(url), cause, out);
        let mut api_errors = ["error", "http_error", "parse_error"].into_iter();
        if let Some(cause) = api_errors.find_map(|kind| self.vuln_api[kind].as_str()) {
            miss("known vulnerabilities", cause)?;
        }
        for (section, content) in &self.unread {
            let has_items = content.get(0).is_some() || content.as_object().is_some_and(|it| !it.is_empty());
            if has_items && !BOOKKEEPING.contains(&section.as_str()) {
                miss(section, "This section of the report is not understood, and may hold findings.")?;
            }
        }
        Ok(())
    }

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
        let exposed: Vec<_> = self.components().into_values().flat_map(Component::exposed_urls).collect();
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
            .optional_attribute("wp_exposed_urls", unless_empty(&exposed))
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
            vulnerabilities.iter().try_for_each(|found| found.emit(CORE, number, url, out))?;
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
        let mut emit = |name: &str, location: &str, severity| {
            out.finding(name, "WordPress Exposure", severity)
                .field("location", location)
                .field("osi_layer", "APPLICATION")
                .attribute("hostname", url)
                .emit()
        };
        for (name, location) in backups.chain(exports).chain(logins).chain(installer) {
            emit(&name, location, Severity::High)?;
        }
        self.backup_folders.iter().try_for_each(|(location, folder)| {
            emit("Backup folder exposed", location, severity(folder["severity"].as_str().unwrap_or("high"))?)
        })
    }
}

impl Component {
    fn version(&self) -> Option<&str> {
        self.version["number"].as_str()
    }

    /// Its folder if anyone may list it, and its error log.
    fn exposed_urls(&self) -> impl Iterator<Item = &String> {
        self.location.iter().filter(|_| self.directory_listing == Some(true)).chain(&self.error_log_url)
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
        let unscored = if component == CORE { Severity::Medium } else { Severity::High };
        out.finding(&self.title, "WordPress Vulnerability", score.map_or(unscored, Severity::of_score))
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
