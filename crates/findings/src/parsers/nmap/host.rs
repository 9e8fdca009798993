//! A host and its ports, as the report has them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::Error;
use crate::address::url_host;
use crate::draft::Draft;
use crate::error::Result;
use crate::input::Element;
use crate::members::Members;

/// nmap writes one.
const MAX_ADDRESSES: usize = 64;
/// All of it goes into one finding.
const MAX_SCRIPT_BYTES: usize = 2 << 20;

type Text<'a> = Cow<'a, str>;

pub(super) struct Host<'a> {
    pub element: Element<'a>,
    pub attributes: Members,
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

    pub fn ports(&self) -> impl Iterator<Item = Result<Port<'a>>> {
        self.element.all("ports").flat_map(|ports| ports.all("port")).map(Port::read)
    }

    pub fn location(&self, port: &Port) -> impl Display {
        fmt::from_fn(|f| write!(f, "{}://{}:{}", port.protocol, self.authority, port.number))
    }

    pub fn describe<'d, 'o>(&self, port: &Port, finding: Draft<'d, 'o>) -> Draft<'d, 'o> {
        finding
            .field("location", format_args!("{}", self.location(port)))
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
    pub element: Element<'a>,
    pub number: u16,
    pub protocol: Text<'a>,
    pub state: Text<'a>,
    pub service: Option<Text<'a>>,
    method: Option<Text<'a>>,
    product: Option<Text<'a>>,
    pub version: Option<Text<'a>>,
    pub tunnel: Option<Text<'a>>,
    pub scripts: BTreeMap<Text<'a>, Text<'a>>,
}

impl<'a> Port<'a> {
    fn read(element: Element<'a>) -> Result<Self> {
        let [protocol, number] = element.attributes(["protocol", "portid"])?;
        let [state] = element.child_attributes("state", ["state"])?;
        let [service, method, product, version, tunnel] =
            element.child_attributes("service", ["name", "method", "product", "version", "tunnel"])?;
        Ok(Self {
            element,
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

pub(super) fn script_outputs(parent: Element<'_>) -> Result<BTreeMap<Text<'_>, Text<'_>>> {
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
