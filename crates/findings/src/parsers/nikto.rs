//! Nikto's JSON report: an array of hosts, or before 2.5 one bare host.

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::fields::Reference;
use super::unreached;
use crate::address::url_host;
use crate::draft::Output;
use crate::error::Result;
use crate::input::{Head, Report};
use crate::{Context, Error, Severity};

#[derive(Deserialize)]
struct Item {
    id: Value,
    msg: String,
    #[serde(default)]
    url: String,
    method: Option<String>,
    references: Option<String>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    let mut has_host = false;
    Report::records(report, |json| {
        has_host = true;
        let list = ("vulnerabilities", &["host", "ip", "port", "banner", "server_banner"][..]);
        let host = json.lists(
            &[list],
            |_, json| json.skip(),
            |_, host, json| json.record::<Option<Item>>()?.map_or(Ok(()), |item| read(&item, host, out)),
        )?;
        host.require("host").and(host.require("banner").or(host.require("vulnerabilities")))
    })?;
    if has_host { Ok(()) } else { unreached::any_target("Nikto's report lists no host.", out) }
}

fn read(item: &Item, host: &Head, out: &mut Output) -> Result {
    const FAILURES: [&str; 3] = ["ERROR: ", "No web server found", "Unable to connect"];
    let is_failure = item.id == "FAIL";
    // Earlier versions give a failure the id of a test, and secureCodeBox makes a finding of it.
    if !is_failure {
        emit(item, host, out)?;
    }
    if is_failure || FAILURES.iter().any(|start| item.msg.starts_with(start)) {
        let name = host.value("host").as_str().unwrap_or_default();
        unreached::server(name, number(host.value("port"), "port").ok(), &item.msg, out)?;
    }
    Ok(())
}

fn emit(item: &Item, host: &Head, out: &mut Output) -> Result {
    let (id, port) = (number(&item.id, "id")?, number(&host.get("port")?, "port")?);
    let (category, severity) = classify(id);
    let hostname: &str = host.get("host")?;
    let scheme = if matches!(port, 443 | 8443) { "https" } else { "http" };
    let references = item.references.as_deref().filter(|url| !url.is_empty()).map(references);
    out.finding(item.msg.trim_end(), category, severity)
        .field("description", Value::Null)
        .field("location", format_args!("{scheme}://{}{}", url_host(hostname), item.url))
        .field("osi_layer", "NETWORK")
        .attribute("ip_addresses", host.get::<Option<&str>>("ip")?.as_slice())
        .attribute("hostname", hostname)
        .attribute("banner", host.get::<Option<&str>>("banner")?.or(host.get("server_banner")?))
        .attribute("method", &item.method)
        .attribute("port", port)
        .attribute("niktoId", id)
        .attribute("references", references)
        .emit()
}

fn references(link: &str) -> Vec<Reference<'_>> {
    let page = link.split_once(".html").filter(|_| link.starts_with("https://cwe.mitre.org"));
    let weakness = page.and_then(|(page, _)| page.rsplit('/').next()).map(|number| format!("CWE-{number}"));
    [Reference::url(link)].into_iter().chain(weakness.map(|id| Reference::new("CWE", id))).collect()
}

/// Nikto quotes numbers in some versions.
fn number(value: &Value, field: &str) -> Result<u64> {
    let number = crate::cell::Cell::Read(value).number();
    number.ok_or_else(|| Error::invalid(format_args!("field `{field}` is not a number")))
}

/// Nikto has no severities, but gives each kind of test its own range of ids.
fn classify(id: u64) -> (&'static str, Severity) {
    match id {
        0..100_000 => ("Potential Vulnerability", Severity::High),
        300_000..400_000 => ("Embedded Device", Severity::Informational),
        521_000 => ("Path Traversal", Severity::High),
        500_017..600_000 | 800_000..900_000 => ("Identified Software", Severity::Informational),
        600_000..700_000 => ("Outdated Software", Severity::Medium),
        740_001 => ("Potential Backup File", Severity::Informational),
        999_100 => ("Uncommon Header", Severity::Informational),
        999_102 => ("X-XSS-Protection", Severity::Low),
        999_103 => ("X-Content-Type-Options Header", Severity::Informational),
        999_957 => ("X-Frame-Options Header", Severity::Low),
        999_996 => ("robots.txt", Severity::Informational),
        _ => ("Nikto Finding", Severity::Informational),
    }
}
