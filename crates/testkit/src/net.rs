//! Free ports, and plain HTTP requests to the servers on them.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, ensure};

/// Below the ports that the kernel gives to outgoing connections, so a server can stop and have its port back.
const PORTS: Range<u16> = 11_000..30_000;

/// An address on `ip` that nothing listens on, and that no other test in this process is given.
pub fn free_address(ip: impl Into<IpAddr>) -> Result<SocketAddr> {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
    let (ip, mut random) = (ip.into(), fastrand::Rng::new());
    (0..100)
        .map(|_| SocketAddr::new(ip, random.u16(PORTS)))
        .find(|address| TcpListener::bind(address).is_ok() && given.insert(address.port()))
        .with_context(|| format!("cannot listen on {ip}"))
}

/// A client that ignores proxy settings. It keeps no connections, so it works from any tokio runtime.
pub fn http_client() -> Result<reqwest::Client> {
    static CLIENT: OnceLock<reqwest::Client> = OnceLock::new();
    if let Some(client) = CLIENT.get() {
        return Ok(client.clone());
    }
    // This fails only if a provider is already installed.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build()?;
    Ok(CLIENT.get_or_init(|| client).clone())
}

/// The body of a successful GET.
pub async fn get(url: &str) -> Result<String> {
    let response = http_client()?.get(url).send().await?;
    let (status, body) = (response.status(), response.text().await?);
    ensure!(status.is_success(), "{status}: {body}");
    Ok(body)
}
