//! ffuf's `-of json` report: one finding for each response that matched.

use std::io::Read;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::fields::parse_instant;
use super::unreached;
use crate::draft::Output;
use crate::error::Result;
use crate::input::{Head, Report};
use crate::{Context, Severity, secrets};

/// ffuf writes neither its errors nor how many responses it filtered.
const NO_RESULTS: &str = "The report has no result, as when the server never answered. Add a path that is \
                          known to exist to the word list, so that a scan which ran has one.";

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
            return unreached::any_target(NO_RESULTS, out);
        }
        let mut has_result = false;
        let run = json.lists(
            &[("results", &["time", "config"])],
            |_, json| json.skip(),
            |_, run, json| {
                has_result = true;
                emit(&json.record()?, run, out)
            },
        )?;
        run.require("results")?;
        match run.value("config")["url"].as_str() {
            _ if has_result => Ok(()),
            Some(url) if !has_fuzzed_host(url, &run) => unreached::address(url, NO_RESULTS, out),
            _ => unreached::any_target(NO_RESULTS, out),
        }
    })
}

fn has_fuzzed_host(url: &str, run: &Head) -> bool {
    let inputs = run.value("config")["inputproviders"].as_array().into_iter().flatten();
    let mut keywords = inputs.filter_map(|input| input["keyword"].as_str()).chain(["FUZZ"]);
    keywords.any(|keyword| crate::address::host_and_port(url).0.contains(keyword))
}

fn emit(response: &Response, run: &Head, out: &mut Output) -> Result {
    let config = run.value("config");
    let words: Vec<_> = response.input.values().filter_map(Value::as_str).collect();
    let keywords: Vec<_> = response.input.keys().map(String::as_str).collect();
    let url = secrets::text(&response.url);
    let host = response.host.as_deref().unwrap_or(&url);
    out.finding("Webserver Content", "Webserver Content", Severity::Informational)
        .field(
            "description",
            format_args!("Content [{}] was found on the webserver {host}.", words.join(",")),
        )
        .field("identified_at", parse_instant(run.get("time")?)?)
        .field("location", &url)
        .field("osi_layer", "APPLICATION")
        .attribute("httpStatus", response.status)
        .attribute("length", response.length)
        .attribute("words", response.words)
        .attribute("lines", response.lines)
        .attribute("contentType", &response.content_type)
        .attribute("redirectlocation", response.redirectlocation.as_deref().map(secrets::text))
        .attribute("duration", response.duration)
        .attribute("hostname", &response.host)
        .attribute("input", &response.input)
        .attribute(
            "postdata",
            secrets::strings(&config["postdata"], |body| secrets::template(body, &keywords)),
        )
        .attribute("headers", secrets::ffuf_headers(&config["headers"], &keywords))
        .emit()
}
