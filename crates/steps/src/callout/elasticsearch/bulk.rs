//! One request to the bulk API, and what its answer says of each document.

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::callout::http::Endpoint;
use crate::callout::retry::{Patience, Setback};

const FULL_BYTES: usize = 1 << 20;
const FULL_DOCUMENTS: usize = 1000;
const ANSWER_FIELDS: &str = "error.type,items.*.status,items.*.error.type,items.*.error.reason";
const MAX_CAUSE_CHARS: usize = 300;

#[derive(Default)]
pub(super) struct Batch {
    lines: String,
    documents: usize,
}

/// The documents that were not taken.
#[derive(Default)]
pub(super) struct Refusals {
    pub count: usize,
    pub first_cause: Option<String>,
}

#[derive(Deserialize)]
struct Items {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    index: Outcome,
}

#[derive(Deserialize)]
struct Outcome {
    status: u16,
    #[serde(default)]
    error: Value,
}

impl Batch {
    /// `document` is JSON on one line. It replaces any other with this `id`.
    pub fn add(&mut self, id: &str, document: &str) {
        self.lines.extend([&json!({"index": {"_id": id}}).to_string(), "\n", document, "\n"]);
        self.documents += 1;
    }

    pub fn is_full(&self) -> bool {
        self.lines.len() >= FULL_BYTES || self.documents >= FULL_DOCUMENTS
    }

    pub async fn send(self, to: &Endpoint, index: &str, patience: Patience) -> Result<Refusals, String> {
        if self.documents == 0 {
            return Ok(Refusals::default());
        }
        patience.sending(self.lines.len() as u64).persist(|| self.attempt(to, index)).await
    }

    async fn attempt(&self, endpoint: &Endpoint, index: &str) -> Result<Refusals, Setback> {
        let answer = endpoint
            .call(Method::POST, &[index, "_bulk"], &[("filter_path", ANSWER_FIELDS)], |request| {
                request.header(CONTENT_TYPE, "application/x-ndjson").body(self.lines.clone())
            })
            .await?;
        answer.verdict()?;
        let items = serde_json::from_str(&answer.body).map(|Items { items }| items).ok();
        let items = items.filter(|items| items.len() == self.documents).ok_or_else(|| {
            Setback::Lasting("the answer is not that of a bulk request, so check the address".into())
        })?;
        let refused: Vec<_> = items.iter().map(|item| &item.index).filter(|it| it.status >= 300).collect();
        if let Some(busy) = refused.iter().find(|it| matches!(it.status, 429 | 503)) {
            return Err(Setback::passing(format!("a document was refused for now: {}", busy.cause())));
        }
        Ok(Refusals { count: refused.len(), first_cause: refused.first().map(|it| it.cause()) })
    }
}

impl Refusals {
    pub fn add(&mut self, more: Self) {
        self.count += more.count;
        self.first_cause = self.first_cause.take().or(more.first_cause);
    }
}

impl Outcome {
    fn cause(&self) -> String {
        let kind = self.error["type"].as_str().unwrap_or("an error");
        // The reason for a lack of rights names the user or the key, and a preview quotes the finding.
        let reason = self.error["reason"].as_str().filter(|_| !matches!(self.status, 401 | 403));
        let reason = reason.and_then(|reason| reason.split(". Preview of").next());
        let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{kind} ({}){reason}", self.status).chars().take(MAX_CAUSE_CHARS).collect()
    }
}
