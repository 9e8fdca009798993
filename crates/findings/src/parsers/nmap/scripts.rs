//! What the scripts found that ran on a host or a port.

use serde_json::Number;

use super::host::{Host, Port};
use super::{SCRIPTS, vulnerabilities};
use crate::draft::Output;
use crate::error::Result;
use crate::input::Element;
use crate::parsers::unreached;
use crate::{Error, Severity};

/// How the output of a script that crashed starts.
const FAILED: &str = "ERROR: ";

pub(super) fn report_port(host: &Host, port: &Port, out: &mut Output) -> Result {
    let number = port.number;
    for script in port.element.all("script") {
        let [id, output] = script.attributes(["id", "output"])?.map(Option::unwrap_or_default);
        let scheme = if id == "ftp-anon" || number == 21 { "ftp" } else { &port.protocol };
        let category = scheme.to_uppercase();
        let finding = match &*id {
            "ftp-anon" | "vulners" if output.starts_with(FAILED) => {
                unreached::check(&id, host.lasting_name(), Some(number.into()), &output, out)?;
                continue;
            }
            "banner" => out
                .finding("Server banner found", &category, Severity::Informational)
                .field("description", format_args!("Port {number} displays banner"))
                .attribute("banner", &output),
            "ftp-anon" if output.contains("Anonymous FTP login allowed") => out
                .finding("Anonymous FTP Login possible", &category, Severity::Medium)
                .field("description", format_args!("Port {number} allows anonymous FTP login")),
            "vulners" => {
                vulnerabilities::report_vulners(script, &output, host, port, out)?;
                continue;
            }
            _ => {
                vulnerabilities::report_verdicts(script, host, Some(port), out)?;
                continue;
            }
        };
        finding
            .field("location", format_args!("{scheme}://{}:{number}", host.authority))
            .field("osi_layer", "NETWORK")
            .attribute("script", &id)
            .optional_attribute("host_id", host.id.as_ref())
            .postpone(SCRIPTS)
            .emit()?;
    }
    Ok(())
}

pub(super) fn report_host(
    scripts: Element,
    host: &Host,
    smb_port: Option<&Port>,
    out: &mut Output,
) -> Result {
    scripts.all("script").try_for_each(|script| {
        let [id, output] = script.attributes(["id", "output"])?.map(Option::unwrap_or_default);
        match (&*id, smb_port) {
            ("smb-protocols", _) if output.starts_with(FAILED) => {
                unreached::check(&id, host.lasting_name(), smb_port.map(|it| it.number.into()), &output, out)
            }
            ("smb-protocols", Some(port)) => report_smb(script, host, port, out),
            _ => vulnerabilities::report_verdicts(script, host, None, out),
        }
    })
}

fn report_smb(script: Element, host: &Host, port: &Port, out: &mut Output) -> Result {
    for dialect in script.all("table").flat_map(|table| table.all("elem")).map(Element::text) {
        let (version, severity) = smb_version(dialect)?;
        let (name, which) = match severity {
            Severity::High => ("Dangerous Protocol Version Finding SMBv", "an old version: SMBv"),
            Severity::Medium => ("Dangerous Protocol Version Finding v", "an old version: "),
            Severity::Low => ("Protocol Version Finding v", "an old version: "),
            _ => ("Protocol Version Finding v", "version: "),
        };
        let description = format!("Port {} is open using SMB protocol with {which}{version}", port.number);
        let finding = out.finding(format_args!("SMB {name}{version}"), "SMB", severity);
        host.describe(port, finding.field("description", description))
            .attribute("scripts", dialect)
            .attribute("smb_protocol_version", &version)
            .postpone(SCRIPTS)
            .emit()?;
    }
    Ok(())
}

/// nmap has written dialect 2.0.2 as `2.02`, `202`, `2:0:2` and `2.0.2`.
fn smb_version(dialect: &str) -> Result<(Number, Severity)> {
    if dialect.contains("SMBv1") {
        return Ok((1.into(), Severity::High));
    }
    let unknown = || Error::invalid(format_args!("unknown SMB dialect `{dialect}`"));
    let digits: String = dialect.chars().filter(char::is_ascii_digit).collect();
    let (major, minor) = digits.split_at_checked(1).ok_or_else(unknown)?;
    let version = format!("{major}.{minor}");
    let version = version.trim_end_matches('0').trim_end_matches('.').parse().map_err(|_| unknown())?;
    let severity = match major {
        "0" | "1" => Severity::Medium,
        "2" => Severity::Low,
        _ => Severity::Informational,
    };
    Ok((version, severity))
}
