//! A CycloneDX SBOM in JSON: one finding that links to it, and one for each vulnerability it lists.

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::fields::severity;
use crate::draft::Output;
use crate::error::Result;
use crate::input::Report;
use crate::{Context, Error, Severity};

#[derive(Deserialize)]
struct Vulnerability {
    id: Option<String>,
    description: Option<String>,
    recommendation: Option<String>,
    #[serde(default)]
    ratings: Vec<Rating>,
    #[serde(default)]
    affects: Vec<Value>,
    analysis: Option<Value>,
}

#[derive(Deserialize)]
struct Rating {
    #[serde(default)]
    severity: String,
}

#[derive(Deserialize)]
struct Metadata {
    component: Option<Component>,
}

#[derive(Deserialize)]
struct Component {
    name: String,
}

pub(super) fn parse(report: &mut dyn Read, context: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        let (mut format, mut component) = (String::new(), None);
        json.members(|key, json| match key {
            "bomFormat" => json.record().map(|value| format = value),
            "metadata" => json.record().map(|metadata: Metadata| component = metadata.component),
            "vulnerabilities" => json.items(|json| emit(&json.record()?, out)),
            _ => json.skip(),
        })?;
        if format != "CycloneDX" {
            return Err(Error::invalid("expected `bomFormat` to be CycloneDX"));
        }
        let target = context.parameters.first().filter(|first| !first.starts_with('-'));
        let subject = target.or(component.as_ref().map(|component| &component.name)).unwrap_or(&context.name);
        out.finding(format_args!("SBOM for {subject}"), "SBOM", Severity::Informational)
            .field("description", format_args!("Generated an SBOM for: '{subject}'"))
            .field("osi_layer", "APPLICATION")
            .attribute("downloadLink", &context.raw_download_link)
            .emit()
    })
}

fn emit(found: &Vulnerability, out: &mut Output) -> Result {
    let mut worst = (Severity::Informational, "");
    for rating in &found.ratings {
        worst = worst.max((severity(&rating.severity)?, &rating.severity));
    }
    out.finding(found.id.as_deref().unwrap_or("Vulnerability"), "Vulnerability", worst.0)
        .field("description", &found.description)
        .field("mitigation", &found.recommendation)
        .attribute("id", &found.id)
        .attribute("affects", &found.affects)
        .optional_attribute("analysis", found.analysis.as_ref())
        .attribute("scanner_severity", worst.1)
        .postpone(0)
        .emit()
}
