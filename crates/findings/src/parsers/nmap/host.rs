//! A host that is up, and each of its ports that is not closed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{HOSTS, scripts};
use crate::address::url_host;
use crate::draft::{Draft, Output};
use crate::error::Result;
use crate::input::Element;
use crate::members::Members;
use crate::{Error, Severity};

/// nmap writes one.
const MAX_ADDRESSES: usize = 64;
/// All of it goes into one finding.
const MAX_SCRIPT_BYTES: usize = 2 << 20;

type Text<'a> = Cow<'a, str>;

pub(super) struct Host<'a> {
    element: Element<'a>,
    attributes: Members,
    /// The name, or else the first address.
    pub label: Text<'a>,
    /// The label as it stands in a URL.
    pub authority: String,
    /// What tells the host from others, where its label does not.
    pub id: Option<String>,
    pub addresses: Vec<Text<'a>>,
    is_named_by_user: bool,
}

impl<'a> Host<'a> {
    /// `None` for a host that is down, or that a list scan never probed.
    pub fn read(element: Element<'a>, scans_every_address: bool) -> Result<Option<Self>> {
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
        let is_named_by_user = name_source.as_deref() == Some("user");
        let id = if is_named_by_user {
            scans_every_address.then(|| format!("{label} {address}"))
        } else {
            hostname.is_some().then(|| address.to_string())
        };
        let attributes = Members::default()
            .with("ip_addresses", &addresses)
            .with("mac_address", mac_address)
            .with("hostname", hostname)
            .with("operating_system", operating_system);
        Ok(Some(Self { element, attributes, label, authority, id, addresses, is_named_by_user }))
    }

    /// The name that was the target, or else the address. A reverse name may change.
    pub fn lasting_name(&self) -> &str {
        self.addresses.first().filter(|_| !self.is_named_by_user).unwrap_or(&self.label)
    }

    pub fn report(&self, out: &mut Output) -> Result {
        let mut smb_port = None;
        for element in self.element.all("ports").flat_map(|ports| ports.all("port")) {
            let port = Port::read(element)?;
            if port.state != "closed" {
                self.report_port(&port, out)?;
                if !port.scripts.is_empty() {
                    scripts::report_port(element, self, &port, out)?;
                }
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
        host_scripts.map_or(Ok(()), |all| scripts::report_host(all, self, smb_port.as_ref(), out))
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

    pub fn describe<'d, 'o>(&self, port: &Port, finding: Draft<'d, 'o>) -> Draft<'d, 'o> {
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
}

pub(super) struct Port<'a> {
    pub number: u16,
    pub protocol: Text<'a>,
    state: Text<'a>,
    service: Option<Text<'a>>,
    method: Option<Text<'a>>,
    product: Option<Text<'a>>,
    pub version: Option<Text<'a>>,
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
