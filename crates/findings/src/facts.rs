//! What was found, where, and how to fix it: the same few facts, whichever scanner's attributes hold them.

use std::borrow::Cow;
use std::fmt::Write;

use crate::Finding;
use crate::address::{host_and_port, port_of, url_host};
use crate::cell::Cells;
use crate::gap::Gap;
use crate::location::{sarif_file, semgrep_place, uri_path};
use crate::message::{self, is_advisory};
use crate::origin::Origin;
use crate::secrets::{REVOKE, without_login};
use crate::trivy_place::TrivyPlace;

type Text<'a> = Option<Cow<'a, str>>;

/// Each is `None` where it does not apply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts<'a> {
    /// The finding's name, put right where secureCodeBox's is misleading.
    pub title: Cow<'a, str>,
    /// The scanner's rule, or the advisory.
    pub rule: Text<'a>,
    pub package: Text<'a>,
    pub installed: Text<'a>,
    /// The versions that have the fix.
    pub fixed: Text<'a>,
    pub file: Text<'a>,
    pub line: Option<u64>,
    pub end_line: Option<u64>,
    pub host: Text<'a>,
    pub port: Option<u64>,
    /// Set unless it is TCP.
    pub protocol: Text<'a>,
    pub url: Text<'a>,
    pub image: Text<'a>,
    /// A workload, or another named thing such as a bucket in Terraform code.
    pub resource: Text<'a>,
    /// What to do, in the scanner's words.
    pub advice: Text<'a>,
}

impl Finding {
    pub fn facts(&self) -> Facts<'_> {
        Facts::of(self)
    }
}

impl<'a> Facts<'a> {
    fn of(finding: &'a Finding) -> Self {
        let (field, attribute) = (|name| finding.field(name), |name| Cells::attribute(finding, name));
        let mut facts = Self {
            title: finding.name().into(),
            rule: attribute("rule_id").text(),
            package: attribute("package").text(),
            installed: attribute("installed_version").text(),
            fixed: attribute("fixed_version").text(),
            file: attribute("file").text(),
            line: attribute("start_line").number(),
            end_line: attribute("end_line").number(),
            host: attribute("hostname").text(),
            port: attribute("port").or(field("port")).number(),
            protocol: attribute("protocol").text().filter(|protocol| protocol != "tcp"),
            url: None,
            image: attribute("image").text(),
            resource: attribute("resource").text(),
            advice: field("mitigation").text(),
        };
        let location = finding.location().filter(|location| !location.is_empty());
        let origin = Origin::of(finding);
        match origin {
            Some(Origin::Gap) => facts.read_gap(finding),
            Some(Origin::Trivy) => facts.read_trivy(finding),
            Some(Origin::Sarif) => facts.read_sarif(finding),
            Some(Origin::Gitleaks) => {
                (facts.rule, facts.line) = (field("name").text(), attribute("line_number").number());
                facts.title = attribute("description").text().unwrap_or(facts.title);
                facts.advice.get_or_insert(REVOKE.into());
            }
            Some(Origin::Semgrep) => {
                let (file, lines) = semgrep_place(location.unwrap_or_default());
                (facts.rule, facts.file) = (field("name").text(), Some(file.into()));
                (facts.line, facts.end_line) = lines.unzip();
                facts.title =
                    finding.description().and_then(|it| it.lines().next()).map_or(facts.title, Cow::from);
            }
            Some(Origin::SbomVulnerability) => {
                let packages = attribute("packages").texts();
                facts.rule = attribute("id").text();
                facts.package = facts.package.or((!packages.is_empty()).then(|| packages.join(", ").into()));
                if facts.installed.is_some() {
                    // Unlike a scanner's report, an SBOM is often silent about a fix that exists.
                    facts.advice.get_or_insert("The SBOM names no fixed version".into());
                }
            }
            Some(Origin::Nuclei) => {
                facts.rule = attribute("template_id").text();
                let matched = finding.attribute("matched_at").and_then(|it| it.as_str());
                match attribute("type").text().as_deref() {
                    Some("file") => facts.file = matched.map(Cow::from),
                    _ => facts.read_address(matched.or(location)),
                }
            }
            _ => {
                facts.read_rule(origin, finding);
                facts.read_address(location.filter(|it| facts.host.is_some() || it.contains("://")));
            }
        }
        facts.file = attribute("repository_path").text().or(facts.file);
        if origin == Some(Origin::NmapHost) {
            facts.host = location.map(Cow::from);
        }
        facts
    }

    /// For the scanners whose findings are on a host.
    fn read_rule(&mut self, origin: Option<Origin>, finding: &'a Finding) {
        let attribute = |name| Cells::attribute(finding, name);
        match origin {
            Some(Origin::NmapPort) => {
                if let Some(state) = attribute("state").text().filter(|state| state != "open") {
                    let port = self.title.trim_start_matches("Open Port: ");
                    self.title = format!("Port {port} is {state}").into();
                }
            }
            Some(Origin::NmapScript) => self.rule = attribute("script").text(),
            Some(Origin::NmapSmb) => self.rule = Some("smb-protocols".into()),
            Some(Origin::Nikto) => {
                self.rule = attribute("niktoId").number().map(|id| format!("{id:06}").into());
            }
            Some(Origin::Zap) => self.rule = attribute("zap_alertref").or(attribute("zap_pluginid")).text(),
            Some(Origin::KubeHunter) => {
                self.rule = finding.get("reference").and_then(|it| it["id"].as_str()).map(Cow::from);
            }
            Some(Origin::SshCve) => self.rule = Some(finding.name().into()),
            Some(Origin::Wpscan) => {
                self.rule = finding.references().find(|(kind, _)| *kind == "CVE").map(|(_, id)| id.into());
                (self.package, self.fixed) = (attribute("component").text(), attribute("fixed_in").text());
            }
            _ => {}
        }
    }

