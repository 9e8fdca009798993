//! Which of its targets nmap did not scan.
//!
//! A report leaves out hosts that are down, and has no trace of a name that was not resolved. So the
//! targets on the command line are ticked off as hosts turn up.

use std::collections::BTreeSet;

use super::command::{Command, canonical};
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::Element;
use crate::parsers::unreached;

const CLOSED_OR_SILENT: &str = "With both -Pn and --open, a host that never answered looks like one whose ports \
                                are closed. Leave out --open.";

pub(super) struct Coverage<'a> {
    command: &'a Command,
    /// The single targets that have not turned up yet.
    awaited: BTreeSet<String>,
    /// The hosts that are up, as listed and as hinted at before the port scan.
    listed: u64,
    hinted: u64,
    /// nmap's own counts.
    up: Option<u64>,
    total: Option<u64>,
    skipped: u64,
    has_answer: bool,
    has_gap: bool,
    failure: Option<String>,
}

impl<'a> Coverage<'a> {
    pub fn new(command: &'a Command) -> Self {
        Self {
            command,
            awaited: command.single_targets.clone(),
            listed: 0,
            hinted: 0,
            up: None,
            total: None,
            skipped: 0,
            has_answer: false,
            has_gap: false,
            failure: None,
        }
    }

    pub fn add_hint(&mut self, hint: Element) -> Result {
        self.hinted += 1;
        self.tick_off(hint).map(drop)
    }

    pub fn add_host(&mut self, host: Element, out: &mut Output) -> Result {
        let target = self.tick_off(host)?;
        let [state, reason] = host.child_attributes("status", ["state", "reason"])?;
        let reason = reason.unwrap_or_default();
        let is_down = state.as_deref() == Some("down");
        self.listed += u64::from(state.as_deref().is_none_or(|state| state == "up"));
        if host.attribute("timedout")?.as_deref() == Some("true") {
            let [address] = host.child_attributes("address", ["addr"])?;
            let name = target.as_deref().or(address.as_deref()).unwrap_or_default();
            return self.miss(name, "nmap gave the host up at its --host-timeout.", out);
        }
        let cause = if is_down {
            format!("The host is down ({reason}).")
        } else if state.as_deref() == Some("unknown") {
            "A list scan (-sL) probes no host.".to_owned()
        } else if reason == "user-set" && is_silent(host)? {
            "None of the host's ports answered.".to_owned()
        } else {
            self.has_answer = true;
            return Ok(());
        };
        target.map_or(Ok(()), |target| self.miss(&target, &cause, out))
    }

    pub fn add_skipped(&mut self, target: Element, out: &mut Output) -> Result {
        let [Some(name), Some(status), reason] = target.attributes(["specification", "status", "reason"])?
        else {
            return Ok(());
        };
        if status != "skipped" {
            return Ok(());
        }
        self.awaited.remove(&canonical(&name));
        self.skipped += 1;
        self.miss(
            &name,
            &format!("nmap skipped the target as {}.", reason.as_deref().unwrap_or("invalid")),
            out,
        )
    }

