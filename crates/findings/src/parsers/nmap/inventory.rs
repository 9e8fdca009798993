//! The findings for a host that is up, and for each of its ports that is not closed.

use super::host::{Host, Port, script_outputs};
use super::{HOSTS, scripts};
use crate::Severity;
use crate::draft::Output;
use crate::error::Result;

pub(super) fn report(host: &Host, out: &mut Output) -> Result {
    let mut smb_port = None;
    for port in host.ports() {
        let port = port?;
        if port.state != "closed" {
            report_port(host, &port, out)?;
            if !port.scripts.is_empty() {
                scripts::report_port(host, &port, out)?;
            }
            if port.protocol == "tcp" && matches!(port.number, 139 | 445) && port.state == "open" {
                smb_port = Some(port);
            }
        }
    }
    let host_scripts = host.element.child("hostscript");
    out.finding(format_args!("Host: {}", host.label), "Host", Severity::Informational)
        .field("description", "Found a host")
        .field("location", &host.label)
        .field("osi_layer", "NETWORK")
        .shared_attributes(&host.attributes)
        .optional_attribute("host_id", host.id.as_ref())
        .optional_attribute("scripts", host_scripts.map(script_outputs).transpose()?)
        .optional_attribute("timed_out", host.element.attribute("timedout")?.map(|flag| flag == "true"))
        .postpone(HOSTS)
        .emit()?;
    host_scripts.map_or(Ok(()), |all| scripts::report_host(all, host, smb_port.as_ref(), out))
}

fn report_port(host: &Host, port: &Port, out: &mut Output) -> Result {
    let Port { number, state, protocol, .. } = port;
    let [open, service, close] = port.service.as_ref().map_or([""; 3], |service| [" (", service, ")"]);
    let name = format_args!("Open Port: {number}{open}{service}{close}");
    let finding = out
        .finding(name, "Open Port", Severity::Informational)
        .field("description", format_args!("Port {number} is {state} using {protocol} protocol."));
    host.describe(port, finding)
        .attribute("scripts", Some(&port.scripts).filter(|scripts| !scripts.is_empty()))
        .attribute("tunnel", port.tunnel.as_deref().unwrap_or("none"))
        .emit()
}
