//! Posts JSON to one URL, and words each failure without that URL: for Slack and Teams it is the secret.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, StatusCode};
use scanmill_transfer::{http_client_for, root_cause};
use url::Url;

use super::retry::Setback;
use crate::SetupError;

/// Enough for the start of any answer that we look into.
const ANSWER_LIMIT: usize = 64 * 1024;

pub(super) struct Endpoint {
    client: Client,
    url: Url,
    credentials: HeaderMap,
}

/// What a receiver said, whatever its status.
pub(super) struct Answer {
    status: StatusCode,
    retry_after: Option<Duration>,
    pub body: String,
}

impl Endpoint {
    /// `setting` names where `url` came from, for errors.
    pub fn new(setting: &str, url: &str, credentials: HeaderMap) -> Result<Self, SetupError> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| SetupError::invalid(setting, "is not an http:// or https:// URL"))?;
        let client = http_client_for(&url)
            .build()
            .map_err(|error| SetupError::invalid(setting, format!("needs TLS: {}", root_cause(&error))))?;
        Ok(Self { client, url, credentials })
    }

    /// Makes one attempt. `with_body` adds the body to the request.
    pub async fn post(
        &self,
        idempotency_key: Option<&str>,
        with_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, Setback> {
        let mut request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json; charset=utf-8")
            .headers(self.credentials.clone());
        if let Some(key) = idempotency_key {
            request = request.header("idempotency-key", key);
        }
        let mut response = with_body(request).send().await.map_err(|error| self.setback(error))?;
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|at| wait_for(at, Timestamp::now()));
        // The status is the verdict. A body that breaks off must not cause a second delivery.
        let mut body = Vec::new();
        while body.len() < ANSWER_LIMIT
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        Ok(Answer {
            status: response.status(),
            retry_after,
            body: String::from_utf8_lossy(&body).into_owned(),
        })
    }

    fn setback(&self, error: reqwest::Error) -> Setback {
        let stage = if error.is_connect() { "cannot connect" } else { "the request broke off" };
        // A certificate error quotes the host.
        let cause = root_cause(&error.without_url());
        let host = format!("\"{}\"", self.url.host_str().unwrap_or_default());
        Setback::passing(format!("{stage}: {}", cause.replace(&host, "of the endpoint")))
    }
}

impl Answer {
    /// Judges by the status. The body stays out of the cause, since receivers echo URLs and keys.
    pub fn verdict(&self) -> Result<(), Setback> {
        let cause = format!("the receiver answered {}", self.status);
        match self.status.as_u16() {
            200..=299 => Ok(()),
            300..=399 => {
                Err(Setback::Lasting(format!("{cause}; redirects are not followed, so set the final URL")))
            }
            408 | 425 | 429 | 500 | 502..=504 | 520..=530 => {
                Err(Setback::Passing { cause, retry_after: self.retry_after })
            }
            _ => Err(Setback::Lasting(cause)),
        }
    }
}

/// A header value that debug output hides.
pub(super) fn secret_header(setting: &str, value: &str) -> Result<HeaderValue, SetupError> {
    let mut value = HeaderValue::from_str(value)
        .map_err(|_| SetupError::invalid(setting, "holds a character that an HTTP header cannot carry"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// `Retry-After` is a number of seconds or a date (RFC 9110, section 10.2.3).
fn wait_for(retry_after: &HeaderValue, now: Timestamp) -> Option<Duration> {
    let text = retry_after.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let then = DateTimeParser::new().parse_timestamp(text).ok()?;
    then.duration_since(now).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-03-01T12:00:00Z".parse().unwrap();
        let seconds = |text| wait_for(&HeaderValue::from_static(text), now).map(|wait| wait.as_secs());
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Sun, 01 Mar 2026 12:00:42 GMT"), Some(42));
        assert_eq!(seconds("Sun, 01 Mar 2026 11:00:00 GMT"), None);
        assert_eq!(seconds("soon"), None);
    }
}
