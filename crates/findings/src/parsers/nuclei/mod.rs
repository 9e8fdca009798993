//! Nuclei's JSON lines, or its `-json-export` array. The aliases are the field names before 2.5.

mod reach;

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use self::reach::Reach;
use super::fields::{OneOrMany, Reference, parse_instant, severity, unless_empty};
use crate::address::host_and_port;
use crate::draft::Output;
use crate::error::Result;
use crate::input::Report;
use crate::{Context, Severity, secrets};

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
    port: Option<String>,
    error: Option<String>,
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
    let mut reach = Reach::default();
    Report::lines(report, |json| {
        let event: Event = json.record()?;
        reach.add(&event);
        if event.is_match() { emit(&event, out) } else { Ok(()) }
    })?;
    reach.report(out)
}

impl Event {
    /// With `-matcher-status`, nuclei also lists the templates that did not match.
    fn is_match(&self) -> bool {
        self.matcher_status != Some(false)
    }
}

impl Info {
    fn score(&self) -> Option<f64> {
        self.classification.as_ref()?.cvss_score
    }

    fn severity(&self) -> Result<Severity> {
        if self.severity.is_empty() || self.severity.eq_ignore_ascii_case("unknown") {
            return Ok(self.score().filter(|score| *score > 0.0).map_or(Severity::Low, Severity::of_score));
        }
        severity(&self.severity)
    }
}

fn emit(event: &Event, out: &mut Output) -> Result {
    let Event { template_id, info, .. } = event;
    let rule = format!("The name of the nuclei rule which triggered the finding: {template_id}");
    let location = event.host.as_deref().or(event.matched_at.as_deref()).map(secrets::text);
    let links = info.reference.as_ref().map(|links| links.split('\n'));
    let tags = info.tags.as_ref().map(|tags| tags.split(','));
    // As in secureCodeBox, a target without a scheme keeps its port.
    let hostname = event.host.as_deref().map(|it| if it.contains("://") { host_and_port(it).0 } else { it });

    let is_leak = tags.as_deref().is_some_and(secrets::is_nuclei_leak);
    let severity = info.severity()?.max(if is_leak { Severity::High } else { Severity::Informational });
    let leaked = event.extracted_results.as_ref().filter(|_| is_leak);
    let masked = leaked.map(|all| all.iter().map(|secret| secrets::whole(secret).into_owned()).collect());
    let mask_response = if is_leak { secrets::whole } else { secrets::message };

    out.finding(info.name.as_ref().unwrap_or(template_id), template_id, severity)
        .field("description", info.description.as_ref().unwrap_or(&rule))
        .field("identified_at", event.timestamp.as_deref().map(parse_instant).transpose()?)
        .field("location", location)
        .field("mitigation", &info.remediation)
        .field("references", unless_empty(&references(info, links.as_deref().unwrap_or_default())))
        .attribute("ip_addresses", event.ip.as_slice())
        .attribute("type", &event.r#type)
        .attribute("hostname", hostname.map(secrets::text))
        .attribute("path", event.path.as_deref().map(secrets::text))
        .attribute("tags", &tags)
        .attribute("reference", &links)
        .attribute("author", info.author.as_ref().map(|authors| authors.split(',')))
        .attribute("metadata", &info.metadata)
        .attribute("timestamp", &event.timestamp)
        .attribute("matcher_status", event.matcher_status)
        .attribute("matcher_name", &event.matcher_name)
        .attribute("matched_at", event.matched_at.as_deref().map(secrets::text))
        .attribute("matched_line", &event.matched_line)
        .attribute("extracted_results", masked.as_ref().or(event.extracted_results.as_ref()))
        .optional_attribute("secret_digest", leaked.cloned().and_then(secrets::extracted_digest))
        .optional_attribute("template", event.template.as_ref())
        .optional_attribute("template_url", event.template_url.as_ref())
        .attribute("template_id", template_id)
        .attribute("request", event.request.as_deref().map(secrets::message))
        .attribute("response", event.response.as_deref().map(mask_response))
        .attribute("curl_command", event.curl_command.as_deref().map(secrets::curl_command))
        .optional_attribute("extractor_name", event.extractor_name.as_ref())
        .optional_attribute("fuzzing_parameter", event.fuzzing_parameter.as_ref())
        .optional_attribute("interaction", event.interaction.map(|_| true))
        .optional_attribute("cvss_score", info.score())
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
        // secureCodeBox links to each id as the template spells it.
        for id in cve_id.iter().flat_map(|ids| ids.split(',')) {
            let page = Reference::cve_page(id);
            references.extend([Reference::new("CVE", id.to_ascii_uppercase()), page]);
        }
    }
    references
}
