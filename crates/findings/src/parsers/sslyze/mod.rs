//! SSLyze's `--json_out` report, from version 5: each server's protocols, certificates and flaws.

mod certificates;
mod checks;

use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use self::certificates::SELF_SIGNED;
use self::checks::Checks;
use super::fields::parse_instant;
use super::unreached;
use crate::address::url_host;
use crate::draft::{Draft, Output};
use crate::error::Result;
use crate::input::{Head, List, Report};
use crate::{Context, Error, Severity};

#[derive(Deserialize)]
struct Server {
    #[serde(rename = "server_location")]
    location: Option<Location>,
    scan_result: Option<Checks>,
    connectivity_error_trace: Option<String>,
    scan_commands_results: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Location {
    hostname: String,
    ip_address: Option<String>,
    port: u16,
}

/// A target that SSLyze could not parse or resolve.
#[derive(Deserialize)]
struct InvalidTarget {
    server_string: String,
    error_message: String,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    const RESULTS: List = ("server_scan_results", &["date_scans_completed"]);
    const INVALID_TARGETS: List = ("invalid_server_strings", &[]);
    let mut has_target = false;
    Report::document(report, |json| {
        if json.is_empty_report()? {
            return Ok(());
        }
        let read = |list, run: &Head, json: &mut Report| {
            has_target = true;
            if list == RESULTS.0 {
                return emit(json.record()?, run, out);
            }
            let InvalidTarget { server_string, error_message } = json.record()?;
            unreached::address(&server_string, &error_message, out)
        };
        json.lists(&[RESULTS, INVALID_TARGETS], |_, json| json.skip(), read)?.require(RESULTS.0)
    })?;
    if has_target { Ok(()) } else { unreached::any_target("SSLyze's report lists no server.", out) }
}

fn emit(server: Server, run: &Head, out: &mut Output) -> Result {
    if server.scan_commands_results.is_some() {
        return Err(Error::invalid("reports of SSLyze 4 and older are not supported"));
    }
    let location = server.location.ok_or_else(|| Error::invalid("missing field `server_location`"))?;
    let Some(checks) = server.scan_result else {
        let cause = server.connectivity_error_trace.as_deref().and_then(exception);
        let cause = cause.unwrap_or("SSLyze could not connect.");
        return unreached::server(&location.hostname, Some(location.port.into()), cause, out);
    };
    Audit { location, checks, time: parse_instant(run.get("date_scans_completed")?)? }.emit(out)
}

/// The last line of a Python traceback.
fn exception(trace: &str) -> Option<&str> {
    trace.trim_end().lines().next_back()
}

struct Audit {
    location: Location,
    checks: Checks,
    time: String,
}

impl Audit {
    fn emit(&self, out: &mut Output) -> Result {
        let (versions, suites) = self.checks.accepted();
        self.describe(out.finding("TLS Service", "TLS Service Info", Severity::Informational), "", None)
            .attribute("tls_versions", &versions)
            .attribute("cipher_suites", suites)
            .emit()?;
        for version in versions.iter().filter(|version| !matches!(**version, "TLS 1.2" | "TLS 1.3")) {
            let name = format_args!("TLS Version {version} is considered insecure");
            let finding = out.finding(name, "Outdated TLS Version", Severity::Medium);
            let description = "The server uses outdated or insecure tls versions.";
            self.describe(finding, description, Some("Upgrade to a higher tls version."))
                .attribute("outdated_version", version)
                .emit()?;
        }
        for (name, description, mitigation) in self.checks.certificate_problems() {
            let finding = out.finding(name, "Invalid Certificate", Severity::Medium);
            let is_also_expired = name == SELF_SIGNED.0 && self.checks.has_expired_certificate();
            self.describe(finding, description, mitigation)
                .optional_attribute("expired", is_also_expired.then_some(true))
                .emit()?;
        }
        for (flaw, severity) in self.checks.flaws() {
            let finding = out.finding(format_args!("Vulnerable to {flaw}"), "TLS Vulnerability", severity);
            self.describe(finding, &format!("SSLyze's test for {flaw} succeeded."), None).emit()?;
        }
        let Location { hostname, port, .. } = &self.location;
        self.checks.failed().try_for_each(|(check, cause)| {
            unreached::check(check, hostname, Some((*port).into()), cause, out)
        })
    }

    fn describe<'d, 'o>(
        &self,
        finding: Draft<'d, 'o>,
        description: &str,
        mitigation: Option<&str>,
    ) -> Draft<'d, 'o> {
        let Location { hostname, ip_address, port } = &self.location;
        finding
            .field("description", description)
            .field("mitigation", mitigation)
            .field("location", format_args!("{}:{port}", url_host(hostname)))
            .field("identified_at", &self.time)
            .field("osi_layer", "PRESENTATION")
            .field("reference", Value::Null)
            .attribute("hostname", hostname)
            .attribute("ip_addresses", ip_address.as_slice())
            .attribute("port", port)
    }
}
