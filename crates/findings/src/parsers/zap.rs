//! ZAP's traditional XML report: one finding for each alert of each site.

use std::collections::BTreeMap;
use std::io::Read;

use serde_json::{Map, Value};

use super::fields::{Reference, unless_empty};
use crate::draft::Output;
use crate::error::Result;
use crate::input::{Element, Xml};
use crate::{Context, Error, Severity};

/// An alert can match on every page of a site. Instances past these limits are only counted.
const MAX_INSTANCES: usize = 4_000;
const MAX_INSTANCE_BYTES: usize = 1 << 20;
/// Some rules quote whole scripts. secureCodeBox cuts them at this length.
const MAX_OTHER_INFO_CHARS: usize = 2048;
const MAX_FIELD_BYTES: usize = 256 << 10;
const FIELDS: [&str; 13] = [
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
const INSTANCE_FIELDS: [&str; 9] = [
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

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Xml::document(report, "OWASPZAPReport", |xml| {
        xml.children_named("site", |xml| {
            let site = xml.tag().attributes(["name", "host", "port"])?.map(|value| value.map(String::from));
            xml.children_named("alerts", |xml| {
                xml.children_named("alertitem", |xml| Alert::read(xml)?.emit(&site, out))
            })
        })
    })
}

#[derive(Default)]
struct Alert {
    fields: BTreeMap<&'static str, String>,
    instances: Vec<Map<String, Value>>,
    instance_bytes: usize,
    omitted_instances: usize,
}

impl Alert {
    fn read(xml: &mut Xml<impl Read>) -> Result<Self> {
        let mut alert = Self::default();
        xml.children(|xml| {
            if xml.tag().name() == "instances" {
                return xml.children_named("instance", |xml| xml.record().map(|it| alert.add_instance(it)));
            }
            if let Some(field) = FIELDS.into_iter().find(|field| *field == xml.tag().name()) {
                let text = xml.record()?.text();
                alert.fields.insert(field, text[..text.floor_char_boundary(MAX_FIELD_BYTES)].to_owned());
            }
            Ok(())
        })?;
        Ok(alert)
    }

    fn add_instance(&mut self, instance: Element) {
        let fields = || instance.children().filter(|field| INSTANCE_FIELDS.contains(&field.name()));
        let bytes = self.instance_bytes + fields().map(|field| field.text().len()).sum::<usize>();
        if self.instances.len() == MAX_INSTANCES || bytes > MAX_INSTANCE_BYTES {
            self.omitted_instances += 1;
        } else {
            self.instance_bytes = bytes;
            self.instances
                .push(fields().map(|field| (field.name().to_owned(), field.text().into())).collect());
        }
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// A field without its HTML tags.
    fn prose(&self, name: &str) -> Option<String> {
        let mut in_tag = false;
        let mut is_text = |character| {
            let was_in_tag = in_tag;
            in_tag = character == '<' || (in_tag && character != '>');
            !in_tag && !was_in_tag
        };
        let text: String = self.field(name)?.chars().filter(|&character| is_text(character)).collect();
        (!text.is_empty()).then_some(text)
    }

    fn other_info(&self) -> Option<String> {
        let mut text = self.prose("otherinfo")?;
        if let Some((end, _)) = text.char_indices().nth(MAX_OTHER_INFO_CHARS) {
            text.replace_range(end.., "...");
        }
        Some(text)
    }

    fn emit(&self, [url, host, port]: &Site, out: &mut Output) -> Result {
        let name = self.field("name").or(self.field("alert"));
        let name = name.ok_or_else(|| Error::invalid("an <alertitem> lacks its name"))?;
        let severity = match self.field("riskcode").map(str::trim) {
            Some("0") => Severity::Informational,
            Some("1") => Severity::Low,
            Some("2") => Severity::Medium,
            Some("3") => Severity::High,
            _ => return Err(Error::invalid("expected a <riskcode> from 0 to 3")),
        };
        let links = self.field("reference").into_iter().flat_map(|html| html.split_terminator("</p>"));
        let mut references: Vec<_> =
            links.map(|link| Reference::url(link.trim_start_matches("<p>"))).collect();
        let weakness = self.field("cweid").and_then(|id| id.parse::<std::num::NonZeroU32>().ok());
        references.extend(weakness.into_iter().flat_map(Reference::cwe));

        out.finding(name, self.field("alert").unwrap_or(name), severity)
            .field("description", self.prose("desc"))
            .field("hint", Value::Null)
            .field("location", url)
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
            .emit()
    }
}
