//! Trivy's four kinds of finding.

use std::fmt::Display;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::entries::{License, Misconfiguration, Modified, Secret, Vulnerability};
use crate::draft::{Draft, Output};
use crate::error::Result;
use crate::input::{Head, describe};
use crate::parsers::fields::{Reference, Text, score, severity};
use crate::secrets::{REVOKE, code_digest};
use crate::sources::Sources;
use crate::{Error, Severity};

/// An image, a folder, a repository or an object in a cluster.
#[derive(Default)]
pub(super) struct Scanned<'a> {
    pub location: &'a str,
    pub name: &'a str,
    pub artifact_type: Option<&'a str>,
    /// Set in reports of `trivy k8s`, whose findings secureCodeBox gives another shape.
    pub cluster: Option<&'a str>,
}

/// The part of it that one result is about.
pub(super) struct Target<'a, 's> {
    scanned: &'a Scanned<'a>,
    name: &'a str,
    class: &'a str,
    kind: &'a str,
    sources: &'a mut Sources<'s>,
    suppression: Option<String>,
}

impl<'a, 's> Target<'a, 's> {
    pub fn new(scanned: &'a Scanned, result: &'a Head, sources: &'a mut Sources<'s>) -> Result<Self> {
        let optional = |key| result.get::<Option<&str>>(key).map(Option::unwrap_or_default);
        let (name, class, kind) = (result.get("Target")?, optional("Class")?, optional("Type")?);
        Ok(Self { scanned, name, class, kind, sources, suppression: None })
    }

    fn describe<'d, 'o>(&self, finding: Draft<'d, 'o>, severity: &str) -> Draft<'d, 'o> {
        let Scanned { location, artifact_type, cluster, .. } = self.scanned;
        let finding = finding
            .field("location", location)
            .attribute("scanner_severity", severity)
            .suppressed(self.suppression.is_some(), self.suppression.as_ref());
        let Some(cluster) = cluster else {
            let finding = finding.field("osi_layer", "NOT_APPLICABLE").attribute("foundIn", self.name);
            return finding.optional_attribute("artifactType", *artifact_type);
        };
        let parts = [("Target", self.name), ("Class", self.class), ("Type", self.kind)];
        let given = parts.iter().filter(|(label, value)| !value.is_empty() || *label == "Target");
        let found_in: Vec<_> = given.map(|(label, value)| format!("{label}: '{value}'")).collect();
        finding.attribute("foundIn", found_in.join(" / ")).attribute("clusterName", cluster)
    }

