//! `generic-webhook`: posts `{"scan": ..., "findings": [...]}` to one URL.

use std::io::{self, Read, Write};

use reqwest::header::{CONTENT_LENGTH, HeaderMap, HeaderName};
use scanmill_api::Scan;
use scanmill_findings::{Error, FindingsReader, FindingsWriter};
use scanmill_transfer::{Body, Spool};

use super::http::{Endpoint, basic_authentication, secret_header};
use super::{Call, Delivery};
use crate::{DeliveryError, Meter, Settings, SetupError};

pub(super) struct Webhook {
    endpoint: Endpoint,
}

impl Webhook {
    pub fn new(settings: &Settings) -> Result<Self, SetupError> {
        let url = settings.required("WEBHOOK_URL")?;
        Ok(Self { endpoint: Endpoint::new("WEBHOOK_URL", url, credentials(settings)?)? })
    }

    pub async fn deliver(&self, call: &Call<'_>, body: Body) -> Result<Delivery, DeliveryError> {
        let length = body.size();
        let attempt = || async {
            let chunks = reqwest::Body::wrap_stream(body.clone().chunks());
            let with_body =
                |request: reqwest::RequestBuilder| request.header(CONTENT_LENGTH, length).body(chunks);
            self.endpoint.post(call.idempotency_key.as_deref(), with_body).await?.verdict()
        };
        let outcome = call.patience.sending(length).persist(attempt).await;
        outcome.map_err(|cause| DeliveryError::of("webhook", cause))?;
        Ok(Delivery { sent: 1, ..Delivery::default() })
    }
}

/// An API key wins over a password, as in the stock hook.
///
/// Half a pair is an error: it means a wrong key in the Secret, and the stock chart marks each key optional.
fn credentials(settings: &Settings) -> Result<HeaderMap, SetupError> {
    let [name, value] = ["WEBHOOK_APIKEY_HEADER_NAME", "WEBHOOK_APIKEY_HEADER_VALUE"];
    if !settings.has_any([name, value]) {
        return basic_authentication(settings, ["WEBHOOK_USER", "WEBHOOK_PASSWORD"]);
    }
    let header = HeaderName::try_from(settings.required(name)?)
        .map_err(|_| SetupError::invalid(name, "is not the name of an HTTP header"))?;
    Ok(HeaderMap::from_iter([(header, secret_header(value, settings.required(value)?)?)]))
}

/// Writes the whole body first, so that damaged findings are never sent in part.
pub(super) fn body(scan: &Scan, findings: Option<impl Read>, meter: &Meter) -> Result<Body, Error> {
    let mut file = Spool::new();
    let scan = serde_json::to_string(scan).map_err(io::Error::from)?;
    write!(file, r#"{{"scan":{scan},"findings":"#)?;
    if let Some(findings) = findings {
        let mut writer = FindingsWriter::new(meter.watching(&mut file), meter.bytes());
        FindingsReader::new(findings).try_for_each(|finding| writer.write(&finding?))?;
        writer.finish()?;
    } else {
        // An empty list would read as a clean result.
        file.write_all(b"null")?;
    }
    file.write_all(b"}")?;
    Ok(file.body()?)
}
