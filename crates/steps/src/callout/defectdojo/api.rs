//! Single attempts at version 2 of DefectDojo's API.

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::form::Form;
use crate::callout::http::{Answer, BROKE_OFF, Endpoint};
use crate::callout::retry::Setback;

/// The second is Cloudflare's.
const PROXY_TIMEOUTS: [u16; 2] = [504, 524];

pub(super) struct Api(pub Endpoint);

/// A product type, a product, an engagement or a test.
#[derive(Deserialize)]
pub(super) struct Object {
    pub id: u64,
    #[serde(alias = "title")]
    pub name: Option<String>,
    pub version: Option<String>,
    pub build_id: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
}

#[derive(Deserialize)]
struct Page {
    results: Vec<Object>,
}

#[derive(Deserialize)]
struct Imported {
    #[serde(rename = "test")]
    _test: u64,
}

impl Api {
    /// The oldest match, on which Scans that raced to make one agree. Some filters ignore letter case, so
    /// `is_wanted` has the last word.
    pub async fn find(
        &self,
        kind: &str,
        filters: &[(&str, &str)],
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Result<Option<Object>, Setback> {
        let query = [filters, &[("limit", "200")]].concat();
        let answer = self.call(Method::GET, kind, &query, |request| request).await;
        let page: Page = decode(answer, &format!("list the {kind}"))?;
        Ok(page.results.into_iter().filter(is_wanted).min_by_key(|object| object.id))
    }

    /// Makes an object that [`Self::find`] did not find, unless another Scan has done so since.
    pub async fn create(
        &self,
        kind: &str,
        object: &Value,
        filters: &[(&str, &str)],
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Result<u64, Setback> {
        let answer = self.call(Method::POST, kind, &[], |request| request.json(object)).await;
        let created = decode::<Object>(answer, &format!("add to the {kind}"));
        self.find(kind, filters, is_wanted).await?.map_or(created, Ok).map(|object| object.id)
    }

    /// An import goes on when its caller gives up, and a second one beside it would double its findings. So
    /// a time-out or a broken connection is final.
    pub async fn import(&self, action: &str, form: Form, limit: Duration) -> Result<(), Setback> {
        let call = self.call(Method::POST, action, &[], |request| form.attach(request));
        let cause = match tokio::time::timeout(limit, call).await {
            Err(_) => format!("no answer within {limit:?}"),
            Ok(Ok(answer)) if PROXY_TIMEOUTS.contains(&answer.status.as_u16()) => "a proxy timed out".into(),
            Ok(Err(Setback::Passing { cause, .. })) if cause.starts_with(BROKE_OFF) => cause,
            Ok(answer) => return decode::<Imported>(answer, "import the file").map(drop),
        };
        Err(Setback::Lasting(format!("{cause}; the import may still be running, so it is not sent again")))
    }

    async fn call(
        &self,
        method: Method,
        resource: &str,
        query: &[(&str, &str)],
        with_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, Setback> {
        self.0.call(method, &["api", "v2", resource, ""], query, with_body).await
    }
}

fn decode<T: DeserializeOwned>(answer: Result<Answer, Setback>, purpose: &str) -> Result<T, Setback> {
    let decoded = answer.and_then(|answer| {
        answer.verdict().map_err(|it| it.reworded(|cause| cause.to_owned() + &refused_fields(&answer)))?;
        serde_json::from_str(&answer.body)
            .map_err(|_| Setback::Lasting("the answer is not the API's, so check the address".into()))
    });
    decoded.map_err(|setback| setback.reworded(|cause| format!("cannot {purpose}: {cause}")))
}

/// Only their names, since the messages quote values.
fn refused_fields(answer: &Answer) -> String {
    let errors: Map<String, Value> = serde_json::from_str(&answer.body).unwrap_or_default();
    let is_field = |name: &&str| {
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
            && !["detail", "message", "pro"].contains(name)
    };
    let fields: Vec<_> = errors.keys().map(String::as_str).filter(is_field).collect();
    if fields.is_empty() { String::new() } else { format!(" about {:.200}", fields.join(", ")) }
}
