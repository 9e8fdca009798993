//! For each scanner, which fields of a finding say what was found and where.
//!
//! Lines, ratings, messages, times, signed links and an image's tag are never among them. Users keep
//! fingerprints, so the form of a rule's first key must not change without need.

use std::collections::BTreeMap;

use super::{Keys, tool_fingerprint};
use crate::address::{host_and_port, image_repository, split_scheme};
use crate::cell::{Cell, Cells};
use crate::gap::Gap;
use crate::location::{sarif_file, semgrep_place};
use crate::message::{self, is_advisory};
use crate::origin::Origin;
use crate::secrets::{self, MASK, code_digest, secret_digest, without_login};
use crate::trivy_place::{ARTIFACT, SCHEME, TrivyPlace};

pub(super) fn apply(origin: Origin, finding: &impl Cells, keys: &mut Keys) {
    let (field, attribute) = (|name| finding.field(name), |name| finding.attribute(name));
    match origin {
        Origin::NmapHost | Origin::NmapPort | Origin::NmapScript | Origin::NmapSmb => {
            nmap(origin, finding, keys);
        }
        Origin::Trivy => trivy(finding, keys),
        Origin::Gitleaks => gitleaks(finding, keys),
        Origin::Sarif => sarif(finding, keys),
        Origin::Nuclei => nuclei(finding, keys),
        Origin::Tool => tool(finding, keys),
        Origin::Gap => keys.add("incomplete", (field("name"), Gap::of(finding))),
        Origin::Semgrep => {
            let location = field("location").text().unwrap_or_default();
            let width = attribute("width").number().map(|it| it.to_string());
            let details = [detail(attribute("package")), width, detail(attribute("code_digest"))];
            keys.refine("semgrep-json", (field("name"), semgrep_place(&location).0), &details);
        }
        Origin::SbomVulnerability => {
            let packages = sorted(attribute("packages").texts());
            keys.refine("sbom-cyclonedx", ("vulnerability", attribute("id")), &[packages]);
        }
        Origin::Sbom => {
            let name = field("name").text().unwrap_or_default();
            keys.add(
                "sbom-cyclonedx",
                image_repository(&without_login(name.trim_start_matches("SBOM for "))),
            );
        }
        Origin::Zap => {
            // One plugin raises several alerts. Only newer reports number them.
            let plugin = (url(field("location")), attribute("zap_pluginid"));
            if let Some(alert) = attribute("zap_alertref").text() {
                keys.add("zap", (&plugin, "alertRef", alert));
            }
            keys.add("zap", (&plugin, field("name").text().map(|name| message::without_tags(&name))));
        }
        Origin::Nikto => {
            let test = (url(field("location")), attribute("port"), attribute("niktoId"), attribute("method"));
            keys.refine("nikto-json", test, &[field("name").text().and_then(|it| message::header(&it))]);
        }
        Origin::Ffuf => {
            let input = attribute("input").value();
            // FFUFHASH differs in every run.
            let keywords = input.as_object().into_iter().flatten().filter(|(name, _)| *name != "FFUFHASH");
            let keywords = Vec::from_iter(keywords.collect::<BTreeMap<_, _>>());
            keys.add("ffuf-json", (url(field("location")), keywords));
        }
        Origin::KubeHunter => {
            let location = field("location").text().unwrap_or_default();
            let place = location.trim_start_matches("tcp://");
            // The pod's name is new in each run.
            let place = if place.starts_with("Local to Pod") { "localhost" } else { place };
            keys.add("kube-hunter-json", (place, field("name"), attribute("kubeHunterRule")));
        }
        Origin::SshService | Origin::SshPolicy | Origin::SshCve => {
            let algorithms = attribute("algorithms").texts();
            let names = algorithms.iter().filter_map(|it| it.split(' ').next().map(str::to_owned)).collect();
            let port = field("port").or(attribute("port")).number().map(|port| port.to_string());
            keys.refine("ssh-audit-json", (field("location"), field("name"), sorted(names)), &[port]);
        }
        Origin::Sslyze => {
            let (server, name) = ((attribute("hostname"), attribute("port")), field("name").text());
            let problem = attribute("outdated_version").text().or(name).unwrap_or_default();
            match problem.trim_start_matches("Vulnerable to ") {
                "TLS Service" => keys.add("sslyze-json", server),
                problem => keys.add("sslyze-json", (server, problem)),
            }
            // Earlier releases named a self-signed certificate that has expired after its date.
            if attribute("expired").is_true() {
                keys.add("sslyze-json", (server, "Expired Certificate"));
            }
        }
        Origin::Wpscan => wpscan(finding, keys),
        // The account is the finding: whichever password was guessed, it is a weak one.
        Origin::Ncrack => keys.add("ncrack-xml", (field("location"), attribute("username"))),
        Origin::GitRepoScanner => keys.add("git-repo-scanner-json", (field("name"), attribute("web_url"))),
        Origin::Screenshot => keys.add("screenshot-png", url(field("location"))),
        Origin::Subfinder => keys.add("subfinder-json", attribute("hostname")),
        Origin::Whatweb => keys.add("whatweb-json", url(field("location"))),
    }
}

