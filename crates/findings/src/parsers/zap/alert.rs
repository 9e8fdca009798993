//! One alert of a site, in whichever format it was read.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::draft::Output;
use crate::error::Result;
use crate::message::without_tags;
use crate::parsers::fields::{Reference, unless_empty};
use crate::{Error, Severity, secrets};

/// An alert can match on every page of a site. Instances past these limits are only counted.
const MAX_INSTANCES: usize = 4_000;
const MAX_INSTANCE_BYTES: usize = 1 << 20;
/// Some rules quote whole scripts. secureCodeBox cuts them at this length.
const MAX_OTHER_INFO_CHARS: usize = 2048;
/// The confidence that a person or an alert filter gives an alert to dismiss it.
const FALSE_POSITIVE: &str = "0";
const MAX_FIELD_BYTES: usize = 256 << 10;
pub(super) const FIELDS: [&str; 14] = [
    "hint",
    "pluginid",
    "alertRef",
    "alert",
    "name",
    "riskcode",
    "confidence",
    "desc",
    "count",
    "solution",
    "otherinfo",
    "reference",
    "cweid",
    "wascid",
];
pub(super) const INSTANCE_FIELDS: [&str; 9] = [
    "uri",
    "nodeName",
    "method",
    "param",
    "attack",
    "evidence",
    "otherinfo",
    "requestheader",
    "responseheader",
];

/// A site's URL, host and port.
type Site = [Option<String>; 3];

#[derive(Default)]
pub(super) struct Alert {
    fields: BTreeMap<&'static str, String>,
    instances: Vec<Value>,
    instance_bytes: usize,
    omitted_instances: usize,
}

impl Alert {
    pub fn set(&mut self, field: &'static str, text: &str) {
        self.fields.insert(field, text[..text.floor_char_boundary(MAX_FIELD_BYTES)].to_owned());
    }

    pub fn add_instance(&mut self, instance: Map<String, Value>) {
        let bytes =
            self.instance_bytes + instance.values().filter_map(Value::as_str).map(str::len).sum::<usize>();
        if self.instances.len() == MAX_INSTANCES || bytes > MAX_INSTANCE_BYTES {
            self.omitted_instances += 1;
        } else {
            self.instance_bytes = bytes;
            self.instances.push(secrets::zap_instance(&instance.into()).into_owned());
        }
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// A field without its HTML tags.
    fn prose(&self, name: &str) -> Option<String> {
        self.field(name).map(without_tags).filter(|text| !text.is_empty())
    }

    fn other_info(&self) -> Option<String> {
        let mut text = secrets::text(&self.prose("otherinfo")?).into_owned();
        if let Some((last, character)) = text.char_indices().nth(MAX_OTHER_INFO_CHARS - 1) {
            text.replace_range(last + character.len_utf8().., "...");
        }
        Some(text)
    }

    pub fn emit(&self, [url, host, port]: &Site, out: &mut Output) -> Result {
        let name = self.prose("name").or_else(|| self.prose("alert"));
        let name = name.ok_or_else(|| Error::invalid("an alert lacks its name"))?;
        let severity = match self.field("riskcode").map(str::trim) {
            Some("0") => Severity::Informational,
            Some("1") => Severity::Low,
            Some("2") => Severity::Medium,
            _ => Severity::High,
        };
        let links = self.field("reference").into_iter().flat_map(|html| html.split_terminator("</p>"));
        let mut references: Vec<_> =
            links.map(|link| Reference::url(link.trim_start_matches("<p>"))).collect();
        let weakness = self.field("cweid").and_then(|id| id.parse::<u32>().ok());
        references.extend(weakness.into_iter().flat_map(Reference::cwe));

        out.finding(&name, self.field("alert").unwrap_or(&name), severity)
            .field("description", self.prose("desc"))
            .field("hint", self.field("hint"))
            .field("location", url.as_deref().map(secrets::text))
            .field("osi_layer", "APPLICATION")
            .field("references", unless_empty(&references))
            .field("mitigation", self.prose("solution"))
            .attribute("hostname", host)
            .attribute("port", port)
            .attribute("zap_confidence", self.field("confidence"))
            .attribute("zap_count", self.field("count"))
            .attribute("zap_solution", self.prose("solution"))
            .attribute("zap_otherinfo", self.other_info())
            .attribute("zap_reference", self.prose("reference"))
            .attribute("zap_cweid", self.field("cweid"))
            .attribute("zap_wascid", self.field("wascid"))
            .attribute("zap_riskcode", self.field("riskcode"))
            .attribute("zap_pluginid", self.field("pluginid"))
            .optional_attribute("zap_alertref", self.field("alertRef"))
            .attribute("zap_finding_urls", &self.instances)
            .optional_attribute(
                "zap_finding_urls_omitted",
                Some(self.omitted_instances).filter(|count| *count > 0),
            )
            .suppressed(
                self.field("confidence") == Some(FALSE_POSITIVE),
                Some("Marked as a false positive in ZAP"),
            )
            .emit()
    }
}
