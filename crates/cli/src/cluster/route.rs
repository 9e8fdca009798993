//! How this machine reaches a link: directly, or through the API server.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use url::{Host, Url};

#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// A path on the API server.
    Proxy(String),
    /// The same, for S3. Its signature covers the Host header, which the API server passes on as it is.
    ProxyWithHost(String),
}

/// Parser and hook pods can write a status, so its link must not aim at what only this machine can reach.
pub fn route(link: &Url, name: &str, server: &Url) -> Result<Route> {
    let address = |url: &Url| match url.host() {
        Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
        Some(Host::Ipv6(address)) => Some(address.to_canonical()),
        Some(Host::Domain(name)) => (name.trim_end_matches('.').rsplit('.').next() == Some("localhost"))
            .then_some([127, 0, 0, 1].into()),
        None => None,
    };
    let is_own = |url| address(url).is_some_and(|it| it.is_loopback() || it.is_unspecified());
    let is_link_local = address(link).is_some_and(|address| match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    });
    let host = link.host_str().unwrap_or_default();
    ensure!(
        !is_link_local && (!is_own(link) || is_own(server)),
        "its link points at {host}, which is no store of that cluster"
    );

    let [service, namespace, "svc", ..] = host.split('.').collect::<Vec<_>>()[..] else {
        return Ok(Route::Direct);
    };
    let (scheme, port) = (link.scheme(), link.port_or_known_default().unwrap_or_default());
    let rest = &link[url::Position::BeforePath..url::Position::AfterQuery];
    let path = format!("/api/v1/namespaces/{namespace}/services/{scheme}:{service}:{port}/proxy{rest}");
    let is_signed_for_s3 = link.query_pairs().any(|(name, _)| name == "X-Amz-Signature");
    // The proxy acts with the user's rights, so it gets only what looks like a link to a Scan's file.
    let is_shaped =
        |path, query| link.path().starts_with(path) && link.query().is_some_and(|it| it.starts_with(query));
    let names_it = !name.is_empty() && link.path().rsplit('/').next() == Some(name);
    Ok(if is_shaped("/files/", "expires=") || is_shaped("/links/", "proof=") {
        Route::Proxy(path)
    } else if is_signed_for_s3 && names_it {
        Route::ProxyWithHost(path)
    } else {
        Route::Direct
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routed(link: &str, server: &str) -> Option<Route> {
        route(&link.parse().unwrap(), "findings.json", &server.parse().unwrap()).ok()
    }

    #[test]
    fn only_findings_in_the_cluster_are_reached_through_the_api_server() {
        let path = "/api/v1/namespaces/ns/services/http:store:9000/proxy/files/a%20b?expires=1";
        for host in ["store.ns.svc", "store.ns.svc.cluster.local"] {
            let link = format!("http://{host}:9000/files/a%20b?expires=1");
            assert_eq!(routed(&link, "https://k.test"), Some(Route::Proxy(path.into())));
        }
        for link in [
            "http://minio.ns.svc/b/k?X-Amz-Date=1",
            "http://a.ns.svc/files/../../x?expires=1",
            "https://s3.test/k",
        ] {
            assert_eq!(routed(link, "https://k.test"), Some(Route::Direct));
        }
    }

    #[test]
    fn a_remote_cluster_cannot_aim_a_link_at_this_machine() {
        for host in ["localhost", "a.localhost.", "127.1", "0.0.0.0", "[::ffff:127.0.0.1]"] {
            assert_eq!(routed(&format!("http://{host}/k"), "https://k.test"), None);
            assert_eq!(routed(&format!("http://{host}/k"), "https://127.0.0.1:6443"), Some(Route::Direct));
        }
        assert_eq!(routed("http://169.254.0.1/k", "https://127.0.0.1:6443"), None);
    }
}
