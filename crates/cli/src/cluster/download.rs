//! Fetches a Scan's findings through the link in its status, which is all the authority that is used.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::TryStreamExt;
use http::Request;
use http::header::HOST;
use http::request::Builder;
use kube::Api;
use kube::api::{Patch, PatchParams};
use scanmill_api::Scan;
use scanmill_plan::links;
use scanmill_steps::MAX_FINDINGS_BYTES;
use scanmill_transfer::{Client, Digester, Error};
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use tokio_util::io::{InspectWriter, StreamReader};
use url::{Host, Url};

use super::{Cluster, brief};

const RENEWAL_PATIENCE: Duration = Duration::from_mins(1);
const RENEWAL_POLL: Duration = Duration::from_millis(250);
const GONE: &str = "they are no longer in storage";

enum Answer {
    /// With its digest.
    Stored(String),
    /// As an expired link is.
    Refused,
}

#[derive(Debug, PartialEq, Eq)]
enum Route {
    Direct,
    /// A path on the API server.
    Proxy(String),
    /// The same, for S3. Its signature covers the Host header, which the API server passes on as it is.
    ProxyWithHost(String),
}

impl Cluster {
    pub async fn download(&self, storage: &Client, scan: &Scan, target: &Path) -> Result<()> {
        let digest = self.fetch(storage, scan, target).await?;
        let sealed = scan.status.as_ref().and_then(|status| status.finding_digest.as_ref());
        ensure!(sealed.is_none_or(|sealed| *sealed == digest), "they were changed after the Scan finished");
        Ok(())
    }

    async fn fetch(&self, storage: &Client, scan: &Scan, target: &Path) -> Result<String> {
        if let Some(link) = link(scan)
            && let Answer::Stored(digest) = self.follow(storage, link, target).await?
        {
            return Ok(digest);
        }
        let expired = "the link in its status has expired";
        let renewed = match self.granted_link(storage, scan, target).await {
            Ok(Some(granted)) => granted,
            Ok(None) => self.renewed_link(scan).await.context(expired)?,
            Err(error) => (self.renewed_link(scan).await)
                .with_context(|| format!("{expired}, and the operator gave no other ({error:#})"))?,
        };
        match self.follow(storage, &renewed, target).await? {
            Answer::Stored(digest) => Ok(digest),
            Answer::Refused => bail!("the store refuses even a link that the operator has just signed"),
        }
    }

    /// Takes no right but to read the Scan. `None` if the operator cannot be asked.
    async fn granted_link(&self, storage: &Client, scan: &Scan, scratch: &Path) -> Result<Option<String>> {
        // The proof is of the link as it is now.
        let scans = Api::<Scan>::namespaced(self.client.clone(), scan.namespace_name());
        let current = scans.get(scan.name()).await.map_err(brief)?;
        ensure!(current.metadata.uid == scan.metadata.uid, "the Scan has been replaced");
        let url = current.status.as_ref().and_then(|status| status.link_renewal_url.as_ref());
        let Some((url, proof)) = url.zip(links::proof(&current)) else { return Ok(None) };
        match self.follow(storage, &format!("{url}/findings?proof={proof}"), scratch).await? {
            Answer::Stored(_) => Ok(Some(tokio::fs::read_to_string(scratch).await?)),
            Answer::Refused => bail!("it refused"),
        }
    }

    async fn follow(&self, storage: &Client, link: &str, target: &Path) -> Result<Answer> {
        let url = link.parse().context("its link is not a URL")?;
        match route(&url, &self.server)? {
            Route::Direct => match storage.get(&link.parse()?).await {
                Ok(found) => {
                    let content = found.context(GONE)?.1.map_err(std::io::Error::other);
                    save(StreamReader::new(content), target).await
                }
                Err(error) if error.needs_fresh_url() => Ok(Answer::Refused),
                Err(error @ Error::Unreachable(_)) => Err(anyhow!(
                    "{error}; this machine must be able to reach {}",
                    url.origin().ascii_serialization()
                )),
                Err(error) => Err(error.into()),
            },
            Route::Proxy(path) => self.through_proxy(Request::get(path), &url, target).await,
            Route::ProxyWithHost(path) => {
                self.through_proxy(Request::get(path).header(HOST, url.authority()), &url, target).await
            }
        }
    }

