//! Trades the pod's own token for the signed URLs of its Job, so that its spec need hold none.

use std::{fs, path::PathBuf, time::Duration};

use reqwest::{Certificate, StatusCode, Url};
use scanmill_transfer::{SignedUrl, http_client, root_cause};

use crate::{report::Failure, variable};

const REQUEST_LIMIT: Duration = Duration::from_secs(15);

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
    variable("SCANMILL_AUTHORITY_CERT")
}

impl Grants {
    pub fn from_env(token_file: PathBuf) -> Result<Option<Self>, Failure> {
        let Some(url) = variable("SCANMILL_GRANTS_URL") else { return Ok(None) };
        let url: Url =
            url.parse().map_err(|error| Failure::Usage(format!("SCANMILL_GRANTS_URL: {error}")))?;
        let client = || {
            // The operator is in the cluster, where a proxy cannot reach and should not see the token.
            let client = http_client().no_proxy().timeout(REQUEST_LIMIT).pool_max_idle_per_host(0);
            match authority() {
                Some(pem) => client.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes())?),
                None if url.scheme() == "https" => client,
                None => client.tls_certs_only([]),
            }
            .build()
        };
        let client = client().map_err(|error| Failure::Usage(format!("SCANMILL_AUTHORITY_CERT: {error}")))?;
        Ok(Some(Self { url, token_file, client }))
    }

    /// A fresh URL for the Job's argument at `index`.
    pub async fn url(&self, index: usize) -> Result<SignedUrl, NotGranted> {
        // The kubelet rotates the token, so it is read each time.
        let token = fs::read_to_string(&self.token_file).map_err(|error| {
            NotGranted::Final(format!("cannot read {}: {error}", self.token_file.display()))
        })?;
        let (status, text) = self.ask(token.trim()).await.map_err(|error| {
            NotGranted::Passing(format!("cannot reach the operator: {}", root_cause(&error.without_url())))
        })?;
        let answered = format!("the operator answered {status}");
        match (status, text.lines().nth(index)) {
            (StatusCode::OK, Some(url)) => {
                url.parse().map_err(|error| NotGranted::Passing(format!("{answered}, but {error}")))
            }
            (StatusCode::OK, None) => Err(NotGranted::Final("the Job has no such URL".into())),
            (StatusCode::FORBIDDEN | StatusCode::GONE, _) => {
                Err(NotGranted::Final(format!("{answered}: {text}")))
            }
            _ => Err(NotGranted::Passing(answered)),
        }
    }

    async fn ask(&self, token: &str) -> reqwest::Result<(StatusCode, String)> {
        let response = self.client.post(self.url.clone()).bearer_auth(token).send().await?;
        Ok((response.status(), response.text().await?))
    }
}
