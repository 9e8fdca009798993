//! Uploads until it works, cannot work, or the kubelet's SIGKILL ends the trying.

use std::time::Duration;

use scanmill_transfer::{Backoff, Body, Client, Error, SignedUrl};
use tokio::time::sleep;

use crate::{
    grants::{Grants, NotGranted},
    report::{Failure, Report},
};

const RETRY: Backoff = Backoff { first: Duration::from_millis(100), limit: Duration::from_secs(10) };

/// Where the result goes. It has a URL, a way to get one, or both.
pub struct Destination {
    pub client: Client,
    pub url: Option<SignedUrl>,
    pub grants: Option<Grants>,
}

impl Destination {
    /// Gets a URL ahead of its use, so that a short scan ends well though no operator is there by then.
    pub async fn prepare(&mut self) {
        if let (None, Some(grants)) = (&self.url, &self.grants) {
            self.url = grants.url(0).await.ok();
        }
    }

    /// Returns the number of bytes uploaded.
    pub async fn persist(&mut self, body: Body, report: &Report<'_>) -> Result<u64, Failure> {
        report.in_case_of_kill(&Failure::Upload(format!("killed while sending {} bytes", body.size())));
        if self.url.is_none() {
            self.renew(None, report).await?;
        }
        let mut failures = 0;
        loop {
            let error = match &self.url {
                Some(url) => match self.client.put(url, body.clone()).await {
                    Ok(_) => return Ok(body.size()),
                    Err(error) => Some(error),
                },
                None => None,
            };
            if error.as_ref().map_or(Ok(true), |error| self.calls_for_a_url(error, report))? {
                self.renew(error.as_ref(), report).await?;
            }
            failures += 1;
            sleep(RETRY.delay(failures)).await;
        }
    }

    /// `Err` if no further try can help.
    fn calls_for_a_url(&self, error: &Error, report: &Report<'_>) -> Result<bool, Failure> {
        // A store that refuses a large upload may hang up before its answer can be read.
        let may_have_expired = error.needs_fresh_url() || matches!(error, Error::Interrupted(_));
        let (renews, failed) =
            (may_have_expired && self.grants.is_some(), Failure::Upload(error.to_string()));
        if !renews && !error.is_passing() {
            return Err(failed);
        }
        report.so_far(&failed);
        Ok(renews)
    }

    /// `error` is what became of the URL at hand, if there is one.
    async fn renew(&mut self, error: Option<&Error>, report: &Report<'_>) -> Result<(), Failure> {
        let Some(grants) = &self.grants else { return Ok(()) };
        let failed = |cause| {
            Failure::Upload(match error {
                Some(error) => format!("{error}; no fresh URL: {cause}"),
                None => format!("no URL: {cause}"),
            })
        };
        match grants.url(0).await {
            Ok(fresh) => self.url = Some(fresh),
            Err(NotGranted::Final(cause)) if !error.is_some_and(Error::is_passing) => {
                return Err(failed(cause));
            }
            Err(NotGranted::Final(cause) | NotGranted::Passing(cause)) => report.so_far(&failed(cause)),
        }
        Ok(())
    }
}

/// `trusted` holds certificates, as PEM, to trust beside the system's.
pub fn storage_client(trusted: Option<String>) -> Result<Client, Failure> {
    let client = trusted.map_or_else(|| Ok(Client::new()), |pem| Client::trusting(&pem));
    client.map_err(|error| Failure::Usage(format!("SCANMILL_AUTHORITY_CERT: {error}")))
}
