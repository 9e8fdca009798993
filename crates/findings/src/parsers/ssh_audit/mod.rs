//! ssh-audit's `-j` report: each server, its recommendations and its CVEs.

mod exceptions;

use std::io::Read;
use std::net::IpAddr;

use serde::Deserialize;
use serde_json::{Map, Value};

use self::exceptions::{MARK, QuotedExceptions};
use super::fields::Reference;
use super::unreached;
use crate::address::{host_and_port, url_host};
use crate::draft::Output;
use crate::error::Result;
use crate::input::{Report, describe};
use crate::{Context, Error, Severity};

const NO_ALGORITHMS: &str = "The server did not list its algorithms.";

#[derive(Deserialize)]
struct Server {
    target: String,
    banner: Banner,
    key: Option<Value>,
    enc: Option<Value>,
    mac: Option<Value>,
    kex: Option<Value>,
    compression: Option<Value>,
    fingerprints: Option<Value>,
    additional_notes: Option<Value>,
    cves: Option<Vec<Cve>>,
    /// By level, then action, then kind of algorithm.
    recommendations: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Banner {
    raw: Option<String>,
    protocol: Option<Value>,
    software: Option<String>,
}

#[derive(Deserialize)]
struct Cve {
    name: String,
    description: Option<String>,
    cvssv2: f64,
}

#[derive(Deserialize)]
struct Algorithm<'a> {
    name: &'a str,
    notes: Option<&'a str>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    let mut is_empty = true;
    // A server that broke off. The message that says why comes next.
    let mut unfinished: Option<Server> = None;
    Report::records(&mut QuotedExceptions::new(report), |json| {
        if json.peek()? == Some(b'"') {
            is_empty = false;
            return emit_exception(&json.record::<String>()?, unfinished.take().as_ref(), out);
        }
        let Some(server) = json.record_unless_empty::<Server>()? else { return Ok(()) };
        is_empty = false;
        miss_unexplained(unfinished.take().as_ref(), out)?;
        if !server.is_unfinished() || server.banner.raw.as_ref().is_some_and(|banner| !banner.is_empty()) {
            emit(&server, out)?;
        }
        unfinished = Some(server).filter(Server::is_unfinished);
        Ok(())
    })?;
    if is_empty {
        return unreached::any_target("ssh-audit's report lists no server.", out);
    }
    miss_unexplained(unfinished.as_ref(), out)
}

fn miss_unexplained(unfinished: Option<&Server>, out: &mut Output) -> Result {
    unfinished.map_or(Ok(()), |server| server.miss(NO_ALGORITHMS, out))
}

fn emit_exception(message: &str, unfinished: Option<&Server>, out: &mut Output) -> Result {
    let cause = message.strip_prefix(MARK).ok_or_else(|| Error::invalid("expected a JSON object"))?.trim();
    let refused = cause.strip_prefix("cannot connect to ").and_then(|rest| rest.split_once(" port "));
    match (refused, unfinished) {
        (Some((host, rest)), _) => {
            miss_unexplained(unfinished, out)?;
            unreached::server(host, rest.split(':').next().and_then(|port| port.parse().ok()), cause, out)
        }
        (None, Some(server)) => server.miss(cause, out),
        (None, None) => unreached::server("", None, cause, out),
    }
}

impl Server {
    fn address(&self) -> (&str, &str) {
        // ssh-audit appends the port even to a bare IPv6 address.
        let (host, port) = self.target.rsplit_once(':').unwrap_or((&self.target, "22"));
        (host_and_port(host).0, port)
    }

    fn is_unfinished(&self) -> bool {
        [&self.kex, &self.key, &self.enc, &self.mac].iter().all(|algorithms| algorithms.is_none())
            && self.recommendations.as_ref().is_some_and(Map::is_empty)
    }

    fn miss(&self, cause: &str, out: &mut Output) -> Result {
        let (host, port) = self.address();
        unreached::server(host, port.parse().ok(), cause, out)
    }
}