    async fn through_proxy(&self, request: Builder, url: &Url, target: &Path) -> Result<Answer> {
        let (status, content) = self.stream(request).await?;
        if status.is_success() {
            return save(content, target).await;
        }
        let mut refusal = Vec::new();
        content.take(16 << 10).read_to_end(&mut refusal).await?;
        // The API server's refusals are JSON, and may quote the link. The store's are XML.
        match (serde_json::from_slice::<Value>(&refusal).is_ok(), status.as_u16()) {
            (false, 403) => Ok(Answer::Refused),
            (false, 404) => bail!(GONE),
            (true, 403) => bail!(
                "you need the right to get services/proxy for {}; the chart's store.proxyGroups grants it",
                url.authority()
            ),
            _ => bail!("the API server's proxy to {} answered {status}", url.authority()),
        }
    }

    async fn renewed_link(&self, scan: &Scan) -> Result<String> {
        let scans = Api::<Scan>::namespaced(self.client.clone(), scan.namespace_name());
        let request = json!({links::REQUEST: jiff::Timestamp::now()});
        let patch = Patch::Merge(json!({"metadata": {"uid": scan.metadata.uid, "annotations": request}}));
        let asked = scans.patch_metadata(scan.name(), &PatchParams::default(), &patch).await;
        asked.map_err(brief).context("asking for a new one takes the right to patch the Scan")?;
        let renewed = async {
            loop {
                let current = scans.get(scan.name()).await.map_err(brief)?;
                ensure!(current.metadata.uid == scan.metadata.uid, "the Scan has been replaced");
                match link(&current) {
                    Some(new) if Some(new) != link(scan) => return Ok(new.to_owned()),
                    _ => sleep(RENEWAL_POLL).await,
                }
            }
        };
        timeout(RENEWAL_PATIENCE, renewed)
            .await
            .ok()
            .context("no operator has signed a new one; is it running?")?
    }
}

fn link(scan: &Scan) -> Option<&str> {
    scan.status.as_ref()?.finding_download_link.as_deref().filter(|link| !link.is_empty())
}

/// Parser and hook pods can write a status, so its link must not aim at what only this machine can reach.
fn route(link: &Url, server: &Url) -> Result<Route> {
    let address = |url: &Url| match url.host() {
        Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
        Some(Host::Ipv6(address)) => Some(address.to_canonical()),
        host => (host == Some(Host::Domain("localhost"))).then_some(IpAddr::from([127, 0, 0, 1])),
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
    // The proxy acts with the user's rights, so it gets only what looks like a link to findings.
    let is_shaped =
        |path, query| link.path().starts_with(path) && link.query().is_some_and(|it| it.starts_with(query));
    Ok(if is_shaped("/files/", "expires=") || is_shaped("/links/", "proof=") {
        Route::Proxy(path)
    } else if link.path().ends_with("/findings.json") && is_signed_for_s3 {
        Route::ProxyWithHost(path)
    } else {
        Route::Direct
    })
}

async fn save(content: impl AsyncBufRead + Unpin, target: &Path) -> Result<Answer> {
    let (mut file, mut digester) = (tokio::fs::File::create(target).await?, Digester::default());
    let copy = InspectWriter::new(&mut file, |bytes| digester.update(bytes));
    let size = tokio::io::copy_buf(&mut content.take(MAX_FINDINGS_BYTES + 1), &mut { copy }).await?;
    ensure!(size <= MAX_FINDINGS_BYTES, "they take more than {MAX_FINDINGS_BYTES} bytes");
    file.flush().await?;
    Ok(Answer::Stored(digester.finish()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routed(link: &str, server: &str) -> Option<Route> {
        route(&link.parse().unwrap(), &server.parse().unwrap()).ok()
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
        for host in ["localhost", "127.1", "0.0.0.0", "[::ffff:127.0.0.1]"] {
            assert_eq!(routed(&format!("http://{host}/k"), "https://k.test"), None);
            assert_eq!(routed(&format!("http://{host}/k"), "https://127.0.0.1:6443"), Some(Route::Direct));
        }
        assert_eq!(routed("http://169.254.0.1/k", "https://127.0.0.1:6443"), None);
    }
}
