//! Trades the pod's own token for the signed URLs of its Job, so that its spec need hold none.

use std::{fs, path::PathBuf, time::Duration};

use reqwest::{Certificate, RequestBuilder, Response, StatusCode, Url};
use scanmill_protocol::{Call, LONGEST_HOLD, Order, Ticket};
use scanmill_transfer::{SignedUrl, http_client, root_cause};

use crate::{report::Failure, variable};

const REQUEST_LIMIT: Duration = Duration::from_secs(15);
/// Short, since a leader that has vanished says nothing, and the next one is waiting to hear from the runner.
const CALL_LIMIT: Duration = Duration::from_secs(5);

/// The operator's service, as a pod with a token reaches it.
#[derive(Clone)]
pub struct Grants {
    url: Url,
    token_file: PathBuf,
    client: reqwest::Client,
}

pub enum NotGranted {
    Passing(String),
    Final(String),
}

/// The certificate, as PEM, behind the operator's and the store's TLS.
pub fn authority() -> Option<String> {
    variable(scanmill_protocol::pod::AUTHORITY_CERT)
}

impl Grants {
    pub fn from_env(token_file: PathBuf) -> Result<Option<Self>, Failure> {
        let Some(url) = variable(scanmill_protocol::pod::GRANTS_URL) else { return Ok(None) };
        let url: Url =
            url.parse().map_err(|error| Failure::Usage(format!("SCANMILL_GRANTS_URL: {error}")))?;
        Self::new(url, token_file, authority().as_deref()).map(Some)
    }

    pub fn new(url: Url, token_file: PathBuf, authority: Option<&str>) -> Result<Self, Failure> {
        let client = || {
            // The operator is in the cluster, where a proxy cannot reach and should not see the token.
            let client = http_client().no_proxy().connect_timeout(CALL_LIMIT).timeout(REQUEST_LIMIT);
            match authority {
                Some(pem) => client.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes())?),
                None if url.scheme() == "https" => client,
                None => client.tls_certs_only([]),
            }
            .build()
        };
        let client = client().map_err(|error| Failure::Usage(format!("SCANMILL_AUTHORITY_CERT: {error}")))?;
        Ok(Self { url, token_file, client })
    }

    /// For a runner, whose URL is that of the Scan that it holds.
    pub fn of(&self, Ticket { scan, uid, attempt }: &Ticket) -> Self {
        let mut grants = self.clone();
        let ticket = [("scan", scan), ("uid", uid), ("attempt", &attempt.to_string())];
        grants.url.query_pairs_mut().extend_pairs(ticket);
        grants
    }

    /// A runner's call, which only the leader takes.
    pub async fn call(&self, call: &Call) -> Result<Order, NotGranted> {
        let mut url = self.url.clone();
        url.path_segments_mut().map(|mut path| _ = path.pop().push("runners")).ok();
        let hold = if call.is_busy() { Duration::ZERO } else { LONGEST_HOLD };
        let request = self.client.post(url).json(call).timeout(hold + CALL_LIMIT);
        self.send(request).await?.json().await.map_err(unreachable)
    }

    /// A fresh URL for the Job's argument at `index`.
    pub async fn url(&self, index: usize) -> Result<SignedUrl, NotGranted> {
        let answer =
            self.send(self.client.post(self.url.clone())).await?.text().await.map_err(unreachable)?;
        let url =
            answer.lines().nth(index).ok_or_else(|| NotGranted::Final("the Job has no such URL".into()))?;
        url.parse().map_err(|error| NotGranted::Passing(format!("the operator answered, but {error}")))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, NotGranted> {
        // The kubelet rotates the token, so it is read each time.
        let token = fs::read_to_string(&self.token_file).map_err(|error| {
            NotGranted::Final(format!("cannot read {}: {error}", self.token_file.display()))
        })?;
        let response = request.bearer_auth(token.trim()).send().await.map_err(unreachable)?;
        let answered = || format!("the operator answered {}", response.status());
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::FORBIDDEN | StatusCode::GONE => Err(NotGranted::Final(format!(
                "{}: {}",
                answered(),
                response.text().await.map_err(unreachable)?
            ))),
            _ => Err(NotGranted::Passing(answered())),
        }
    }
}

fn unreachable(error: reqwest::Error) -> NotGranted {
    NotGranted::Passing(format!("cannot reach the operator: {}", root_cause(&error.without_url())))
}
