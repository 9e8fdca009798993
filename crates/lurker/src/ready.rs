//! Holds the scanner back until the sidecar has its SIGTERM handler. A scanner that ended earlier would lose
//! the signal.
//!
//! The sign is an abstract socket: it needs no writable folder, and goes when its process does.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
    process::ExitCode,
    time::Duration,
};

use scanmill_transfer::{Backoff, Retry};

use crate::{report::log, variable};

const WAIT_LIMIT: Duration = Duration::from_mins(1);
const RETRY: Backoff = Backoff { first: Duration::from_millis(1), limit: Duration::from_millis(20) };

/// Pods on the host's network share abstract sockets, so the name is particular to this container.
fn address() -> io::Result<SocketAddr> {
    let mut identity = DefaultHasher::new();
    (variable("NAMESPACE"), variable("POD_NAME"), fs::read_link("/proc/self/ns/mnt").ok())
        .hash(&mut identity);
    SocketAddr::from_abstract_name(format!("scanmill-lurker-{:016x}", identity.finish()))
}

/// The sign stays up for as long as the socket lives.
pub fn announce() -> Option<UnixDatagram> {
    let socket = address().and_then(|address| UnixDatagram::bind_addr(&address));
    socket.inspect_err(|error| log(&format!("cannot announce that the lurker is ready: {error}"))).ok()
}

pub async fn wait() -> ExitCode {
    let announced = async {
        let (address, probe) = (address()?, UnixDatagram::unbound()?);
        RETRY.retry(|| async { probe.connect_addr(&address) }, |_, _| Retry::Yes).await
    };
    match tokio::time::timeout(WAIT_LIMIT, announced).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log(&format!("no lurker is ready in this container: {error}"));
            ExitCode::FAILURE
        }
    }
}
