//! Uploads until it works, cannot work, or the kubelet's SIGKILL ends the trying.

use std::time::Duration;

use scanmill_transfer::{Backoff, Body, Client, Error, SignedUrl};
use tokio::time::sleep;

use crate::{
    renewal::{NotRenewed, Renewal},
    report::{Failure, Report},
};

const RETRY: Backoff = Backoff { first: Duration::from_millis(100), limit: Duration::from_secs(10) };

/// Returns the number of bytes uploaded.
pub async fn persist(
    body: Body,
    mut url: SignedUrl,
    renewal: Option<&Renewal>,
    report: &Report<'_>,
) -> Result<u64, Failure> {
    let size = body.size();
    report.in_case_of_kill(&Failure::Upload(format!("killed while sending {size} bytes")));
    let client = Client::new();
    let mut failures = 0;
    loop {
        let Err(error) = client.put(&url, body.clone()).await else { return Ok(size) };
        // A store that refuses a large upload may hang up before its answer can be read.
        let maybe_expired = error.needs_fresh_url() || matches!(error, Error::Interrupted(_));
        let failed = Failure::Upload(error.to_string());
        let renewal = renewal.filter(|_| maybe_expired);
        if renewal.is_none() && !error.is_passing() {
            return Err(failed);
        }
        report.so_far(&failed);
        if let Some(renewal) = renewal {
            let not_renewed = |cause| Failure::Upload(format!("{error}; no fresh URL: {cause}"));
            match renewal.fresh_url().await {
                Ok(fresh) => url = fresh,
                Err(NotRenewed::Final(cause)) if !error.is_passing() => return Err(not_renewed(cause)),
                Err(NotRenewed::Final(cause) | NotRenewed::Passing(cause)) => {
                    report.so_far(&not_renewed(cause));
                }
            }
        }
        failures += 1;
        sleep(RETRY.delay(failures)).await;
    }
}
