//! WhatWeb's `--log-json` report: one finding for each page, with an attribute for each plugin.

use std::io::Read;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::unreached;
use crate::draft::Output;
use crate::error::Result;
use crate::input::Report;
use crate::{Context, Severity, secrets};

#[derive(Deserialize)]
struct Page {
    target: String,
    #[serde(default)]
    request_config: Value,
    plugins: Map<String, Value>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    let mut has_page = false;
    Report::records(report, |json| {
        // Version 0.4 ends the array with `{}`.
        let Some(page) = json.record_unless_empty()? else { return Ok(()) };
        has_page = true;
        emit(&page, out)
    })?;
    if has_page { Ok(()) } else { unreached::any_target("WhatWeb fetched no page.", out) }
}

fn emit(page: &Page, out: &mut Output) -> Result {
    let Page { target, plugins, request_config } = page;
    let target = secrets::text(target);
    let first = |plugin: &str, field: &str| plugins.get(plugin)?[field][0].as_str();
    let country =
        first("Country", "string").map(|name| format!("{name}/{}", first("Country", "module").unwrap_or("")));

    let (mut attributes, mut versions, mut lists) = (Map::new(), Map::new(), Map::new());
    for (name, found) in plugins {
        let value = match name.as_str() {
            "Country" | "IP" | "Title" => continue,
            "HTML5" => true.into(),
            _ => summary(found).into(),
        };
        attributes.insert(name.clone(), value);
        if texts(&found["string"]).len() > 1 {
            lists.insert(name.clone(), found["string"].clone());
        }
        versions.extend(found.get("version").map(|version| (name.clone(), version.clone())));
    }
    attributes.insert("requestConfig".into(), request_config["headers"]["User-Agent"].clone());
    attributes.insert(
        "ip_addresses".into(),
        plugins.get("IP").map(|ip| texts(&ip["string"])).unwrap_or_default().into(),
    );
    attributes.insert("country".into(), country.into());
    attributes.insert("versions".into(), versions.into());
    attributes.insert("strings".into(), lists.into());
    for value in attributes.values_mut() {
        *value = secrets::strings(value, secrets::text).into_owned();
    }

    out.finding(&target, "WEB APPLICATION", Severity::Informational)
        .field("description", first("Title", "string"))
        .field("location", &target)
        .field("osi_layer", "NETWORK")
        .attributes(&attributes)
        .emit()
}

/// A plugin's first string and first module, as in `realm/Basic`.
fn summary(found: &Value) -> String {
    let first = |field| found.get(field).map(|list| texts(list).first().copied().unwrap_or_default());
    let string = first("string").unwrap_or_default();
    first("module").map_or_else(|| string.into(), |module| format!("{string}/{module}"))
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}
