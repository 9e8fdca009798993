//! Fetches the files of Scans and series through their links, which are all the authority that is used.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::TryStreamExt;
use http::Request;
use http::header::HOST;
use http::request::Builder;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use scanmill_api::{Scan, ScanSeries};
use scanmill_plan::job::{File, SERIES_FILE};
use scanmill_plan::links;
use scanmill_protocol::Output;
use scanmill_steps::MAX_FINDINGS_BYTES;
use scanmill_transfer::{Client, Digester, Error};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use tokio_util::io::{InspectWriter, StreamReader};
use url::{Host, Url};

use super::{Cluster, Kind, brief};

const RENEWAL_PATIENCE: Duration = Duration::from_mins(1);
const REFUSED_AGAIN: &str = "the store refuses even a link that the operator has just signed";
const RENEWAL_POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
enum Wanted {
    Report,
    Findings,
    Output,
}

impl Wanted {
    fn link(self, scan: &Scan) -> Option<&str> {
        let status = scan.status.as_ref()?;
        let link = match self {
            Self::Report => &status.raw_result_download_link,
            Self::Findings => &status.finding_download_link,
            Self::Output => &status.output_download_link,
        };
        link.as_deref().filter(|link| !link.is_empty())
    }

    /// As the operator knows it.
    fn name(self) -> &'static str {
        match self {
            Self::Report => "report",
            Self::Findings => "findings",
            Self::Output => "output",
        }
    }

    fn file(self) -> File {
        match self {
            Self::Report => File::Report,
            Self::Findings => File::Findings,
            Self::Output => File::Output,
        }
    }
}

/// What the user has read, and can prove to the operator.
#[derive(Clone, Copy)]
pub enum Witness<'a> {
    Scan(&'a Scan),
    Series(&'a ScanSeries),
}

impl<'a> Witness<'a> {
    pub fn namespace(self) -> &'a str {
        match self {
            Self::Scan(scan) => scan.namespace_name(),
            Self::Series(series) => series.namespace_name(),
        }
    }
}

impl std::fmt::Display for Witness<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Scan(scan) => write!(f, "Scan {}/{}", self.namespace(), scan.name()),
            Self::Series(series) => write!(f, "ScanSeries {}/{}", self.namespace(), series.name()),
        }
    }
}

