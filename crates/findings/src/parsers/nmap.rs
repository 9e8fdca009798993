//! nmap's `-oX` report: each port that is not closed, each host that is up, and what the `banner`,
//! `ftp-anon` and `smb-protocols` scripts found.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;

use serde_json::Number;

use crate::address::url_host;
use crate::draft::{Draft, Output};
use crate::error::Result;
use crate::input::{Element, Xml};
use crate::members::Members;
use crate::{Context, Error, Severity};

// secureCodeBox lists ports, then hosts, then scripts.
const HOSTS: u8 = 0;
const SCRIPTS: u8 = 1;
/// nmap writes one.
const MAX_ADDRESSES: usize = 64;
/// All of it goes into one finding.
const MAX_SCRIPT_BYTES: usize = 2 << 20;

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Xml::document(report, "nmaprun", |xml| {
        let scans_every_address =
            xml.tag().attribute("args")?.is_some_and(|args| args.contains("-resolve-all"));
        xml.children(|xml| match xml.tag().name() {
            "host" => match Host::read(xml.record()?, scans_every_address)? {
                Some(host) => host.report(out),
                None => Ok(()),
            },
            "runstats" => match xml.record()?.child_attributes("finished", ["exit", "errormsg"])? {
                [Some(exit), message] if exit == "error" => {
                    Err(Error::invalid(format_args!("nmap failed: {}", message.unwrap_or_default())))
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        })
    })
}

type Text<'a> = Cow<'a, str>;

struct Host<'a> {
    element: Element<'a>,
    attributes: Members,
    /// The name, or else the first address.
    label: Text<'a>,
    /// The label as it stands in a URL.
    authority: String,
    /// What tells the host from others, where its label does not.
    id: Option<String>,
}

impl<'a> Host<'a> {
    /// `None` for a host that is down, or that a list scan never probed.
    fn read(element: Element<'a>, scans_every_address: bool) -> Result<Option<Self>> {
        if matches!(element.child_attributes("status", ["state"])?, [Some(state)] if state != "up") {
            return Ok(None);
        }
        let (mut addresses, mut mac_address) = (Vec::new(), None);
        for address in element.all("address") {
            match address.attributes(["addr", "addrtype"])? {
                [address, Some(kind)] if kind == "mac" => mac_address = address,
                _ if addresses.len() == MAX_ADDRESSES => {
                    return Err(Error::invalid(format_args!(
                        "a <host> has more than {MAX_ADDRESSES} addresses"
                    )));
                }
                [address, _] => addresses.extend(address),
            }
        }
        let [hostname, name_source] = match element.child("hostnames") {
            Some(names) => names.child_attributes("hostname", ["name", "type"])?,
            None => [None, None],
        };
        let [operating_system] = match element.child("os") {
            Some(os) => os.child_attributes("osmatch", ["name"])?,
            None => [None],
        };
        let address = addresses.first().ok_or_else(|| element.lacks("address"))?;
        let label = hostname.as_ref().unwrap_or(address).clone();
        let authority = url_host(&label);
        let id = match (name_source.as_deref(), scans_every_address) {
            (Some("user"), false) => None,
            (Some("user"), true) => Some(format!("{label} {address}")),
            _ => hostname.is_some().then(|| address.to_string()),
        };
        let attributes = Members::default()
            .with("ip_addresses", &addresses)
            .with("mac_address", mac_address)
            .with("hostname", hostname)
            .with("operating_system", operating_system);
        Ok(Some(Self { element, attributes, label, authority, id }))
    }

    fn report(&self, out: &mut Output) -> Result {
        let mut smb_port = None;
        for element in self.element.all("ports").flat_map(|ports| ports.all("port")) {
            let port = Port::read(element)?;
            if port.state != "closed" {
                self.report_port(&port, out)?;
                self.report_port_scripts(&port, out)?;
                if port.protocol == "tcp" && matches!(port.number, 139 | 445) && port.state == "open" {
                    smb_port = Some(port);
                }
            }
        }
        let host_scripts = self.element.child("hostscript");
        out.finding(format_args!("Host: {}", self.label), "Host", Severity::Informational)
            .field("description", "Found a host")
            .field("location", &self.label)
            .field("osi_layer", "NETWORK")
            .shared_attributes(&self.attributes)
            .optional_attribute("host_id", self.id.as_ref())
            .optional_attribute("scripts", host_scripts.map(script_outputs).transpose()?)
            .optional_attribute("timed_out", self.element.attribute("timedout")?.map(|flag| flag == "true"))
            .postpone(HOSTS)
            .emit()?;
        match (host_scripts, smb_port) {
            (Some(scripts), Some(port)) => self.report_smb(scripts, &port, out),
            _ => Ok(()),
        }
    }

    fn report_port(&self, port: &Port, out: &mut Output) -> Result {
        let Port { number, state, protocol, .. } = port;
        let [open, service, close] = port.service.as_ref().map_or([""; 3], |service| [" (", service, ")"]);
        let name = format_args!("Open Port: {number}{open}{service}{close}");
        let finding = out
            .finding(name, "Open Port", Severity::Informational)
            .field("description", format_args!("Port {number} is {state} using {protocol} protocol."));
        self.describe(port, finding)
            .attribute("scripts", Some(&port.scripts).filter(|scripts| !scripts.is_empty()))
            .attribute("tunnel", port.tunnel.as_deref().unwrap_or("none"))
            .emit()
    }

