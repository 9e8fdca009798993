//! Ncrack's `-oX` report: one finding for each pair of credentials.

use std::collections::BTreeMap;
use std::io::Read;

use super::unreached;
use crate::address::url_host;
use crate::draft::Output;
use crate::error::Result;
use crate::input::{Element, Xml};
use crate::recipient::Recipient;
use crate::{Context, Error, Severity};

/// The age public key that passwords are encrypted to.
const KEY: &str = "ENCRYPTION_KEY";
/// A file that holds it, as secureCodeBox's chart sets things up.
const KEY_FILE: &str = "ENCRYPTION_KEY_LOCATION";

pub(super) fn parse(report: &mut dyn Read, context: &Context, out: &mut Output) -> Result {
    let recipient = recipient(&context.env)?;
    let mut has_service = false;
    Xml::document(report, "ncrackrun", |xml| {
        xml.children_named("service", |xml| {
            has_service = true;
            emit(xml.record()?, recipient.as_ref(), out)
        })
    })?;
    if has_service { Ok(()) } else { unreached::any_target("Ncrack's report lists no service.", out) }
}

/// The key file, unless the key itself is known.
pub(super) fn key_file(env: &BTreeMap<String, String>) -> Option<&String> {
    env.get(KEY_FILE).filter(|path| !path.is_empty() && !env.contains_key(KEY))
}

pub(super) fn load_key_file(env: &mut BTreeMap<String, String>) -> Result {
    if let Some(path) = key_file(env) {
        let unreadable =
            |error| Error::Setting { name: KEY_FILE, cause: format!("cannot read {path}: {error}") };
        env.insert(KEY.to_owned(), std::fs::read_to_string(path).map_err(unreadable)?);
    }
    Ok(())
}

/// A key that was asked for but cannot be used is an error: passwords never fall back to plain text.
fn recipient(env: &BTreeMap<String, String>) -> Result<Option<Recipient>> {
    if key_file(env).is_some() {
        let cause = format!("the file is not mounted where this parser runs; set {KEY} to the key itself");
        return Err(Error::Setting { name: KEY_FILE, cause });
    }
    env.get(KEY).map(|key| Recipient::parse(key).ok_or_else(unusable_key)).transpose()
}

fn unusable_key() -> Error {
    Error::Setting { name: KEY, cause: "expected one age public key (age1…)".to_owned() }
}

fn emit(service: Element, recipient: Option<&Recipient>, out: &mut Output) -> Result {
    let ([Some(address)], [Some(protocol), Some(port), Some(name)]) = (
        service.child_attributes("address", ["addr"])?,
        service.child_attributes("port", ["protocol", "portid", "name"])?,
    ) else {
        return Err(service.lacks("address or port"));
    };
    let location = format!("{name}://{}:{port}", url_host(&address));
    for credentials in service.all("credentials") {
        let [username, password] =
            credentials.attributes(["username", "password"])?.map(Option::unwrap_or_default);
        let password = match recipient {
            Some(recipient) => recipient.encrypt(password.as_bytes()).map_err(|_| unusable_key())?.into(),
            None => password,
        };
        let title = format_args!("Credentials for Service {location} discovered via bruteforce.");
        out.finding(title, "Discovered Credentials", Severity::High)
            .field("description", "")
            .field("location", &location)
            .field("osi_layer", "APPLICATION")
            .field(
                "mitigation",
                format_args!("Use a more secure password or disable the service at {location}"),
            )
            .attribute("port", &port)
            .attribute("ip_addresses", [&address])
            .attribute("protocol", &protocol)
            .attribute("service", &name)
            .attribute("username", &username)
            .attribute("password", password)
            .emit()?;
    }
    Ok(())
}
