//! ffuf's `-of json` report: one finding for each response that matched.

use std::io::Read;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::fields::parse_instant;
use crate::draft::Output;
use crate::error::Result;
use crate::input::{Head, Report};
use crate::{Context, Severity};

#[derive(Deserialize)]
struct Response {
    input: Map<String, Value>,
    url: String,
    status: u16,
    host: Option<String>,
    length: Option<i64>,
    words: Option<i64>,
    lines: Option<i64>,
    duration: Option<i64>,
    #[serde(rename = "content-type")]
    content_type: Option<String>,
    redirectlocation: Option<String>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        if json.is_empty_report()? {
            return Ok(());
        }
        json.list(("results", &["time", "config"]), |run, json| emit(&json.record()?, run, out))
    })
}

fn emit(response: &Response, run: &Head, out: &mut Output) -> Result {
    let config = run.value("config");
    let words: Vec<_> = response.input.values().filter_map(Value::as_str).collect();
    let host = response.host.as_deref().unwrap_or(&response.url);
    out.finding("Webserver Content", "Webserver Content", Severity::Informational)
        .field(
            "description",
            format_args!("Content [{}] was found on the webserver {host}.", words.join(",")),
        )
        .field("identified_at", parse_instant(run.get("time")?)?)
        .field("location", &response.url)
        .field("osi_layer", "APPLICATION")
        .attribute("httpStatus", response.status)
        .attribute("length", response.length)
        .attribute("words", response.words)
        .attribute("lines", response.lines)
        .attribute("contentType", &response.content_type)
        .attribute("redirectlocation", &response.redirectlocation)
        .attribute("duration", response.duration)
        .attribute("hostname", &response.host)
        .attribute("input", &response.input)
        .attribute("postdata", &config["postdata"])
        .attribute("headers", &config["headers"])
        .emit()
}
