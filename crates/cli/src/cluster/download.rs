//! Fetches the files of Scans and series through their links, which are all the authority that is used.

use std::path::Path;
use std::pin::Pin;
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
use tokio::io::{AsyncBufRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use tokio_util::io::{InspectWriter, StreamReader};
use url::Url;

use super::route::{Route, route};
use super::{Cluster, Kind, brief};

const RENEWAL_PATIENCE: Duration = Duration::from_mins(1);
const REFUSED_AGAIN: &str = "the store refuses even a link that the operator has just signed";
const RENEWAL_POLL: Duration = Duration::from_millis(250);
/// Far more than a scanner's kept output, or a namespace's exceptions.
const MAX_TEXT_BYTES: u64 = 256 << 20;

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

/// A stored file as it arrives.
pub type Content = Pin<Box<dyn AsyncBufRead + Send>>;

enum Answer {
    /// The file, if there is one.
    Stored(Option<Content>),
    /// As an expired link is.
    Refused,
}

impl Cluster {
    pub async fn download(&self, storage: &Client, scan: &Scan, target: &Path) -> Result<()> {
        let content = self.fetch(storage, scan, Wanted::Findings).await?;
        let digest = save(content.context("they are no longer in storage")?, target).await?;
        let sealed = scan.status.as_ref().and_then(|status| status.finding_digest.as_ref());
        ensure!(sealed.is_none_or(|sealed| *sealed == digest), "they were changed after the Scan finished");
        Ok(())
    }

    pub async fn download_report(&self, storage: &Client, scan: &Scan, target: &Path) -> Result<()> {
        let content = self.fetch(storage, scan, Wanted::Report).await?;
        let digest = save(content.context("it is not in storage")?, target).await?;
        let sealed = scan.status.as_ref().and_then(|status| status.raw_result_digest.as_ref());
        ensure!(sealed.is_none_or(|sealed| *sealed == digest), "it was changed after the Scan finished");
        Ok(())
    }

    /// Only the operator can write a record, so it needs no digest.
    pub async fn record(&self, storage: &Client, series: &ScanSeries) -> Result<Content> {
        let link = &series.spec.record.as_ref().context("it has none")?.download_link;
        let mut answer = self.follow(storage, link, SERIES_FILE).await?;
        if matches!(answer, Answer::Refused) {
            let renewed = self.ask_operator(storage, Witness::Series(series), "series", "").await?;
            answer = self.follow(storage, &renewed.context("its link has expired")?, SERIES_FILE).await?;
        }
        match answer {
            Answer::Stored(content) => content.context("it is no longer in storage"),
            Answer::Refused => bail!(REFUSED_AGAIN),
        }
    }

    /// The end of the scanner's output, as it was stored when the scanner ended.
    pub async fn kept_output(&self, storage: &Client, scan: &Scan) -> Result<Output> {
        if Wanted::Output.link(scan).is_some()
            && let Some(content) = self.fetch(storage, scan, Wanted::Output).await?
        {
            return Ok(Output::from_file(&text(content).await?));
        }
        Ok(Output::from_file(""))
    }

    /// The attempt that the Scan's runner has in hand, and what it has printed from `offset` on.
    pub async fn live_output(
        &self,
        storage: &Client,
        scan: &Scan,
        offset: u64,
    ) -> Result<Option<(u32, Output)>> {
        let answer =
            self.ask_operator(storage, Witness::Scan(scan), "live", &format!("&offset={offset}")).await?;
        Ok(answer.map(|json| serde_json::from_str(&json)).transpose()?.flatten())
    }

    async fn fetch(&self, storage: &Client, scan: &Scan, wanted: Wanted) -> Result<Option<Content>> {
        let name = wanted.file().name(scan);
        if let Some(link) = wanted.link(scan)
            && let Answer::Stored(content) = self.follow(storage, link, name).await?
        {
            return Ok(content);
        }
        let expired = "the link in its status has expired";
        let renewed = match self.ask_operator(storage, Witness::Scan(scan), wanted.name(), "").await {
            Ok(Some(granted)) => granted,
            Ok(None) => self.renewed_link(scan, wanted).await.context(expired)?,
            Err(error) => (self.renewed_link(scan, wanted).await)
                .with_context(|| format!("{expired}, and the operator gave no other ({error:#})"))?,
        };
        match self.follow(storage, &renewed, name).await? {
            Answer::Stored(content) => Ok(content),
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
    ) -> Result<Option<String>> {
        let Some((url, proof)) = self.proof(witness).await? else { return Ok(None) };
        match self.follow(storage, &format!("{url}/{what}?proof={proof}{query}"), "").await? {
            Answer::Stored(Some(content)) => Ok(Some(text(content).await?)),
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
    async fn follow(&self, storage: &Client, link: &str, name: &str) -> Result<Answer> {
        let url = link.parse().context("its link is not a URL")?;
        match route(&url, name, &self.server)? {
            Route::Direct => match storage.get(&link.parse()?).await {
                Ok(Some((_, content))) => Ok(Answer::Stored(Some(Box::pin(StreamReader::new(
                    content.map_err(std::io::Error::other),
                ))))),
                Ok(None) => Ok(Answer::Stored(None)),
                Err(error) if error.needs_fresh_url() => Ok(Answer::Refused),
                Err(error @ Error::Unreachable(_)) => Err(anyhow!(
                    "{error}; this machine must be able to reach {}",
                    url.origin().ascii_serialization()
                )),
                Err(error) => Err(error.into()),
            },
            Route::Proxy(path) => self.through_proxy(Request::get(path), &url).await,
            Route::ProxyWithHost(path) => {
                self.through_proxy(Request::get(path).header(HOST, url.authority()), &url).await
            }
        }
    }

    async fn through_proxy(&self, request: Builder, url: &Url) -> Result<Answer> {
        let (status, content) = self.stream(request).await?;
        if status.is_success() {
            return Ok(Answer::Stored(Some(Box::pin(content))));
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

async fn text(content: Content) -> Result<String> {
    let mut bytes = Vec::new();
    content.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Gives the file's digest.
async fn save(content: Content, target: &Path) -> Result<String> {
    let (mut file, mut digester) = (tokio::fs::File::create(target).await?, Digester::default());
    let copy = InspectWriter::new(&mut file, |bytes| digester.update(bytes));
    let size = tokio::io::copy_buf(&mut content.take(MAX_FINDINGS_BYTES + 1), &mut { copy }).await?;
    ensure!(size <= MAX_FINDINGS_BYTES, "they take more than {MAX_FINDINGS_BYTES} bytes");
    file.flush().await?;
    Ok(digester.finish())
}
