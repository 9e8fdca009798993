//! `elasticsearch`: one document for each finding and one for the Scan, in Elasticsearch or OpenSearch.

mod bulk;
mod fields;
pub(crate) mod index;

use std::io::{self, Read};
use std::mem::take;

use reqwest::header::HeaderMap;
use scanmill_api::Scan;
use scanmill_findings::Error;
use scanmill_plan::series::looked_at;
use scanmill_transfer::Body;
use serde_json::{Value, json};
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use self::bulk::{Batch, Refusals};
use self::fields::avoid_type_conflicts;
use self::index::IndexPattern;
use super::draft::Draft;
use super::http::{Endpoint, authorization, basic_authentication, encoded_pair};
use super::shortfall::{Shortfall, read_findings};
use super::{Call, Delivery};
use crate::{DeliveryError, Meter, Settings, SetupError};

/// The lengths of an API key's ID and of its secret, as Elasticsearch makes them.
const KEY_LENGTHS: (usize, usize) = (20, 22);

pub(super) struct Elasticsearch {
    endpoint: Endpoint,
    index: IndexPattern,
}

pub(super) struct Documents {
    /// One on each line.
    findings: Body,
    /// What each finding gains. It is added as they are sent, since labels can be larger than findings.
    of_scan: String,
    shortfall: Option<Shortfall>,
}

impl Elasticsearch {
    pub fn new(settings: &Settings) -> Result<Self, SetupError> {
        let address = "ELASTICSEARCH_ADDRESS";
        let endpoint = Endpoint::new(address, settings.required(address)?, credentials(settings)?)?;
        Ok(Self { endpoint, index: IndexPattern::new(settings)? })
    }

    pub async fn deliver(&self, call: &Call<'_>, documents: Documents) -> Result<Delivery, DeliveryError> {
        self.store(call, documents).await.map_err(|cause| DeliveryError::of("Elasticsearch", cause))?;
        Ok(Delivery { sent: 1, ..Delivery::default() })
    }

    /// The Scan's document goes last, so that it never stands beside only some of its findings.
    async fn store(&self, call: &Call<'_>, documents: Documents) -> Result<(), String> {
        let (uid, index) = (call.scan.uid_str(), self.index.name_for(call.scan));
        let send = |batch: Batch| batch.send(&self.endpoint, &index, call.patience);
        let mut lines = StreamReader::new(Box::pin(documents.findings.chunks())).lines();
        let (mut batch, mut refusals, mut count) = (Batch::default(), Refusals::default(), 0_u64);
        let unreadable = |error| format!("cannot read the findings: {error}");
        while let Some(finding) = lines.next_line().await.map_err(unreadable)? {
            count += 1;
            batch.add(&format!("{uid}-{count}"), &joined(&documents.of_scan, &finding));
            if batch.is_full() {
                refusals.add(send(take(&mut batch)).await?);
            }
        }
        refusals.add(send(take(&mut batch)).await?);
        if let Some(cause) = refusals.first_cause {
            return Err(format!(
                "{} of {count} findings were refused, the first for {cause}",
                refusals.count
            ));
        }
        batch.add(uid, &scan_document(call.scan, documents.shortfall.as_ref()).to_string());
        let refusal = send(batch).await?.first_cause;
        refusal.map_or(Ok(()), |cause| Err(format!("the Scan's document was refused for {cause}")))
    }
}

impl Documents {
    pub fn new(scan: &Scan, findings: Option<impl Read>, meter: &Meter) -> Result<Self, Error> {
        let of_scan = json!({
            "@timestamp": looked_at(scan),
            "type": "finding",
            "scan_id": scan.uid_str(),
            "scan_name": scan.name(),
            "scan_namespace": scan.namespace_name(),
            "scan_type": scan.spec.scan_type,
            "scan_labels": scan.metadata.labels.clone().unwrap_or_default(),
        });
        let mut draft = Draft::new(meter.bytes());
        let shortfall = read_findings(scan, findings, meter, |mut finding| {
            finding.retain(|field, _| of_scan.get(field).is_none());
            avoid_type_conflicts(&mut finding);
            draft.add(&serde_json::to_string(&finding).map_err(io::Error::from)?)?;
            draft.add("\n")
        })?;
        Ok(Self { findings: draft.finish()?, of_scan: of_scan.to_string(), shortfall })
    }
}

/// The members of two JSON objects in one. The first has some, and the second none of the same name.
fn joined(first: &str, second: &str) -> String {
    match (first.strip_suffix('}'), second.strip_prefix('{')) {
        (Some(start), Some(end)) if end != "}" => format!("{start},{end}"),
        _ => first.to_owned(),
    }
}

fn scan_document(scan: &Scan, shortfall: Option<&Shortfall>) -> Value {
    json!({
        "@timestamp": looked_at(scan),
        "type": "scan",
        "id": scan.uid_str(),
        "name": scan.name(),
        "scan_namespace": scan.namespace_name(),
        "scan_type": scan.spec.scan_type,
        "parameters": scan.spec.parameters,
        "labels": scan.metadata.labels.clone().unwrap_or_default(),
        "scan_outcome": shortfall.map_or("complete", |it| it.outcome),
        "scan_outcome_cause": shortfall.map(|it| &it.cause),
    })
}

/// An API key wins over a password, as in the stock hook.
fn credentials(settings: &Settings) -> Result<HeaderMap, SetupError> {
    let names = ["ELASTICSEARCH_APIKEY_ID", "ELASTICSEARCH_APIKEY"];
    if !settings.has_any(names) {
        return basic_authentication(settings, ["ELASTICSEARCH_USERNAME", "ELASTICSEARCH_PASSWORD"]);
    }
    let (id, secret) = (settings.required(names[0])?, settings.required(names[1])?);
    // The stock chart fills each variable from the other's key in the Secret.
    let (id, secret) = if (secret.len(), id.len()) == KEY_LENGTHS { (secret, id) } else { (id, secret) };
    authorization(names[1], "ApiKey", &encoded_pair(id, secret))
}
