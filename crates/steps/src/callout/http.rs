//! Makes requests to one receiver, and words each failure without its URL: for Slack and Teams it is the secret.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use scanmill_transfer::{http_client_for, root_cause};
use url::Url;

use super::retry::Setback;
use crate::{Settings, SetupError};

pub(super) const BROKE_OFF: &str = "the request broke off";
/// Enough for the start of any answer that we look into.
const ANSWER_LIMIT: usize = 64 * 1024;
/// For an API, whose answers are decoded whole.
const API_ANSWER_LIMIT: usize = 4 << 20;

pub(super) struct Endpoint {
    client: Client,
    url: Url,
    credentials: HeaderMap,
}

/// What a receiver said, whatever its status.
pub(super) struct Answer {
    pub status: StatusCode,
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
        self.send(with_body(request), ANSWER_LIMIT).await
    }

    /// Makes one attempt at an API whose root is the URL. `path` has the segments below that.
    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        with_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, Setback> {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let request = self.client.request(method, url).headers(self.credentials.clone());
        self.send(with_body(request), API_ANSWER_LIMIT).await
    }

    async fn send(&self, request: RequestBuilder, answer_limit: usize) -> Result<Answer, Setback> {
        let mut response = request.send().await.map_err(|error| self.setback(error))?;
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|at| wait_for(at, Timestamp::now()));
        // The status is the verdict. A body that breaks off must not cause a second delivery.
        let mut body = Vec::new();
        while body.len() < answer_limit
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
        let stage = if error.is_connect() { "cannot connect" } else { BROKE_OFF };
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

/// No header if neither variable is set.
pub(super) fn basic_authentication(
    settings: &Settings,
    [user, password]: [&str; 2],
) -> Result<HeaderMap, SetupError> {
    if !settings.has_any([user, password]) {
        return Ok(HeaderMap::new());
    }
    // Some services take a token as the user, with no password.
    let pair = encoded_pair(settings.required(user)?, settings.optional(password).unwrap_or_default());
    authorization(user, "Basic", &pair)
}

pub(super) fn encoded_pair(name: &str, secret: &str) -> String {
    BASE64_STANDARD.encode(format!("{name}:{secret}"))
}

pub(super) fn authorization(setting: &str, scheme: &str, secret: &str) -> Result<HeaderMap, SetupError> {
    Ok(HeaderMap::from_iter([(AUTHORIZATION, secret_header(setting, &format!("{scheme} {secret}"))?)]))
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
