//! kube-hunter's `--report json`: one finding for each vulnerability.

use std::io::Read;

use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::severity;
use crate::Context;
use crate::draft::Output;
use crate::error::Result;
use crate::input::{Head, Report};

#[derive(Deserialize)]
struct Event {
    vulnerability: String,
    category: String,
    severity: String,
    location: String,
    vid: Option<String>,
    description: Option<String>,
    evidence: Option<Value>,
    hunter: Option<String>,
    avd_reference: Option<String>,
}

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        if json.is_empty_report()? {
            return Ok(());
        }
        let list = ("vulnerabilities", &["nodes", "kburl"][..]);
        let run =
            json.lists(&[list], |_, json| json.skip(), |_, run, json| emit(&json.record()?, run, out))?;
        run.require("vulnerabilities").and(run.require("nodes"))
    })
}

fn emit(found: &Event, run: &Head, out: &mut Output) -> Result {
    // What kube-hunter finds in its own pod is placed on the first node: the pod's name is new each run.
    let place = if found.location.starts_with("Local to Pod") {
        run.value("nodes")[0]["location"].as_str().unwrap_or("localhost")
    } else {
        &found.location
    };
    let reference = match found.vid.as_deref() {
        None | Some("None") => json!({}),
        Some(id) => {
            let article = run.get::<Option<&str>>("kburl")?.map(|url| url.replacen("{vid}", id, 1));
            json!({"id": id, "source": found.avd_reference.as_ref().or(article.as_ref())})
        }
    };
    out.finding(&found.vulnerability, &found.category, severity(&found.severity)?)
        .field("description", &found.description)
        .field("location", format_args!("tcp://{place}"))
        .field("reference", reference)
        .attribute("evidence", &found.evidence)
        .attribute("kubeHunterRule", &found.hunter)
        .attribute("scanner_severity", &found.severity)
        .emit()
}
