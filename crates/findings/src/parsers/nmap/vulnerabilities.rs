//! The vulnerabilities that nmap's scripts report: the CVEs of `vulners`, and the verdicts of the
//! scripts that test for one flaw each.

use std::collections::BTreeMap;

use super::host::{Host, Port};
use crate::Severity;
use crate::draft::{Draft, Output};
use crate::error::Result;
use crate::input::Element;
use crate::parsers::fields::Reference;

/// The software that each CVE was listed for, and its score.
type Cves<'a> = BTreeMap<&'a str, (String, Option<f64>)>;

pub(super) fn report_vulners(
    script: Element,
    output: &str,
    host: &Host,
    port: &Port,
    out: &mut Output,
) -> Result {
    let mut cves = tabled_cves(script)?;
    if cves.is_empty() {
        cves = printed_cves(output);
    }
    for (id, (software, score)) in cves {
        let (package, version) = package_and_version(&software);
        let version = version.or(port.version.as_deref());
        let severity = score.map_or(Severity::Medium, Severity::of_score);
        let finding = out.finding(format_args!("{id} in {package}"), "Vulnerability", severity);
        place(finding, host, Some(port))
            .field("description", format_args!("Vulners lists {id} for {software}."))
            .field("mitigation", format_args!("Update {package} to a release that fixes {id}."))
            .field("references", Reference::cve(id))
            .attribute("tool", "vulners")
            .attribute("rule_id", id)
            .attribute("package", package)
            .attribute("installed_version", version)
            .attribute("cvss_score", score)
            .emit()?;
    }
    Ok(())
}

fn tabled_cves(script: Element<'_>) -> Result<Cves<'_>> {
    let mut cves = Cves::new();
    for list in script.all("table") {
        let software = list.attribute("key")?.unwrap_or_default();
        for entry in list.all("table") {
            add(&mut cves, &software, value(entry, "id").unwrap_or_default(), value(entry, "cvss"));
        }
    }
    Ok(cves)
}

/// Early versions of the script write no tables.
fn printed_cves(output: &str) -> Cves<'_> {
    let (mut cves, mut software) = (Cves::new(), "");
    for line in output.lines().map(str::trim) {
        let mut words = line.split_whitespace();
        match line.strip_suffix(':') {
            Some(heading) => software = heading,
            None => add(&mut cves, software, words.next().unwrap_or_default(), words.next()),
        }
    }
    cves
}

/// Most entries are exploits and bulletins, which repeat a CVE. A CVE is repeated for each alias of a product.
fn add<'a>(cves: &mut Cves<'a>, software: &str, id: &'a str, score: Option<&str>) {
    if id.starts_with("CVE-") {
        let score = score.and_then(parse_score);
        let (_, highest) = cves.entry(id).or_insert_with(|| (software.to_owned(), score));
        if score > *highest {
            *highest = score;
        }
    }
}

/// Splits `cpe:/a:openbsd:openssh:7.4` or `OpenSSH 7.4`.
fn package_and_version(software: &str) -> (&str, Option<&str>) {
    let split = match software.strip_prefix("cpe:/") {
        Some(cpe) => {
            let product = cpe.splitn(3, ':').last().unwrap_or(cpe);
            product.split_once(':').ok_or(product)
        }
        None => software.rsplit_once(' ').ok_or(software),
    };
    split.map_or_else(|package| (package, None), |(package, version)| (package, Some(version)))
}

/// Reads the tables that nmap's `vulns` library writes, one for each flaw.
pub(super) fn report_verdicts(script: Element, host: &Host, port: Option<&Port>, out: &mut Output) -> Result {
    for flaw in script.all("table") {
        let unscored = match value(flaw, "state") {
            Some(state) if state.starts_with("VULNERABLE") => Severity::High,
            Some("LIKELY VULNERABLE") => Severity::Medium,
            _ => continue,
        };
        let id = flaw.attribute("key")?.filter(|key| key.starts_with("CVE-")).or(script.attribute("id")?);
        let score =
            keyed(flaw, "scores").and_then(|scores| value(scores, "CVSSv3").or(value(scores, "CVSSv2")));
        let score = score.and_then(parse_score);
        let title = value(flaw, "title").or(id.as_deref()).unwrap_or_default();
        place(out.finding(title, "Vulnerability", score.map_or(unscored, Severity::of_score)), host, port)
            .field(
                "description",
                keyed(flaw, "description").and_then(|it| it.child("elem")).map(Element::text),
            )
            .attribute("tool", "nmap")
            .attribute("rule_id", &id)
            .optional_attribute("cvss_score", score)
            .emit()?;
    }
    Ok(())
}

fn place<'d, 'o>(finding: Draft<'d, 'o>, host: &Host, port: Option<&Port>) -> Draft<'d, 'o> {
    let location = port.map(|port| host.location(port).to_string());
    finding
        .field("location", location.as_deref().unwrap_or(&host.label))
        .field("osi_layer", "APPLICATION")
        .attribute("hostname", host.lasting_name())
        .attribute("ip_addresses", &host.addresses)
        .optional_attribute("port", port.map(|port| port.number))
        .postpone(super::SCRIPTS)
}

/// A vector may follow the number.
fn parse_score(text: &str) -> Option<f64> {
    text.split(' ').next()?.parse().ok().filter(|score| crate::parsers::fields::SCORES.contains(score))
}

fn keyed<'a>(table: Element<'a>, key: &str) -> Option<Element<'a>> {
    table.children().find(|child| child.attribute("key").is_ok_and(|it| it.as_deref() == Some(key)))
}

fn value<'a>(table: Element<'a>, key: &str) -> Option<&'a str> {
    keyed(table, key).map(Element::text)
}
