//! Nuclei's JSON lines, or its `-json-export` array. The aliases are the field names before 2.5.

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::fields::{OneOrMany, Reference, parse_instant, severity, unless_empty};
use crate::Context;
use crate::address::host_and_port;
use crate::draft::Output;
use crate::error::Result;
use crate::input::Report;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Event {
    #[serde(alias = "templateID")]
    template_id: String,
    template: Option<String>,
    template_url: Option<String>,
    info: Info,
    r#type: Option<String>,
    host: Option<String>,
    path: Option<String>,
    ip: Option<String>,
    timestamp: Option<String>,
    matcher_status: Option<bool>,
    #[serde(alias = "matcher_name")]
    matcher_name: Option<String>,
    extractor_name: Option<String>,
    #[serde(alias = "matched")]
    matched_at: Option<String>,
    matched_line: Option<Value>,
    #[serde(alias = "extracted_results")]
    extracted_results: Option<Vec<String>>,
    #[serde(rename = "fuzzing_parameter")]
    fuzzing_parameter: Option<String>,
    interaction: Option<serde::de::IgnoredAny>,
    request: Option<String>,
    response: Option<String>,
    curl_command: Option<String>,
}

#[derive(Deserialize)]
struct Info {
    name: Option<String>,
    description: Option<String>,
    remediation: Option<String>,
    #[serde(default)]
    severity: String,
    author: Option<OneOrMany>,
    tags: Option<OneOrMany>,
    reference: Option<OneOrMany>,
    metadata: Option<Value>,
    classification: Option<Classification>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Classification {
    cve_id: Option<OneOrMany>,
    cwe_id: Option<OneOrMany>,
    cvss_score: Option<f64>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::lines(report, |json| {
        let event: Event = json.record()?;
        // With `-matcher-status`, nuclei also lists the templates that did not match.
        if event.matcher_status == Some(false) { Ok(()) } else { emit(&event, out) }
    })
}

fn emit(event: &Event, out: &mut Output) -> Result {
    let Event { template_id, info, .. } = event;
    let rule = format!("The name of the nuclei rule which triggered the finding: {template_id}");
    let location = event.host.as_ref().or(event.matched_at.as_ref());
    let links = info.reference.as_ref().map(|links| links.split('\n'));

    out.finding(info.name.as_ref().unwrap_or(template_id), template_id, severity(&info.severity)?)
        .field("description", info.description.as_ref().unwrap_or(&rule))
        .field("identified_at", event.timestamp.as_deref().map(parse_instant).transpose()?)
        .field("location", location)
        .field("mitigation", &info.remediation)
        .field("references", unless_empty(&references(info, links.as_deref().unwrap_or_default())))
        .attribute("ip_addresses", event.ip.as_slice())
        .attribute("type", &event.r#type)
        .attribute("hostname", event.host.as_deref().map(|host| host_and_port(host).0))
        .attribute("path", &event.path)
        .attribute("tags", info.tags.as_ref().map(|tags| tags.split(',')))
        .attribute("reference", &links)
        .attribute("author", info.author.as_ref().map(|authors| authors.split(',')))
        .attribute("metadata", &info.metadata)
        .attribute("timestamp", &event.timestamp)
        .attribute("matcher_status", event.matcher_status)
        .attribute("matcher_name", &event.matcher_name)
        .attribute("matched_at", &event.matched_at)
        .attribute("matched_line", &event.matched_line)
        .attribute("extracted_results", &event.extracted_results)
        .optional_attribute("template", event.template.as_ref())
        .optional_attribute("template_url", event.template_url.as_ref())
        .attribute("template_id", template_id)
        .attribute("request", &event.request)
        .attribute("response", &event.response)
        .attribute("curl_command", &event.curl_command)
        .optional_attribute("extractor_name", event.extractor_name.as_ref())
        .optional_attribute("fuzzing_parameter", event.fuzzing_parameter.as_ref())
        .optional_attribute("interaction", event.interaction.map(|_| true))
        .optional_attribute("cvss_score", info.classification.as_ref().and_then(|it| it.cvss_score))
        .attribute("scanner_severity", &info.severity)
        .emit()
}

fn references<'a>(info: &'a Info, links: &[&'a str]) -> Vec<Reference<'a>> {
    let mut references: Vec<_> =
        links.iter().map(|link| Reference::url(link.trim_start_matches("- "))).collect();
    if let Some(Classification { cve_id, cwe_id, .. }) = &info.classification {
        for id in cwe_id.iter().flat_map(|ids| ids.split(',')) {
            references.extend([Reference::new("CWE", id.to_ascii_uppercase()), Reference::cwe_page(id)]);
        }
        references.extend(cve_id.iter().flat_map(|ids| ids.split(',')).flat_map(Reference::cve));
    }
    references
}
