//! Which targets nuclei did not reach, from the events that `-matcher-status` adds.

use std::collections::BTreeMap;

use super::Event;
use crate::address::{host_and_port, port_of};
use crate::draft::Output;
use crate::error::Result;
use crate::parsers::unreached;

const MAX_HOSTS: usize = 20_000;
const MAX_HOST_BYTES: usize = 255;
const MAX_ERROR_BYTES: usize = 300;
/// After too many errors, nuclei runs no more templates on a target.
const GIVEN_UP: &str = "host was skipped";

#[derive(Default)]
pub(super) struct Reach {
    hosts: BTreeMap<String, Host>,
    has_events: bool,
    /// An error on a host that there was no room for.
    untracked_error: Option<String>,
}

/// A lookup succeeds for a host that is down, and a socket template fails for each closed port of one that
/// is up. So the first of these kinds that was tried decides.
#[derive(Default)]
struct Host {
    web_ports: BTreeMap<Option<u64>, Attempts>,
    sockets: Option<Attempts>,
    lookups: Attempts,
}

#[derive(Default)]
struct Attempts {
    has_answer: bool,
    is_given_up: bool,
    first_error: Option<String>,
}

impl Reach {
    pub fn add(&mut self, event: &Event) {
        self.has_events = true;
        let Some(target) = event.host.as_deref().filter(|host| !host.is_empty()) else { return };
        let error = event.error.as_deref().filter(|error| !error.is_empty() && !event.is_match());
        let name = host_and_port(target).0;
        if name.len() > MAX_HOST_BYTES || (self.hosts.len() == MAX_HOSTS && !self.hosts.contains_key(name)) {
            self.untracked_error = self.untracked_error.take().or(error.map(shortened));
            return;
        }
        let host = self.hosts.entry(name.to_owned()).or_default();
        let port = port_of(target).or_else(|| event.port.as_deref()?.parse().ok());
        let is_given_up = error.is_some_and(|error| error.starts_with(GIVEN_UP));
        let attempts = match event.r#type.as_deref() {
            _ if is_given_up => host.web_ports.entry(port).or_default(),
            Some("http" | "headless") | None => host.web_ports.entry(port).or_default(),
            Some("dns" | "whois" | "file" | "code") => &mut host.lookups,
            // The port is open, whether or not it speaks HTTP.
            _ if event.is_match() => {
                host.sockets.get_or_insert_default().has_answer = true;
                host.web_ports.entry(port).or_default()
            }
            _ => host.sockets.get_or_insert_default(),
        };
        attempts.has_answer |= error.is_none();
        attempts.is_given_up |= is_given_up;
        attempts.first_error = attempts.first_error.take().or_else(|| error.map(shortened));
    }

    pub fn report(&self, out: &mut Output) -> Result {
        if !self.has_events {
            let cause = "The report is empty, as it is when no target was reached. Pass -matcher-status, and \
                         write the report with -jsonl -output, so that it lists the templates that ran.";
            return unreached::any_target(cause, out);
        }
        for (name, host) in &self.hosts {
            let others =
                host.web_ports.is_empty().then(|| (&None, host.sockets.as_ref().unwrap_or(&host.lookups)));
            for (port, attempts) in host.web_ports.iter().chain(others) {
                attempts.failure().map_or(Ok(()), |cause| unreached::server(name, *port, &cause, out))?;
            }
        }
        self.untracked_error.as_ref().map_or(Ok(()), |error| unreached::server("", None, error, out))
    }
}

impl Attempts {
    fn failure(&self) -> Option<String> {
        let error = self.first_error.as_ref()?;
        if self.is_given_up {
            Some(format!("nuclei gave the target up as unresponsive: {error}"))
        } else {
            (!self.has_answer).then(|| format!("Every request failed: {error}"))
        }
    }
}

fn shortened(error: &str) -> String {
    let error = crate::secrets::text(error);
    error[..error.floor_char_boundary(MAX_ERROR_BYTES)].to_owned()
}