fn detail(cell: Cell) -> Option<String> {
    cell.text().map(String::from)
}

/// The same whether or not the finding was stored masked.
fn url(cell: Cell) -> Option<String> {
    cell.text().map(|url| without_login(&secrets::text(&url)).into())
}

fn sorted(mut names: Vec<String>) -> Option<String> {
    names.sort();
    (!names.is_empty()).then(|| names.join("\n"))
}

fn tool(finding: &impl Cells, keys: &mut Keys) {
    let named = ["tool", "rule_id", "resource", "hostname", "port", "file", "package", "installed_version"];
    let (image, secret) = (finding.attribute("image").text(), detail(finding.attribute("secret_digest")));
    // A few digits may well be those of another secret too.
    keys.is_singular = secret.as_ref().is_some_and(|digest| digest.len() >= 4);
    let base = (named.map(|name| finding.attribute(name)), image.as_deref().map(image_repository));
    keys.refine("tool", base, &[secret]);
}

/// A name that was the target outlasts the address that it has today. The parser sets `host_id` where the
/// name is not enough: for a reverse name, and for each address of a name.
fn nmap(origin: Origin, finding: &impl Cells, keys: &mut Keys) {
    let attribute = |name| finding.attribute(name);
    let location = finding.field("location").text().unwrap_or_default();
    // secureCodeBox writes an IPv6 address without brackets.
    let (host, port) = match split_scheme(&location).and_then(|(_, rest)| rest.rsplit_once(':')) {
        Some((host, port)) => (host.trim_matches(['[', ']']), port.parse::<u16>().ok()),
        None => (&*location, None),
    };
    for host in attribute("host_id").text().as_deref().into_iter().chain([host]) {
        match origin {
            Origin::NmapPort => keys.add("nmap-xml", (host, attribute("protocol"), port, attribute("state"))),
            Origin::NmapSmb => keys.add("nmap-xml", (host, "smb", attribute("smb_protocol_version"))),
            Origin::NmapScript => {
                let protocol = location.split(':').next().filter(|scheme| *scheme != "ftp").unwrap_or("tcp");
                keys.add("nmap-xml", (host, protocol, port, attribute("script")));
                // secureCodeBox puts each script on the host's first port.
                keys.add("nmap-xml", (host, attribute("script")));
            }
            _ => keys.add("nmap-xml", host),
        }
    }
}

fn trivy(finding: &impl Cells, keys: &mut Keys) {
    let place = TrivyPlace::of(finding);
    let has_package = finding.attribute("installedVersion").exists();
    let is_image = (has_package && place.is_system()) || place.artifact() == Some(&place.target);
    let target = if is_image { image_repository(&place.target) } else { &place.target };
    if let Some(object) = place.object() {
        return trivy_item(finding, (object, target), keys);
    }
    let Some(artifact) = place.artifact().map(without_login) else {
        return trivy_item(finding, [SCHEME, target], keys);
    };
    // A folder's name has no tag. A finding that does not say what was scanned is taken for an image's.
    if place.is_image() == Some(false) {
        trivy_item(finding, [&format!("{ARTIFACT}{artifact}"), target], keys);
    }
    trivy_item(finding, [&[ARTIFACT, image_repository(&artifact)].concat(), target], keys);
}

