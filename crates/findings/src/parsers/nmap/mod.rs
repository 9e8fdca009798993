//! nmap's `-oX` report: each host that is up, its ports, what scripts found, and what was not scanned.

mod command;
mod coverage;
mod host;
mod inventory;
mod scripts;
mod vulnerabilities;

use std::io::Read;

use self::command::Command;
use self::coverage::Coverage;
use self::host::Host;
use crate::Context;
use crate::draft::Output;
use crate::error::Result;
use crate::input::Xml;

// secureCodeBox lists ports, then hosts, then scripts.
const HOSTS: u8 = 0;
const SCRIPTS: u8 = 1;

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Xml::document(report, "nmaprun", |xml| {
        let command = Command::parse(&xml.tag().attribute("args")?.unwrap_or_default());
        let mut coverage = Coverage::new(&command);
        xml.children(|xml| match xml.tag().name() {
            "host" => {
                let element = xml.record()?;
                if let Some(host) = Host::read(element, command.scans_every_address)? {
                    inventory::report(&host, out)?;
                }
                coverage.add_host(element, out)
            }
            "hosthint" => coverage.add_hint(xml.record()?),
            "target" => coverage.add_skipped(xml.tag(), out),
            "runstats" => coverage.add_totals(xml.record()?),
            _ => Ok(()),
        })?;
        out.flush()?;
        coverage.finish(out)
    })
}
