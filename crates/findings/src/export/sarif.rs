//! SARIF 2.1.0: one run, with a rule for each category. Section numbers are those of the OASIS standard.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::net::Ipv6Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Entry, Layout, Options, Output, count_not_done, json};
use crate::diff::Change;
use crate::{Finding, Severity};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// A result's rule need not be described, so memory stays bounded by leaving further ones out.
const MAX_RULES: usize = 1000;
const MAX_RULE_BYTES: usize = 256;

/// Fields that the result itself carries. The rest go into its property bag, where `tags` has a fixed form.
const MAPPED_FIELDS: [&str; 3] = ["description", "fingerprint", "tags"];

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub(super) struct Sarif {
    rules: BTreeSet<String>,
}

impl Sarif {
    pub fn open(output: &mut Output, options: &Options) -> io::Result<Self> {
        write!(output, r#"{{"version":"2.1.0","$schema":"{SCHEMA}","runs":[{{"#)?;
        let is_whole = count_not_done(&options.scans) == 0;
        write!(output, r#""invocations":[{{"executionSuccessful":{is_whole}}}],"results":["#)?;
        Ok(Self { rules: BTreeSet::new() })
    }
}

impl Layout for Sarif {
    fn entry(&mut self, output: &mut Output, entry: Entry) -> io::Result<()> {
        let rule = rule_id(entry.finding);
        if self.rules.len() < MAX_RULES && rule.len() <= MAX_RULE_BYTES && !self.rules.contains(rule) {
            self.rules.insert(rule.to_owned());
        }
        output.write_all(entry.separator())?;
        write_result(output, entry)
    }

    fn close(&mut self, output: &mut Output) -> io::Result<()> {
        let rule = |id: &String| json!({"id": id, "shortDescription": {"text": plain_message(id)}});
        let rules: Vec<_> = self.rules.iter().map(rule).collect();
        output.write_all(b"\n],\"tool\":")?;
        let driver = json!({"name": "scanmill", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
        json::write(output, &json!({"driver": driver}))?;
        output.write_all(b"}]}\n")
    }
}

fn rule_id(finding: &Finding) -> &str {
    Some(finding.category()).filter(|category| !category.is_empty()).unwrap_or("Uncategorized")
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifResult<'a> {
    rule_id: &'a str,
    kind: &'a str,
    level: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_state: Option<&'a str>,
    message: Value,
    locations: Vec<Value>,
    partial_fingerprints: Value,
    #[serde(serialize_with = "unmapped_fields")]
    properties: &'a Finding,
}

fn unmapped_fields<S: serde::Serializer>(finding: &Finding, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(finding.iter().filter(|(name, _)| !MAPPED_FIELDS.contains(&name.as_str())))
}

fn write_result(output: &mut Output, Entry { finding, change, .. }: Entry) -> io::Result<()> {
    // Only a result that is no failure may have the level "none" (3.27.10).
    let (kind, level) = match finding.severity() {
        Some(Severity::High | Severity::Critical) | None => ("fail", "error"),
        Some(Severity::Medium) => ("fail", "warning"),
        Some(Severity::Low) => ("fail", "note"),
        Some(Severity::Informational) => ("informational", "none"),
    };
    let text = match finding.description().filter(|description| !description.is_empty()) {
        Some(description) => format!("{}\n\n{description}", finding.name()),
        None => finding.name().to_owned(),
    };
    let result = SarifResult {
        rule_id: rule_id(finding),
        kind,
        level,
        baseline_state: change.map(|change| if change == Change::Fixed { "absent" } else { change.as_str() }),
        // Many readers undo doubled braces only in a message that has arguments.
        message: json!({"text": plain_message(&text), "arguments": []}),
        locations: Vec::from_iter(location(finding)),
        partial_fingerprints: json!({"scanmill/v1": finding.fingerprint()}),
        properties: finding,
    };
    json::write(output, &result)
}

/// Even a plain-text message has placeholders (3.11.5) and links (3.11.6).
fn plain_message(text: &str) -> String {
    let text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") { text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]") } else { text }
}

fn location(finding: &Finding) -> Option<Value> {
    let (place, lines) = source_lines(finding).or_else(|| Some((finding.location()?, None)))?;
    let mut physical = json!({"artifactLocation": {"uri": uri(place)}});
    if let Some((start, end)) = lines.filter(|(start, end)| (1..=*end).contains(start)) {
        physical["region"] = json!({"startLine": start, "endLine": end});
    }
    (!place.is_empty()).then(|| json!({"physicalLocation": physical}))
}

/// A file and its lines, from gitleaks' attributes, a SARIF tool's `FILE:START` or semgrep's `FILE:START-END`.
fn source_lines(finding: &Finding) -> Option<(&str, Option<(u64, u64)>)> {
    let line = |name| finding.attribute(name).and_then(Value::as_u64);
    if let Some(file) = finding.attribute("file").and_then(Value::as_str) {
        return Some((file, line("line_number").map(|line| (line, line))));
    }
    let (file, lines) = finding.location()?.rsplit_once(':')?;
    if let Some(start) = line("start_line").filter(|start| lines.parse() == Ok(*start)) {
        return Some((file, Some((start, line("end_line").unwrap_or(start)))));
    }
    let (start, end) = lines.split_once('-').filter(|_| !file.contains("://"))?;
    Some((file, Some((start.parse().ok()?, end.parse().ok()?))))
}

/// A valid URI reference (RFC 3986). What is not a URL with a proper host is taken as a relative path.
fn uri(location: &str) -> String {
    let (origin, rest) = split_origin(location).unwrap_or(("", location));
    let mut uri = origin.to_owned();
    let fragment = rest.find('#');
    for (at, character) in rest.char_indices() {
        let text = &rest[at..at + character.len_utf8()];
        let is_allowed = match character {
            '%' => {
                rest.as_bytes().get(at + 1..at + 3).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit))
            }
            _ if origin.is_empty() => false,
            '#' => fragment == Some(at),
            _ => "?:@!$&'()*+,;=".contains(character),
        };
        if is_allowed {
            uri.push_str(text);
        } else {
            uri.extend(utf8_percent_encode(text, ESCAPED_IN_PATHS));
        }
    }
    uri
}