enum Answer {
    /// The file's digest, if there is such a file.
    Stored(Option<String>),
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
        let digest = self
            .fetch(storage, scan, Wanted::Findings, target)
            .await?
            .context("they are no longer in storage")?;
        let sealed = scan.status.as_ref().and_then(|status| status.finding_digest.as_ref());
        ensure!(sealed.is_none_or(|sealed| *sealed == digest), "they were changed after the Scan finished");
        Ok(())
    }

    pub async fn download_report(&self, storage: &Client, scan: &Scan, target: &Path) -> Result<()> {
        let digest =
            self.fetch(storage, scan, Wanted::Report, target).await?.context("it is not in storage")?;
        let sealed = scan.status.as_ref().and_then(|status| status.raw_result_digest.as_ref());
        ensure!(sealed.is_none_or(|sealed| *sealed == digest), "it was changed after the Scan finished");
        Ok(())
    }

    /// Only the operator can write a record, so it needs no digest.
    pub async fn download_record(&self, storage: &Client, series: &ScanSeries, target: &Path) -> Result<()> {
        let link = &series.spec.record.as_ref().context("it has none")?.download_link;
        let mut answer = self.follow(storage, link, SERIES_FILE, target).await?;
        if matches!(answer, Answer::Refused) {
            let renewed = self.ask_operator(storage, Witness::Series(series), "series", "", target).await?;
            answer =
                self.follow(storage, &renewed.context("its link has expired")?, SERIES_FILE, target).await?;
        }
        match answer {
            Answer::Stored(digest) => digest.map(drop).context("it is no longer in storage"),
            Answer::Refused => bail!(REFUSED_AGAIN),
        }
    }

    /// The end of the scanner's output, as it was stored when the scanner ended.
    pub async fn kept_output(&self, storage: &Client, scan: &Scan) -> Result<Output> {
        let file = NamedTempFile::new()?;
        if Wanted::Output.link(scan).is_some() {
            self.fetch(storage, scan, Wanted::Output, file.path()).await?;
        }
        Ok(Output::from_file(&String::from_utf8_lossy(&tokio::fs::read(&file).await?)))
    }

    /// The attempt that the Scan's runner has in hand, and what it has printed from `offset` on.
    pub async fn live_output(
        &self,
        storage: &Client,
        scan: &Scan,
        offset: u64,
    ) -> Result<Option<(u32, Output)>> {
        let file = NamedTempFile::new()?;
        let answer = self
            .ask_operator(storage, Witness::Scan(scan), "live", &format!("&offset={offset}"), file.path())
            .await?;
        Ok(answer.map(|json| serde_json::from_str(&json)).transpose()?.flatten())
    }

    async fn fetch(
        &self,
        storage: &Client,
        scan: &Scan,
        wanted: Wanted,
        target: &Path,
    ) -> Result<Option<String>> {
        let name = wanted.file().name(scan);
        if let Some(link) = wanted.link(scan)
            && let Answer::Stored(digest) = self.follow(storage, link, name, target).await?
        {
            return Ok(digest);
        }
        let expired = "the link in its status has expired";
        let renewed = match self.ask_operator(storage, Witness::Scan(scan), wanted.name(), "", target).await {
            Ok(Some(granted)) => granted,
            Ok(None) => self.renewed_link(scan, wanted).await.context(expired)?,
            Err(error) => (self.renewed_link(scan, wanted).await)
                .with_context(|| format!("{expired}, and the operator gave no other ({error:#})"))?,
        };
        match self.follow(storage, &renewed, name, target).await? {
            Answer::Stored(digest) => Ok(digest),
            Answer::Refused => bail!(REFUSED_AGAIN),
        }
    }

    /// Takes no right but to read the witness. `None` if the operator cannot be asked.
    pub(super) async fn ask_operator(
        &self,
        storage: &Client,
        witness: Witness<'_>,
        what: &str,
        query: &str,
        scratch: &Path,
    ) -> Result<Option<String>> {
        let Some((url, proof)) = self.proof(witness).await? else { return Ok(None) };
        match self.follow(storage, &format!("{url}/{what}?proof={proof}{query}"), "", scratch).await? {
            Answer::Stored(Some(_)) => {
                let answer = tokio::fs::read_to_string(scratch).await?;
                tokio::fs::write(scratch, "").await?;
                Ok(Some(answer))
            }
            Answer::Stored(None) | Answer::Refused => bail!("it refused"),
        }
    }

    /// Where to ask, and the proof, which is of the link as it is now.
    async fn proof(&self, witness: Witness<'_>) -> Result<Option<(String, String)>> {
        Ok(match witness {
            Witness::Scan(scan) => {
                let current = self.again(scan).await?;
                current.status.as_ref().and_then(|it| it.link_renewal_url.clone()).zip(links::proof(&current))
            }
            Witness::Series(series) => {
                let current = self.again(series).await?;
                let url = current.spec.record.as_ref().and_then(|it| it.link_renewal_url.clone());
                url.zip(links::proof_of_series(&current))
            }
        })
    }

    async fn again<K: Kind>(&self, object: &K) -> Result<K> {
        let api = Api::<K>::namespaced(self.client.clone(), &object.namespace().unwrap_or_default());
        let current = api.get(&object.name_any()).await.map_err(brief)?;
        ensure!(current.uid() == object.uid(), "the {} has been replaced", K::kind(&()));
        Ok(current)
    }

    /// `name` is that of the file that the link should lead to.
    async fn follow(&self, storage: &Client, link: &str, name: &str, target: &Path) -> Result<Answer> {
        let url = link.parse().context("its link is not a URL")?;
        match route(&url, name, &self.server)? {
            Route::Direct => match storage.get(&link.parse()?).await {
                Ok(Some((_, content))) => {
                    save(StreamReader::new(content.map_err(std::io::Error::other)), target).await
                }
                Ok(None) => Ok(Answer::Stored(None)),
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
            (false, 404) => Ok(Answer::Stored(None)),
            (true, 403) => bail!(
                "you need the right to get services/proxy for {}; the chart's store.proxyGroups grants it",
                url.authority()
            ),
            _ => bail!("the API server's proxy to {} answered {status}", url.authority()),
        }
    }

    async fn renewed_link(&self, scan: &Scan, wanted: Wanted) -> Result<String> {
        let scans = Api::<Scan>::namespaced(self.client.clone(), scan.namespace_name());
        let request = json!({links::REQUEST: jiff::Timestamp::now()});
        let patch = Patch::Merge(json!({"metadata": {"uid": scan.metadata.uid, "annotations": request}}));
        let asked = scans.patch_metadata(scan.name(), &PatchParams::default(), &patch).await;
        asked.map_err(brief).context("asking for a new one takes the right to patch the Scan")?;
        let renewed = async {
            loop {
                let current = self.again(scan).await?;
                match wanted.link(&current) {
                    Some(new) if Some(new) != wanted.link(scan) => return Ok(new.to_owned()),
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

/// Parser and hook pods can write a status, so its link must not aim at what only this machine can reach.
fn route(link: &Url, name: &str, server: &Url) -> Result<Route> {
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

async fn save(content: impl AsyncBufRead + Unpin, target: &Path) -> Result<Answer> {
    let (mut file, mut digester) = (tokio::fs::File::create(target).await?, Digester::default());
    let copy = InspectWriter::new(&mut file, |bytes| digester.update(bytes));
    let size = tokio::io::copy_buf(&mut content.take(MAX_FINDINGS_BYTES + 1), &mut { copy }).await?;
    ensure!(size <= MAX_FINDINGS_BYTES, "they take more than {MAX_FINDINGS_BYTES} bytes");
    file.flush().await?;
    Ok(Answer::Stored(Some(digester.finish())))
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
        for host in ["localhost", "127.1", "0.0.0.0", "[::ffff:127.0.0.1]"] {
            assert_eq!(routed(&format!("http://{host}/k"), "https://k.test"), None);
            assert_eq!(routed(&format!("http://{host}/k"), "https://127.0.0.1:6443"), Some(Route::Direct));
        }
        assert_eq!(routed("http://169.254.0.1/k", "https://127.0.0.1:6443"), None);
    }
}
