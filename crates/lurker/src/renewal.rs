//! Trades a token that is good for this one file for a fresh upload URL.

use std::time::Duration;

use reqwest::{StatusCode, Url};
use scanmill_transfer::{Secret, SignedUrl, http_client, root_cause};

use crate::{report::Failure, variable};

const REQUEST_LIMIT: Duration = Duration::from_secs(15);

pub struct Renewal {
    url: Url,
    token: Secret,
}

pub enum NotRenewed {
    Passing(String),
    Final(String),
}

impl Renewal {
    pub fn from_env() -> Result<Option<Self>, Failure> {
        let Some(url) = variable("SCANMILL_RENEW_URL") else { return Ok(None) };
        let url = url.parse().map_err(|error| Failure::Usage(format!("SCANMILL_RENEW_URL: {error}")))?;
        let token = variable("SCANMILL_RENEW_TOKEN");
        let token = token.ok_or_else(|| Failure::Usage("SCANMILL_RENEW_TOKEN is not set".into()))?;
        Ok(Some(Self { url, token: token.into() }))
    }

    pub async fn fresh_url(&self) -> Result<SignedUrl, NotRenewed> {
        let (status, text) = self.ask().await.map_err(|error| {
            NotRenewed::Passing(format!("cannot reach the operator: {}", root_cause(&error.without_url())))
        })?;
        let answered = format!("the operator answered {status}");
        match status {
            StatusCode::OK => {
                text.trim().parse().map_err(|error| NotRenewed::Passing(format!("{answered}, but {error}")))
            }
            StatusCode::FORBIDDEN | StatusCode::GONE => Err(NotRenewed::Final(answered)),
            _ => Err(NotRenewed::Passing(answered)),
        }
    }

    async fn ask(&self) -> reqwest::Result<(StatusCode, String)> {
        // The operator is in the cluster, where a proxy cannot reach and should not see the token.
        let client = http_client().no_proxy().timeout(REQUEST_LIMIT);
        let client = if self.url.scheme() == "https" { client } else { client.tls_certs_only([]) }.build()?;
        let response = client.post(self.url.clone()).bearer_auth(self.token.expose()).send().await?;
        Ok((response.status(), response.text().await?))
    }
}