fn trivy_item(finding: &impl Cells, place: impl serde::Serialize, keys: &mut Keys) {
    const FAMILY: &str = "trivy-json";
    let attribute = |name| finding.attribute(name);
    let (id, package) = (attribute("vulnerabilityId").or(attribute("id")), attribute("packageName"));
    if attribute("license").exists() {
        keys.add(FAMILY, (place, attribute("license"), package, attribute("packagePath")));
    } else if package.exists() {
        for path in [attribute("packagePath"), Cell::Absent] {
            keys.add(FAMILY, (&place, id, package, attribute("installedVersion"), path));
        }
    } else if attribute("match").exists() || attribute("match_digest").exists() {
        let line = detail(attribute("match_digest")).or(attribute("match").text().map(|it| code_digest(&it)));
        keys.refine(FAMILY, (place, id), &[line, detail(attribute("code_digest"))]);
    } else {
        let objects = finding.field("name").text().and_then(|name| message::objects(&name));
        keys.refine(FAMILY, (place, id), &[objects, detail(attribute("resource"))]);
    }
}

/// A secret is the same in whichever commit it turns up. Where the report hides it, its commit and
/// its shape stand in.
fn gitleaks(finding: &impl Cells, keys: &mut Keys) {
    const FAMILY: &str = "gitleaks-json";
    let attribute = |name| finding.attribute(name);
    let leak = (finding.field("name"), attribute("file"));
    let shown = attribute("offender").text().filter(|secret| secret != MASK);
    if let Some(secret) = detail(attribute("secret_digest")).or(shown.map(|it| secret_digest(&it))) {
        // A few digits may well be those of another secret too.
        keys.is_singular = secret.len() >= 4;
        keys.add(FAMILY, (leak, "secret", secret));
    }
    let commit = attribute("commit").text().unwrap_or_default();
    keys.refine(FAMILY, (leak, commit.rsplit('/').next()), &[detail(attribute("secret_shape"))]);
}

fn sarif(finding: &impl Cells, keys: &mut Keys) {
    let attribute = |name| finding.attribute(name);
    let message = message::without_secrets(&finding.field("description").text().unwrap_or_default());
    let subject = match attribute("rule_id").text() {
        Some(rule) if is_advisory(&rule) => message::package(&message).map(str::to_owned),
        Some(_) => message::objects(&message),
        // Nothing else says what was found.
        None => Some(message),
    };
    let own = ["fingerprints", "partial_fingerprints"].map(|name| attribute(name).value());
    let own =
        detail(attribute("fingerprint_digest")).or_else(|| tool_fingerprint(own.iter().map(|it| &**it)));
    let file = sarif_file(finding);
    let details = [subject, own, detail(attribute("resource")), detail(attribute("code_digest"))];
    keys.refine(
        "sarif",
        (attribute("tool"), attribute("rule_id"), file.as_deref().map(without_login)),
        &details,
    );
}

fn nuclei(finding: &impl Cells, keys: &mut Keys) {
    let attribute = |name| finding.attribute(name);
    let matched_at = url(attribute("matched_at"));
    let target = url(finding.field("location")).or(matched_at.clone());
    // Templates put random strings in the query.
    let page = matched_at.as_deref().and_then(|url| url.split('?').next());
    let host = target.as_deref().map(host_and_port);
    // What a callback carries is new each time.
    let extracted = secrets::extracted_digest(attribute("extracted_results").texts());
    let extracted =
        detail(attribute("secret_digest")).or(extracted).filter(|_| !attribute("interaction").is_true());
    let details = [extracted, detail(attribute("extractor_name")), detail(attribute("fuzzing_parameter"))];
    keys.refine("nuclei-json", (attribute("template_id"), host, page, attribute("matcher_name")), &details);
}

fn wpscan(finding: &impl Cells, keys: &mut Keys) {
    const FAMILY: &str = "wpscan-json";
    let (name, location) = (finding.field("name").text().unwrap_or_default(), url(finding.field("location")));
    if finding.attribute("component").exists() {
        // The database rewrites a title as it learns which versions are affected.
        let references = finding.field("references").value();
        let entry = references.as_array().into_iter().flatten().find(|it| it["type"] == "WPVULNDB");
        return keys.add(FAMILY, (location, entry.and_then(|it| it["value"].as_str()).unwrap_or(&name)));
    }
    match name.strip_prefix("WordPress finding '") {
        Some(kind) => keys.add(FAMILY, (kind.trim_end_matches('\''), location)),
        None if name == "WordPress Service" => keys.add(FAMILY, location),
        None => keys.add(FAMILY, (name, location)),
    }
}
