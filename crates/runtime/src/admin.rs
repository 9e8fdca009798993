//! The health and metrics endpoints.

use std::{io, net::SocketAddr, str::FromStr};

use axum::{Router, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::net::TcpListener;

use crate::{metrics, readiness::Readiness};

/// An address as Go programs take it: `:8080`, `127.0.0.1:8080`, `[::1]:8080`, or `0` for off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BindAddress {
    Off,
    AllInterfaces(u16),
    Host(String, u16),
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an address: use :PORT, HOST:PORT, or 0 for off")]
pub struct BadAddress(String);

impl FromStr for BindAddress {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        if matches!(text, "0" | "") {
            return Ok(Self::Off);
        }
        match text.rsplit_once(':').map(|(host, port)| (host, port.parse())) {
            Some(("", Ok(port))) => Ok(Self::AllInterfaces(port)),
            Some((host, Ok(port))) => Ok(Self::Host(host.trim_matches(['[', ']']).to_owned(), port)),
            _ => Err(BadAddress(text.to_owned())),
        }
    }
}

impl BindAddress {
    /// `None` when off.
    pub async fn bind(&self) -> io::Result<Option<TcpListener>> {
        let (bound, host, port) = match self {
            Self::Off => return Ok(None),
            Self::Host(host, port) => (TcpListener::bind((&**host, *port)).await, &**host, port),
            Self::AllInterfaces(port) => {
                // The IPv6 socket serves both families; the second address is for hosts without IPv6.
                let any = [SocketAddr::from(([0u16; 8], *port)), SocketAddr::from(([0u8; 4], *port))];
                (TcpListener::bind(&any[..]).await, "", port)
            }
        };
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("cannot listen on {host}:{port}: {error}"))
        };
        bound.map(Some).map_err(named)
    }
}

/// Serves `router` in the background for the life of the process, so that probes are answered
/// while it drains. Returns the bound address, or `None` when off.
pub async fn serve(address: &BindAddress, router: Router) -> io::Result<Option<SocketAddr>> {
    let Some(listener) = address.bind().await? else { return Ok(None) };
    let bound = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(Some(bound))
}

/// `/healthz`, and `/readyz`, which lists what is still awaited.
pub fn health_routes(readiness: &Readiness) -> Router {
    let readiness = readiness.clone();
    let ready = move || {
        std::future::ready(match readiness.reasons().as_slice() {
            [] => (StatusCode::OK, "ok\n".to_owned()),
            reasons => (StatusCode::SERVICE_UNAVAILABLE, reasons.join("\n") + "\n"),
        })
    };
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready))
}

/// `/metrics`.
pub fn metrics_routes() -> Router {
    let scrape = async || match metrics::render() {
        Ok(text) => Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    };
    Router::new().route("/metrics", get(scrape))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_go_reads_them() {
        assert_eq!("0".parse::<BindAddress>().unwrap(), BindAddress::Off);
        assert_eq!(":8080".parse::<BindAddress>().unwrap(), BindAddress::AllInterfaces(8080));
        assert_eq!("[::1]:1".parse::<BindAddress>().unwrap(), BindAddress::Host("::1".into(), 1));
        for bad in ["8080", "localhost", ":70000", ":"] {
            assert!(bad.parse::<BindAddress>().is_err(), "{bad}");
        }
    }

    #[tokio::test]
    async fn readyz_names_what_is_awaited_until_nothing_is() {
        let readiness = Readiness::default();
        let (scans, jobs) = (readiness.pending("listing scans"), readiness.pending("listing jobs"));
        let routes = health_routes(&readiness).merge(metrics_routes());
        let address = serve(&"127.0.0.1:0".parse().unwrap(), routes).await.unwrap().unwrap();
        let get = async |path: &str| scanmill_testkit::get(&format!("http://{address}/{path}")).await;

        drop(scans);
        assert_eq!(get("readyz").await.unwrap_err().to_string(), "503 Service Unavailable: listing jobs\n");
        assert_eq!(get("healthz").await.unwrap(), "ok\n");
        drop(jobs);
        assert_eq!(get("readyz").await.unwrap(), "ok\n");
        let has_memory = get("metrics").await.unwrap().contains("\nscanmill_process_resident_memory_bytes ");
        assert_eq!(has_memory, cfg!(target_os = "linux"));

        let taken = address.to_string().parse::<BindAddress>().unwrap().bind().await.unwrap_err();
        assert!(taken.to_string().starts_with(&format!("cannot listen on {address}")));
    }
}
