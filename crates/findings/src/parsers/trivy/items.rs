//! Trivy's four kinds of finding.

use serde::Deserialize;

use crate::Error;
use crate::draft::{Draft, Output};
use crate::error::Result;
use crate::input::Head;
use crate::parsers::fields::{Reference, Text, severity};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Vulnerability<'a> {
    #[serde(borrow)]
    severity: Text<'a>,
    #[serde(rename = "VulnerabilityID")]
    id: Option<Text<'a>>,
    pkg_name: Text<'a>,
    pkg_path: Option<Text<'a>>,
    installed_version: Option<Text<'a>>,
    fixed_version: Option<Text<'a>>,
    status: Option<Text<'a>>,
    title: Option<Text<'a>>,
    description: Option<Text<'a>>,
    #[serde(rename = "PrimaryURL")]
    primary_url: Option<Text<'a>>,
    references: Option<Vec<Text<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Misconfiguration<'a> {
    #[serde(borrow)]
    severity: Text<'a>,
    #[serde(rename = "ID")]
    id: Text<'a>,
    title: Text<'a>,
    message: Text<'a>,
    description: Option<Text<'a>>,
    resolution: Option<Text<'a>>,
    status: Option<Text<'a>>,
    #[serde(rename = "PrimaryURL")]
    primary_url: Option<Text<'a>>,
    references: Option<Vec<Text<'a>>>,
    cause_metadata: Cause,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Cause {
    resource: Option<String>,
    start_line: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Secret<'a> {
    #[serde(borrow)]
    severity: Text<'a>,
    #[serde(rename = "RuleID")]
    rule: Option<Text<'a>>,
    title: Option<Text<'a>>,
    start_line: Option<i64>,
    r#match: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct License<'a> {
    #[serde(borrow)]
    severity: Text<'a>,
    name: Text<'a>,
    category: Option<Text<'a>>,
    pkg_name: Text<'a>,
    file_path: Text<'a>,
    link: Text<'a>,
}

/// Where a result's findings were made.
pub(super) struct Origin<'a> {
    location: &'a str,
    /// Set in reports of `trivy k8s`, whose vulnerabilities secureCodeBox gives another shape.
    cluster: Option<&'a str>,
    target: &'a str,
    class: &'a str,
    kind: &'a str,
    /// What stays the same from one build of an image to the next.
    identity: [&'a str; 2],
}

impl<'a> Origin<'a> {
    pub fn new(location: &'a str, cluster: Option<&'a str>, result: &'a Head) -> Result<Self> {
        let optional = |key| result.get::<Option<&str>>(key).map(Option::unwrap_or_default);
        let target = result.get("Target")?;
        Ok(Self {
            identity: [location, target].map(without_version),
            location,
            cluster,
            target,
            class: optional("Class")?,
            kind: optional("Type")?,
        })
    }

    fn describe<'d, 'o>(&self, finding: Draft<'d, 'o>, severity: &str) -> Draft<'d, 'o> {
        let Self { location, cluster, target, class, kind, .. } = self;
        let finding = finding.field("location", location).attribute("scanner_severity", severity);
        match cluster {
            Some(cluster) => finding
                .attribute("foundIn", format_args!("Target: '{target}' / Class: '{class}' / Type: '{kind}'"))
                .attribute("clusterName", cluster),
            None => finding.field("osi_layer", "NOT_APPLICABLE").attribute("foundIn", target),
        }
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
        let category = match (self.cluster, self.kind) {
            (Some(_), _) => "Vulnerability",
            (None, "npm" | "node-pkg" | "yarn" | "pnpm" | "bun") => "NPM Package Vulnerability",
            (None, _) => "Image Vulnerability",
        };
        let untitled = format_args!(
            "Vulnerability in Dependency {package} ({})",
            installed.as_deref().unwrap_or("unknown")
        );
        let name: &dyn std::fmt::Display = found.title.as_ref().map_or(&untitled, |title| title);
        let finding = self.describe(out.finding(name, category, severity(&found.severity)?), &found.severity);
        let finding = if self.cluster.is_some() {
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
            .optional_attribute("references", found.references.as_ref())
            .emit()
    }

    pub fn misconfiguration(&self, found: &Misconfiguration, out: &mut Output) -> Result {
        let Misconfiguration { id, title, message, cause_metadata: cause, .. } = found;
        // `--include-non-failures` also lists the checks that passed.
        if matches!(found.status.as_deref(), Some("PASS" | "EXCEPTION")) {
            return Ok(());
        }
        let finding =
            out.finding(format_args!("{title}({message})"), "Misconfiguration", severity(&found.severity)?);
        self.describe(finding, &found.severity)
            .field("description", &found.description)
            .field("mitigation", &found.resolution)
            .field("references", links(found.primary_url.as_ref(), found.references.as_deref()))
            .attribute("id", id)
            .optional_attribute("references", found.references.as_ref())
            .optional_attribute("line", cause.start_line)
            .emit()
    }

    pub fn secret(&self, found: &Secret, out: &mut Output) -> Result {
        let name = found.title.as_deref().unwrap_or("Secret");
        self.describe(out.finding(name, "Secret", severity(&found.severity)?), &found.severity)
            .field("description", format_args!("Found a secret in {}", self.target))
            .field("mitigation", "Revoke the secret, then remove it.")
            .attribute("id", &found.rule)
            .attribute("line", found.start_line)
            // Trivy has masked the secret itself.
            .attribute("match", &found.r#match)
            .emit()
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
}

/// `registry:5000/app`, from that with `:TAG`, `@DIGEST` or ` (alpine 3.19)` after it.
fn without_version(name: &str) -> &str {
    let last = name.rfind('/').map_or(0, |slash| slash + 1);
    let cuts = [":", "@", " ("].into_iter().filter_map(|mark| name[last..].find(mark));
    cuts.min().map_or(name, |cut| &name[..last + cut])
}

/// The primary link, then the others.
fn links<'a>(primary: Option<&'a Text>, others: Option<&'a [Text]>) -> Vec<Reference<'a>> {
    let primary = primary.map(|link| &**link);
    let others = others.into_iter().flatten().map(|link| &**link).filter(|link| Some(*link) != primary);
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
    references.extend(links.iter().map(|link| Reference::url(&**link)));
    references
}
