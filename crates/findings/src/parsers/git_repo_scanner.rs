//! git-repo-scanner's report, which already has the shape of findings.

use std::io::Read;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::fields::severity;
use crate::Context;
use crate::draft::Output;
use crate::error::Result;
use crate::input::Report;

#[derive(Deserialize)]
struct Repository {
    name: String,
    category: String,
    severity: String,
    description: Option<String>,
    location: Option<String>,
    osi_layer: Option<String>,
    attributes: Map<String, Value>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| json.items(|json| emit(&json.record()?, out)))
}

fn emit(repository: &Repository, out: &mut Output) -> Result {
    let url = repository.attributes.get("web_url").and_then(Value::as_str);
    out.finding(&repository.name, &repository.category, severity(&repository.severity)?)
        .field("description", &repository.description)
        .field("location", repository.location.as_deref().or(url))
        .field("osi_layer", &repository.osi_layer)
        .attributes(&repository.attributes)
        .emit()
}