/// Cuts a URL after `scheme://host:port`.
fn split_origin(url: &str) -> Option<(&str, &str)> {
    let is_made_of =
        |text: &str, marks: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it));
    let (scheme, after) = url.split_once("://")?;
    let (authority, rest) = after.split_at(after.find(['/', '?', '#']).unwrap_or(after.len()));
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => authority,
    };
    let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let is_valid = scheme.starts_with(|it: char| it.is_ascii_alphabetic())
        && is_made_of(scheme, "+-.")
        && ipv6.map_or_else(|| is_made_of(host, "-._~*"), |address| address.parse::<Ipv6Addr>().is_ok());
    is_valid.then(|| url.split_at(url.len() - rest.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_location_becomes_a_valid_uri_reference() {
        for (location, expected) in [
            ("tcp://10.0.0.1:80", "tcp://10.0.0.1:80"),
            ("https://[::1]:8443/a b?q=[%41%]#x#y", "https://[::1]:8443/a%20b?q=%5B%41%25%5D#x%23y"),
            ("scb://trivy/?ArtifactName=a/b:1", "scb://trivy/?ArtifactName=a/b:1"),
            ("tcp://::1:80", "tcp%3A//%3A%3A1%3A80"),
            ("10.0.0.1:443", "10.0.0.1%3A443"),
            ("src/ä 100%.py", "src/%C3%A4%20100%25.py"),
            ("src/already%20escaped#1", "src/already%20escaped%231"),
            ("javascript:alert(1)", "javascript%3Aalert%281%29"),
        ] {
            assert_eq!(uri(location), expected);
        }
    }
}
