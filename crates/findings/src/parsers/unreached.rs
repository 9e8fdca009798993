//! The gaps that network scanners have in common.

use crate::address::{host_and_port, port_of, url_host};
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::secrets;

/// The report shows that no target was scanned, and does not name them.
pub(super) fn any_target(cause: &str, out: &mut Output) -> Result {
    out.not_scanned("any target", &Gap::unbounded(), secrets::text(cause))
}

/// A host, or one port of it.
pub(super) fn server(host: &str, port: Option<u64>, cause: &str, out: &mut Output) -> Result {
    if host.is_empty() {
        return out.not_scanned("a target", &Gap::unbounded(), secrets::text(cause));
    }
    let name = port.map_or_else(|| host.into(), |port| format!("{}:{port}", url_host(host)));
    out.not_scanned(name, &Gap::host(host, port), secrets::text(cause))
}

/// The server in a URL or in `host:port`.
pub(super) fn address(address: &str, cause: &str, out: &mut Output) -> Result {
    server(host_and_port(address).0, port_of(address), cause, out)
}

/// One check on a server that was otherwise scanned.
pub(super) fn check(check: &str, host: &str, port: Option<u64>, cause: &str, out: &mut Output) -> Result {
    let port_suffix = port.map(|port| format!(":{port}")).unwrap_or_default();
    let name = format_args!("{check} on {}{port_suffix}", url_host(host));
    out.not_scanned(name, &Gap::host(host, port), secrets::text(cause))
}
