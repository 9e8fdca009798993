//! WhatWeb's `--log-json` report: one finding for each page, with an attribute for each plugin.

use std::io::Read;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::draft::Output;
use crate::error::Result;
use crate::input::Report;
use crate::{Context, Severity};

#[derive(Deserialize)]
struct Page {
    target: String,
    #[serde(default)]
    request_config: Value,
    plugins: Map<String, Value>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    // Version 0.4 ends the array with `{}`.
    Report::records(report, |json| json.record_unless_empty()?.map_or(Ok(()), |page| emit(&page, out)))
}

fn emit(page: &Page, out: &mut Output) -> Result {
    let Page { target, plugins, request_config } = page;
    let first = |plugin: &str, field: &str| plugins.get(plugin)?[field][0].as_str();
    let country =
        first("Country", "string").map(|name| format!("{name}/{}", first("Country", "module").unwrap_or("")));

    let (mut attributes, mut versions) = (Map::new(), Map::new());
    for (name, found) in plugins {
        let value = match name.as_str() {
            "Country" | "IP" | "Title" => continue,
            "HTML5" => true.into(),
            _ => strings(&found["string"]).join(",").into(),
        };
        attributes.insert(name.clone(), value);
        versions.extend(found.get("version").map(|version| (name.clone(), version.clone())));
    }
    attributes.insert("requestConfig".into(), request_config["headers"]["User-Agent"].clone());
    attributes.insert(
        "ip_addresses".into(),
        plugins.get("IP").map(|ip| strings(&ip["string"])).unwrap_or_default().into(),
    );
    attributes.insert("country".into(), country.into());
    attributes.insert("versions".into(), versions.into());

    out.finding(target, "WEB APPLICATION", Severity::Informational)
        .field("description", first("Title", "string"))
        .field("location", target)
        .field("osi_layer", "NETWORK")
        .attributes(&attributes)
        .emit()
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}