    /// secureCodeBox goes by the names of a few lock files.
    fn vulnerability_category(&self) -> &'static str {
        const LOCK_FILES: [(&str, &str); 6] = [
            ("package-lock.json", "NPM Package Vulnerability"),
            ("Gemfile.lock", "Ruby Package Vulnerability"),
            ("Pipfile.lock", "Python Package Vulnerability"),
            ("Cargo.lock", "Rust Package Vulnerability"),
            ("Composer.lock", "PHP Package Vulnerability"),
            ("go.sum", "Go Package Vulnerability"),
        ];
        if self.scanned.cluster.is_some() {
            return "Vulnerability";
        }
        let name = if self.name == "Node.js" { "package-lock.json" } else { self.name };
        LOCK_FILES
            .iter()
            .find(|(file, _)| name.ends_with(file))
            .map_or("Image Vulnerability", |(_, category)| category)
    }

    pub fn vulnerability(&self, found: &Vulnerability, out: &mut Output) -> Result {
        let Vulnerability {
            id, pkg_name: package, installed_version: installed, fixed_version: fixed, ..
        } = found;
        if id.is_none() && found.title.is_none() && found.severity.is_empty() {
            // An entry that names only a package says nothing against it.
            return if package.is_empty() {
                Err(Error::invalid("missing field `VulnerabilityID`"))
            } else {
                Ok(())
            };
        }
        let in_cluster = self.scanned.cluster.is_some();
        let noun = if in_cluster { "Finding" } else { "Vulnerability" };
        let untitled =
            format_args!("{noun} in Dependency {package} ({})", installed.as_deref().unwrap_or("unknown"));
        let name: &dyn Display =
            found.title.as_ref().filter(|it| !it.is_empty()).map_or(&untitled, |title| title);
        let rated = severity(&found.severity)?;
        let score = if rated == Severity::Informational { worst_score(found) } else { None };
        let finding =
            out.finding(name, self.vulnerability_category(), score.map_or(rated, Severity::of_score));
        let finding = self.describe(finding, &found.severity);
        let finding = if in_cluster {
            finding
                .field("references", links(found.primary_url.as_ref(), found.references.as_deref()))
                .attribute("id", id)
        } else {
            // "undefined" is what secureCodeBox says when there is no fix, and rules match on it.
            let fixed = fixed.as_deref().unwrap_or("undefined");
            let mitigation = format_args!(
                "Update the affected package {package} to the fixed version: {fixed} or remove the package from the image."
            );
            finding
                .field("mitigation", mitigation)
                .field("references", advisories(found))
                .attribute("vulnerabilityId", id)
        };
        finding
            .field("description", &found.description)
            .attribute("installedVersion", installed)
            .optional_attribute("fixedVersion", fixed.as_ref())
            .attribute("packageName", package)
            .optional_attribute("packagePath", found.pkg_path.as_ref())
            .optional_attribute("status", found.status.as_ref())
            .optional_attribute("cvss_score", score)
            .optional_attribute("references", found.references.as_ref())
            .emit()
    }

    pub fn misconfiguration(&mut self, found: &Misconfiguration, out: &mut Output) -> Result {
        let Misconfiguration { id, title, message, cause_metadata: cause, .. } = found;
        // `--include-non-failures` also lists the checks that passed, and those that were waived.
        match found.status.as_deref() {
            Some("PASS") => return Ok(()),
            Some("EXCEPTION") => _ = self.suppression.get_or_insert_with(|| "exception".into()),
            _ => {}
        }
        let name = if message.is_empty() { title.to_string() } else { format!("{title}({message})") };
        self.describe(out.finding(name, "Misconfiguration", severity(&found.severity)?), &found.severity)
            .field("description", found.description.as_ref().filter(|it| !it.is_empty()).unwrap_or(message))
            .field("mitigation", &found.resolution)
            .field("references", links(found.primary_url.as_ref(), found.references.as_deref()))
            .attribute("id", id)
            .optional_attribute("references", found.references.as_ref())
            .optional_attribute("resource", cause.resource.as_ref())
            .optional_attribute("line", cause.start_line)
            .optional_attribute("end_line", cause.end_line)
            .emit()
    }

    /// Trivy masks the secret that it found, but not others on the same line. So only digests are kept.
    pub fn secret(&mut self, found: &Secret, out: &mut Output) -> Result {
        let code = found.start_line.and_then(|first| self.digest(first, found.end_line.unwrap_or(first)));
        let (name, rated) = (found.title.as_deref().unwrap_or("Secret"), severity(&found.severity)?);
        self.describe(out.finding(name, "Secret", rated.max(Severity::High)), &found.severity)
            .field("description", format_args!("Found a secret in {}", self.name))
            .field("mitigation", REVOKE)
            .attribute("id", &found.rule)
            .attribute("line", found.start_line)
            .attribute("match_digest", found.r#match.as_deref().map(code_digest))
            .optional_attribute("code_digest", code)
            .emit()
    }

    fn digest(&mut self, first: u64, last: u64) -> Option<String> {
        self.scanned.artifact_type.filter(|kind| matches!(*kind, "filesystem" | "repository"))?;
        // What was scanned is a folder, or else the file itself.
        let scanned = Path::new(self.scanned.name);
        self.sources
            .digest(&scanned.join(self.name), first, last)
            .or_else(|| self.sources.digest(scanned, first, last))
    }

    pub fn license(&self, found: &License, out: &mut Output) -> Result {
        let License { name, pkg_name: package, file_path: path, link, .. } = found;
        let holder = if package.is_empty() { path } else { package };
        let finding =
            out.finding(format_args!("License {name} in {holder}"), "License", severity(&found.severity)?);
        self.describe(finding, &found.severity)
            .field("references", links(Some(link).filter(|link| !link.is_empty()), None))
            .attribute("license", name)
            .attribute("classification", &found.category)
            .attribute("packageName", package)
            .attribute("packagePath", path)
            .emit()
    }

    pub fn suppressed(&mut self, modified: &Modified, out: &mut Output) -> Result {
        fn entry<'a, T: Deserialize<'a>>(modified: &Modified<'a>) -> Result<T> {
            serde_json::from_str(modified.finding.get()).map_err(|error| describe(&error))
        }
        let Modified { status, statement, .. } = modified;
        self.suppression =
            Some(if statement.is_empty() { status.clone() } else { format!("{status}: {statement}") });
        match modified.r#type.as_str() {
            "vulnerability" => self.vulnerability(&entry(modified)?, out),
            "misconfiguration" => self.misconfiguration(&entry(modified)?, out),
            "secret" => self.secret(&entry(modified)?, out),
            "license" => self.license(&entry(modified)?, out),
            other => Err(Error::invalid(format_args!("unknown kind of suppressed finding `{other}`"))),
        }
    }
}

/// The highest that any source gives, by any version of CVSS.
fn worst_score(found: &Vulnerability) -> Option<f64> {
    let sources: Value = serde_json::from_str(found.scores?.get()).ok()?;
    let scores =
        sources.as_object()?.values().flat_map(|it| ["V2Score", "V3Score", "V40Score"].map(|key| &it[key]));
    scores.filter_map(score).reduce(f64::max)
}

fn is_link(reference: &str) -> bool {
    reference.starts_with("http")
}

/// The primary link, then the others.
fn links<'a>(primary: Option<&'a Text>, others: Option<&'a [Text]>) -> Vec<Reference<'a>> {
    let primary = primary.map(|link| &**link);
    let others = others
        .into_iter()
        .flatten()
        .map(|link| &**link)
        .filter(|link| is_link(link) && Some(*link) != primary);
    primary.into_iter().chain(others).map(Reference::url).collect()
}

/// The advisory's own entry, then the links.
fn advisories<'a>(found: &'a Vulnerability) -> Vec<Reference<'a>> {
    let links = found.references.as_deref().unwrap_or_default();
    let mut references = Vec::with_capacity(links.len() + 2);
    match found.id.as_deref() {
        Some(id) if id.starts_with("CVE-") => references.extend(Reference::cve(id)),
        Some(id) if id.starts_with("NSWG-") => references.extend([
            Reference::new("NSWG", id),
            Reference::url("https://github.com/nodejs/security-wg/tree/master/vuln"),
        ]),
        _ => {}
    }
    references.extend(links.iter().filter(|link| is_link(link)).map(|link| Reference::url(&**link)));
    references
}