fn emit(server: &Server, out: &mut Output) -> Result {
    let recommendations = server.recommendations.as_ref().ok_or_else(|| {
        Error::invalid(
            "it has no `recommendations`, so weak algorithms would be missed: use a later ssh-audit",
        )
    })?;
    let (host, port) = server.address();
    let is_address = host.parse::<IpAddr>().is_ok();
    let location = format!("ssh://{}", url_host(host));
    out.finding("SSH Service", "SSH Service", Severity::Informational)
        .field("description", "Information about Used SSH Algorithms")
        .field("location", &location)
        .field("osi_layer", "APPLICATION")
        .field("port", port)
        .attribute("hostname", (!is_address).then_some(host))
        .attribute("ip_address", is_address.then_some(host))
        .attribute("server_banner", &server.banner.raw)
        .attribute("ssh_version", &server.banner.protocol)
        .attribute("ssh_lib_cpe", &server.banner.software)
        .attribute("key_algorithms", &server.key)
        .attribute("encryption_algorithms", &server.enc)
        .attribute("mac_algorithms", &server.mac)
        .attribute("compression_algorithms", &server.compression)
        .attribute("key_exchange_algorithms", &server.kex)
        .attribute("fingerprints", &server.fingerprints)
        .optional_attribute("additional_notes", server.additional_notes.as_ref())
        .emit()?;

    for (level, actions) in recommendations {
        for (action, kinds) in members(actions)? {
            for (kind, algorithms) in members(kinds)? {
                let algorithms =
                    Vec::<Algorithm>::deserialize(algorithms).map_err(|error| describe(&error))?;
                let [name, description, mitigation] = wording(action, kind)?;
                out.finding(name, "SSH Policy Violation", severity(level)?)
                    .field("description", description)
                    .field("mitigation", mitigation)
                    .field("location", &location)
                    .attribute("algorithms", algorithms.iter().map(Algorithm::label).collect::<Vec<_>>())
                    .attribute("port", port)
                    .attribute("scanner_severity", level)
                    .emit()?;
            }
        }
    }
    server.cves.iter().flatten().try_for_each(|cve| {
        out.finding(&cve.name, "SSH Violation", Severity::of_score(cve.cvssv2))
            .field("description", &cve.description)
            .field("location", &location)
            .field("references", Reference::cve(&cve.name))
            .attribute("port", port)
            .attribute("cvssv2", cve.cvssv2)
            .emit()
    })
}

impl Algorithm<'_> {
    fn label(&self) -> String {
        match self.notes {
            None | Some("") => self.name.to_owned(),
            Some(notes) => format!("{} (Note: {notes})", self.name),
        }
    }
}

fn members(value: &Value) -> Result<&Map<String, Value>> {
    value.as_object().ok_or_else(|| Error::invalid("expected objects inside `recommendations`"))
}

fn severity(level: &str) -> Result<Severity> {
    if level == "informational" { Ok(Severity::Low) } else { super::fields::severity(level) }
}

/// A recommendation's name, description and mitigation.
fn wording(action: &str, kind: &str) -> Result<[String; 3]> {
    let (title, short, long) = match kind {
        "kex" => ("KEX", "KEX", "key exchange"),
        "key" => ("Key", "key", "key"),
        "mac" => ("MAC", "MAC", "message authentication code"),
        "enc" => ("Encryption", "encryption", "encryption"),
        other => (other, other, other),
    };
    let discouraged =
        if kind == "enc" { "Encryption algorithms are".into() } else { format!("{long} algorithms") };
    Ok(match action {
        "del" => [
            format!("Insecure SSH {title} Algorithms"),
            format!("Discouraged SSH {discouraged} in use"),
            format!("Remove these {short} algorithms"),
        ],
        "chg" => [
            format!("SSH {title} Algorithms must be changed"),
            format!("Weak SSH {long} algorithms in use"),
            format!("Change these {short} algorithms"),
        ],
        "add" => [
            format!("SSH {title} Algorithms must be added"),
            format!("SSH {long} algorithms missing"),
            format!("Add these {short} algorithms"),
        ],
        other => return Err(Error::invalid(format_args!("unknown recommendation `{other}`"))),
    })
}
