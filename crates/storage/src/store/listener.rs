//! The store's port.

use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, lookup_host},
    time::sleep,
};

use super::budget::SOCKET_BUFFER_BYTES;

/// Connections that wait in the kernel while the store is full.
const BACKLOG: u32 = 1024;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) async fn listen(address: &str) -> io::Result<TcpListener> {
    match address.strip_prefix(':') {
        // The IPv6 wildcard serves both families, where the kernel has IPv6.
        Some(port) => match bind_first(&format!("[::]:{port}")).await {
            Err(_) => bind_first(&format!("0.0.0.0:{port}")).await,
            bound => bound,
        },
        None => bind_first(address).await,
    }
}

pub(super) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) => tracing::warn!(%error, "cannot accept a connection"),
        }
        sleep(ACCEPT_PAUSE).await;
    }
}

async fn bind_first(name: &str) -> io::Result<TcpListener> {
    let none = Err(io::ErrorKind::AddrNotAvailable.into());
    lookup_host(name).await?.fold(none, |bound, address| bound.or_else(|_| bind(address)))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit these.
    socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES)?;
    socket.set_send_buffer_size(SOCKET_BUFFER_BYTES)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