    pub fn add_totals(&mut self, totals: Element) -> Result {
        [self.up, self.total] = totals.child_attributes("hosts", ["up", "total"])?.map(|it| it?.parse().ok());
        let [exit, message] = totals.child_attributes("finished", ["exit", "errormsg"])?;
        if exit.as_deref() == Some("error") {
            self.failure = Some(format!("nmap failed: {}", message.unwrap_or_default()));
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut Output) -> Result {
        if let Some(failure) = self.failure {
            return out.not_scanned("the remaining targets", &Gap::unbounded(), failure);
        }
        self.report_awaited(out)?;
        let is_explained = self.has_gap && !self.command.has_range;
        let has_hidden = self.hidden_since(self.listed) > 0;
        if self.has_answer || (has_hidden && !self.command.assumes_hosts_are_up) || is_explained {
            return self.report_unresolved_range(out);
        }
        let cause = match self.total {
            _ if has_hidden => CLOSED_OR_SILENT,
            Some(0) | None if self.listed == 0 => "nmap scanned no host.",
            _ => "No host answered.",
        };
        unreached::any_target(cause, out)
    }

    /// How many hosts are up, beyond the `known` ones, but left out for having no open port.
    fn hidden_since(&self, known: u64) -> u64 {
        let up = self.up.filter(|_| self.command.hides_hosts_without_open_ports);
        up.unwrap_or(0).saturating_sub(known)
    }

    /// How many fewer addresses nmap counted than it was given.
    fn shortfall(&self) -> u64 {
        let Command { single_targets, range_size, has_exclusions, .. } = self.command;
        let given =
            range_size.filter(|_| !has_exclusions).map(|it| it.saturating_add(single_targets.len() as u64));
        given
            .zip(self.total)
            .map_or(0, |(given, total)| given.saturating_sub(total).saturating_sub(self.skipped))
    }

    fn report_awaited(&mut self, out: &mut Output) -> Result {
        if self.awaited.is_empty() {
            return Ok(());
        }
        let awaited = Vec::from_iter(self.awaited.clone());
        let hidden = self.hidden_since(self.listed.max(self.hinted));
        if hidden == 0 {
            let cause = match (self.total, self.up) {
                _ if self.command.has_exclusions => {
                    "The name was not resolved, or the host is down or excluded."
                }
                (Some(total), Some(up)) if total == up && self.shortfall() > 0 => {
                    "The name was not resolved."
                }
                _ if self.shortfall() == 0 && self.total.is_some() && !self.command.has_range => {
                    "The host is down."
                }
                _ => "The name was not resolved, or the host is down.",
            };
            return awaited.iter().try_for_each(|target| self.miss(target, cause, out));
        }
        if awaited.len() as u64 <= hidden && self.shortfall() == 0 {
            let mut unproven = awaited.iter().filter(|_| self.command.assumes_hosts_are_up);
            return unproven.try_for_each(|target| self.miss(target, CLOSED_OR_SILENT, out));
        }
        self.has_gap = true;
        let cause = "A name was not resolved, or a host is down. With --open, the report does not say which.";
        out.not_scanned(format_args!("some of {}", awaited.join(", ")), &Gap::unbounded(), cause)
    }

    fn report_unresolved_range(&self, out: &mut Output) -> Result {
        if self.has_gap || !self.command.has_named_range || self.shortfall() == 0 {
            return Ok(());
        }
        out.not_scanned("a range", &Gap::unbounded(), "The name that gives the range was not resolved.")
    }

    /// The single target that a host stands for, if any.
    fn tick_off(&mut self, host: Element) -> Result<Option<String>> {
        let mut target = None;
        if self.command.single_targets.is_empty() {
            return Ok(target);
        }
        let names = host.all("hostnames").flat_map(Element::children).map(|name| name.attribute("name"));
        for name in host.all("address").map(|address| address.attribute("addr")).chain(names) {
            let name = canonical(&name?.unwrap_or_default());
            if self.command.single_targets.contains(&name) {
                self.awaited.remove(&name);
                target = Some(name);
            }
        }
        Ok(target)
    }

    fn miss(&mut self, target: &str, cause: &str, out: &mut Output) -> Result {
        self.has_gap = true;
        if target.contains('/') {
            // A range, or a URL that was mistaken for a host.
            let name = crate::secrets::text(target);
            return out.not_scanned(name, &Gap::unbounded(), cause);
        }
        unreached::server(target, None, cause, out)
    }
}

/// Whether ports were probed, and nothing came back from the host itself.
fn is_silent(host: Element) -> Result<bool> {
    const SILENCES: [&str; 3] = ["no-response", "host-unreach", "net-unreach"];
    let mut was_probed = false;
    for ports in host.all("ports").flat_map(Element::children) {
        let state = ports.child("state").unwrap_or(ports).attribute("state")?;
        if !state.is_some_and(|state| state == "filtered" || state.ends_with("|filtered")) {
            return Ok(false);
        }
        for detail in ports.children() {
            if detail
                .attribute("reason")?
                .is_some_and(|reason| !SILENCES.iter().any(|it| reason.starts_with(it)))
            {
                return Ok(false);
            }
        }
        was_probed = true;
    }
    Ok(was_probed)
}