    fn describe<'d, 'o>(&self, port: &Port, finding: Draft<'d, 'o>) -> Draft<'d, 'o> {
        finding
            .field("location", format_args!("{}://{}:{}", port.protocol, self.authority, port.number))
            .field("osi_layer", "NETWORK")
            .attribute("port", port.number)
            .attribute("state", &port.state)
            .shared_attributes(&self.attributes)
            .optional_attribute("host_id", self.id.as_ref())
            .attribute("protocol", &port.protocol)
            .optional_attribute("method", port.method.as_ref())
            .optional_attribute("service", port.service.as_ref())
            .attribute("serviceProduct", &port.product)
            .attribute("serviceVersion", &port.version)
    }

    fn report_port_scripts(&self, port: &Port, out: &mut Output) -> Result {
        let number = port.number;
        for (script, output) in &port.scripts {
            let is_ftp = script == "ftp-anon" || port.service.as_deref() == Some("ftp");
            let scheme = if is_ftp { "ftp" } else { &port.protocol };
            let category = scheme.to_uppercase();
            let finding = match script.as_ref() {
                "banner" => out
                    .finding("Server banner found", &category, Severity::Informational)
                    .field("description", format_args!("Port {number} displays banner"))
                    .attribute("banner", output),
                "ftp-anon" if output.contains("Anonymous FTP login allowed") => out
                    .finding("Anonymous FTP Login possible", &category, Severity::Medium)
                    .field("description", format_args!("Port {number} allows anonymous FTP login")),
                _ => continue,
            };
            finding
                .field("location", format_args!("{scheme}://{}:{number}", self.authority))
                .field("osi_layer", "NETWORK")
                .attribute("script", script)
                .optional_attribute("host_id", self.id.as_ref())
                .postpone(SCRIPTS)
                .emit()?;
        }
        Ok(())
    }

    fn report_smb(&self, scripts: Element, port: &Port, out: &mut Output) -> Result {
        for script in scripts.all("script") {
            if script.attribute("id")?.as_deref() != Some("smb-protocols") {
                continue;
            }
            for dialect in script.all("table").flat_map(|table| table.all("elem")).map(Element::text) {
                let (version, severity) = smb_version(dialect)?;
                let (name, which) = match severity {
                    Severity::High => ("Dangerous Protocol Version Finding SMBv", "an old version: SMBv"),
                    Severity::Low => ("Protocol Version Finding v", "an old version: "),
                    _ => ("Protocol Version Finding v", "version: "),
                };
                let description =
                    format!("Port {} is open using SMB protocol with {which}{version}", port.number);
                let finding = out.finding(format_args!("SMB {name}{version}"), "SMB", severity);
                self.describe(port, finding.field("description", description))
                    .attribute("scripts", dialect)
                    .attribute("smb_protocol_version", &version)
                    .postpone(SCRIPTS)
                    .emit()?;
            }
        }
        Ok(())
    }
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
    Ok((version, if major < "3" { Severity::Low } else { Severity::Informational }))
}

struct Port<'a> {
    number: u16,
    protocol: Text<'a>,
    state: Text<'a>,
    service: Option<Text<'a>>,
    method: Option<Text<'a>>,
    product: Option<Text<'a>>,
    version: Option<Text<'a>>,
    tunnel: Option<Text<'a>>,
    scripts: BTreeMap<Text<'a>, Text<'a>>,
}

impl<'a> Port<'a> {
    fn read(element: Element<'a>) -> Result<Self> {
        let [protocol, number] = element.attributes(["protocol", "portid"])?;
        let [state] = element.child_attributes("state", ["state"])?;
        let [service, method, product, version, tunnel] =
            element.child_attributes("service", ["name", "method", "product", "version", "tunnel"])?;
        Ok(Self {
            number: number
                .and_then(|number| number.parse().ok())
                .ok_or_else(|| element.lacks("port number"))?,
            protocol: protocol.ok_or_else(|| element.lacks("protocol"))?,
            state: state.ok_or_else(|| element.lacks("state"))?,
            service,
            method,
            product,
            version,
            tunnel,
            scripts: script_outputs(element)?,
        })
    }
}

fn script_outputs(parent: Element<'_>) -> Result<BTreeMap<Text<'_>, Text<'_>>> {
    let (mut outputs, mut bytes) = (BTreeMap::new(), 0);
    for script in parent.all("script") {
        let [id, output] = script.attributes(["id", "output"])?;
        let (id, output) = (id.ok_or_else(|| script.lacks("id"))?, output.unwrap_or_default());
        bytes += id.len() + output.len() + size_of::<[Text; 2]>();
        if bytes > MAX_SCRIPT_BYTES {
            let (parent, limit) = (parent.name(), MAX_SCRIPT_BYTES >> 20);
            return Err(Error::invalid(format_args!(
                "a <{parent}> has more than {limit} MiB of script output"
            )));
        }
        outputs.insert(id, output);
    }
    Ok(outputs)
}
