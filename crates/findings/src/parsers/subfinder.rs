//! Subfinder's JSON lines: one finding for each subdomain.

use std::collections::BTreeMap;
use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::fields::OneOrMany;
use crate::draft::Output;
use crate::error::Result;
use crate::input::Report;
use crate::{Context, Error, Severity};

/// Also report the domains that were searched, so that a cascade covers them too.
const INCLUDE_TARGET_DOMAIN: &str = "INCLUDE_TARGET_DOMAIN";
const MAX_TARGET_DOMAINS: usize = 20_000;
const MAX_DOMAIN_BYTES: usize = 253;

#[derive(Deserialize)]
struct Subdomain {
    host: String,
    input: Option<String>,
    ip: Option<String>,
    #[serde(alias = "sources")]
    source: OneOrMany,
}

pub(super) fn parse(report: &mut dyn Read, context: &Context, out: &mut Output) -> Result {
    let includes_targets = includes_targets(context)?;
    // For each domain searched, whether the report lists it.
    let mut targets: BTreeMap<_, _> =
        named_domains(&context.parameters).map(|domain| (domain, false)).collect();
    Report::lines(report, |json| {
        let found: Subdomain = json.record()?;
        if let Some(domain) =
            found.input.as_ref().filter(|it| includes_targets && it.len() <= MAX_DOMAIN_BYTES)
        {
            *targets.entry(domain.to_ascii_lowercase()).or_default() |=
                domain.eq_ignore_ascii_case(&found.host);
            if targets.len() > MAX_TARGET_DOMAINS {
                return Err(Error::invalid(format_args!("more than {MAX_TARGET_DOMAINS} target domains")));
            }
        }
        emit(&found, out)
    })?;
    for (domain, _) in targets.into_iter().filter(|(_, is_listed)| includes_targets && !is_listed) {
        let source = OneOrMany::One("parser".to_owned());
        emit(&Subdomain { input: Some(domain.clone()), host: domain, ip: None, source }, out)?;
    }
    Ok(())
}

fn includes_targets(context: &Context) -> Result<bool> {
    let Some(setting) = context.env.get(INCLUDE_TARGET_DOMAIN).filter(|it| !it.is_empty()) else {
        return Ok(false);
    };
    let bad = |_| Error::Setting { name: INCLUDE_TARGET_DOMAIN, cause: "expected true or false".to_owned() };
    setting.to_ascii_lowercase().parse().map_err(bad)
}

/// The values of `-d` and `-domain`.
fn named_domains(parameters: &[String]) -> impl Iterator<Item = String> {
    let lists = parameters.iter().enumerate().filter_map(|(index, parameter)| {
        let next = parameters.get(index + 1).map(String::as_str);
        let (flag, value) =
            parameter.split_once('=').map_or((parameter.as_str(), next), |(flag, it)| (flag, Some(it)));
        value.filter(|_| matches!(flag, "-d" | "--d" | "-domain" | "--domain"))
    });
    lists
        .flat_map(|list| list.split(','))
        .map(|domain| domain.trim().to_ascii_lowercase())
        .filter(|it| !it.is_empty())
}

fn emit(found: &Subdomain, out: &mut Output) -> Result {
    let address = found.ip.as_ref().filter(|address| !address.is_empty());
    out.finding(&found.host, "Subdomain", Severity::Informational)
        .field("description", format_args!("Found subdomain {}", found.host))
        .field("identified_at", Value::Null)
        .field("location", &found.host)
        .field("osi_layer", "NETWORK")
        .attribute("domain", &found.input)
        .attribute("hostname", &found.host)
        .attribute("ip_address", address)
        .attribute("ip_addresses", address.as_slice())
        .attribute("source", found.source.as_slice().join(","))
        .emit()
}