    /// Takes a URL, `host:port` or a host.
    fn read_address(&mut self, address: Option<&'a str>) {
        let Some(address) = address else { return };
        // secureCodeBox writes an IPv6 address without brackets.
        let bare = self.port.and_then(|port| address.split_once("://")?.1.strip_suffix(&format!(":{port}")));
        let host = bare.filter(|host| host.parse::<std::net::Ipv6Addr>().is_ok());
        self.host = Some(host.unwrap_or(host_and_port(address).0).into());
        self.port = self.port.or(port_of(address));
        self.url =
            address.starts_with("http").then(|| without_login(address)).filter(|url| url.contains("://"));
    }

    fn read_gap(&mut self, finding: &Finding) {
        let Gap { host, port, file, resource } = Gap::of(finding);
        [self.file, self.resource] = [file, resource].map(|it| it.map(Cow::from));
        (self.host, self.port) = (host.map(Cow::from).or(self.host.take()), port.or(self.port));
        if let Some(cause) = finding.description() {
            self.title = format!("{}: {cause}", self.title).into();
        }
    }

    fn read_trivy(&mut self, finding: &'a Finding) {
        let attribute = |name| Cells::attribute(finding, name);
        let place = TrivyPlace::of(finding);
        self.rule = attribute("vulnerabilityId").or(attribute("id")).or(attribute("license")).text();
        self.package = attribute("packageName").text();
        (self.installed, self.fixed) =
            (attribute("installedVersion").text(), attribute("fixedVersion").text());
        self.line = attribute("line").number();
        if self.installed.is_some() {
            // The stored advice names the version "undefined".
            self.advice = None;
        }
        let system = place.target.rsplit_once(" (").filter(|_| place.is_system() && self.package.is_some());
        let artifact = place
            .artifact()
            .filter(|name| place.is_image().unwrap_or(name.contains([':', '@']) && !name.contains("://")));
        self.image = artifact.or(system.map(|(image, _)| image)).map(|image| image.to_owned().into());
        let object = place.object();
        if let Some(object) = object {
            self.resource = Some(object.to_string().into());
        }
        // In place of a file, Trivy may name the image, the object, or a kind of package.
        let is_file = system.is_none()
            && self.image.as_ref() != Some(&place.target)
            && object.is_none_or(|it| place.target != format!("{}/{}", it.kind, it.name))
            && !matches!(&*place.target, "Node.js" | "Python" | "Java" | "Ruby" | "Conda" | "OS Packages");
        self.file = attribute("packagePath").text().or(is_file.then_some(place.target));
    }

    fn read_sarif(&mut self, finding: &'a Finding) {
        let place = sarif_file(finding);
        if finding.location().is_some_and(|it| it.starts_with("http") && it.contains("://")) {
            self.read_address(finding.location().zip(place).and_then(|(whole, url)| whole.get(..url.len())));
        } else if self.file.is_none() && self.resource != place {
            self.file =
                place.and_then(|uri| Some(uri_path(&uri).filter(|it| !it.is_empty())?.into_owned().into()));
        }
        if self.rule.as_deref().is_some_and(is_advisory) {
            self.package = finding.description().and_then(message::package).map(Cow::from);
        }
    }

    /// The package with its version.
    pub fn dependency(&self) -> Option<String> {
        let package = self.package.as_deref()?;
        Some(self.installed.as_ref().map_or_else(|| package.into(), |version| format!("{package} {version}")))
    }

    /// Where the finding is, from the outside in, on one line. Empty if that is not known.
    pub fn place(&self) -> String {
        let server = self.url.as_deref().map(str::to_owned).or_else(|| {
            let host = self.host.as_deref()?;
            let protocol = self.protocol.as_ref().map(|protocol| format!("/{protocol}")).unwrap_or_default();
            Some(self.port.map_or_else(|| host.into(), |port| format!("{}:{port}{protocol}", url_host(host))))
        });
        let parts =
            [server.as_deref(), self.resource.as_deref(), self.image.as_deref(), self.file.as_deref()];
        let mut place = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
        if let (Some(_), Some(line)) = (&self.file, self.line) {
            write!(place, ":{line}").ok();
        }
        place
    }

    /// What to do about it, if the scanner knows.
    pub fn fix(&self) -> Option<Cow<'_, str>> {
        match (&self.fixed, &self.installed) {
            (Some(version), _) => Some(format!("Update to {version}").into()),
            (None, Some(_)) if self.advice.is_none() => Some("No fixed version yet".into()),
            _ => self.advice.as_deref().map(Cow::from),
        }
    }
}
