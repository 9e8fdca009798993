//! What a scope annotation encloses, and on which side of it a finding's values lie.

use std::{collections::HashSet, net::IpAddr};

use ipnet::IpNet;
use url::Host;

pub(super) enum Boundary {
    Value(String),
    List(HashSet<String>),
    Network(IpNet),
    Domain(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Inside,
    Outside,
    Both,
}

impl From<bool> for Side {
    fn from(is_inside: bool) -> Self {
        if is_inside { Self::Inside } else { Self::Outside }
    }
}

type Unreadable = &'static str;

impl Boundary {
    pub fn value(annotation: &str) -> Self {
        Self::Value(annotation.trim().to_owned())
    }

    pub fn list(annotation: &str) -> Self {
        Self::List(annotation.split(',').map(|item| item.trim().to_owned()).collect())
    }

    pub fn network(annotation: &str) -> Result<Self, Unreadable> {
        network(annotation.trim()).map(Self::Network)
    }

    pub fn domain(annotation: &str) -> Result<Self, Unreadable> {
        domain(annotation.trim()).map(Self::Domain)
    }

    /// Gives no side if every value is an address of the other family.
    pub fn side_of(&self, values: &[&str]) -> Result<Option<Side>, String> {
        let side_of_one = |value: &str| -> Result<Option<Side>, Unreadable> {
            Ok(match self {
                Self::Value(wanted) => Some((wanted == value).into()),
                Self::List(items) => Some(items.contains(value).into()),
                Self::Domain(parent) => {
                    let rest = domain(value)?
                        .strip_suffix(parent)
                        .map(|rest| rest.is_empty() || rest.ends_with('.'));
                    Some(rest.unwrap_or(false).into())
                }
                Self::Network(scope) => match network(value)? {
                    value if value.addr().is_ipv4() != scope.addr().is_ipv4() => None,
                    value if scope.contains(&value) => Some(Side::Inside),
                    value if value.contains(scope) => Some(Side::Both),
                    _ => Some(Side::Outside),
                },
            })
        };
        let sides = values.iter().filter_map(|value| side_of_one(value).transpose());
        let sides = sides.collect::<Result<Vec<_>, _>>().map_err(|cause| format!("a value is {cause}"))?;
        Ok(match self {
            // `In` alone asks about the annotation: whether it is among the values.
            Self::Value(_) => Some(sides.contains(&Side::Inside).into()),
            _ => sides.into_iter().reduce(|a, b| if a == b { a } else { Side::Both }),
        })
    }
}

fn network(text: &str) -> Result<IpNet, Unreadable> {
    // ::ffff:10.0.0.1 reaches 10.0.0.1, so it must not count as the other family.
    let address = text.parse::<IpAddr>().map(|address| address.to_canonical().into());
    address.or_else(|_| text.parse()).map_err(|_| "not an IP address or CIDR")
}

/// The host of a name, `name:port` or URL, in lower-case ASCII.
///
/// Forms on which URL parsers disagree, such as user names and backslashes, are refused.
fn domain(text: &str) -> Result<String, Unreadable> {
    let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c));
    let rest = text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).map_or(text, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let name = match Host::parse(host.map_or(authority, |(host, _)| host)) {
        Ok(Host::Domain(name)) if !text.contains(char::is_whitespace) => name,
        _ => String::new(),
    };
    let name = name.strip_suffix('.').unwrap_or(&name);
    name.split('.').all(is_label).then(|| name.to_owned()).ok_or("not a domain name")
}
