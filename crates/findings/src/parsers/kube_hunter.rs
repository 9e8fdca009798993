//! kube-hunter's `--report json`: one finding for each vulnerability.

use std::io::Read;

use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::{Reference, severity};
use super::unreached;
use crate::draft::Output;
use crate::error::Result;
use crate::input::{Head, Report};
use crate::{Context, secrets};

const NO_CLUSTER: &str = "kube-hunter found no cluster.";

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
            return unreached::any_target(NO_CLUSTER, out);
        }
        let mut has_vulnerability = false;
        let run = json.lists(
            &[("vulnerabilities", &["nodes"])],
            |_, json| json.skip(),
            |_, run, json| {
                has_vulnerability = true;
                emit(&json.record()?, run, out)
            },
        )?;
        run.require("vulnerabilities").and(run.require("nodes"))?;
        if has_vulnerability || nodes(&run).next().is_some() {
            Ok(())
        } else {
            unreached::any_target(NO_CLUSTER, out)
        }
    })
}

fn nodes(run: &Head) -> impl Iterator<Item = &Value> {
    run.value("nodes").as_array().into_iter().flatten()
}

fn emit(found: &Event, run: &Head, out: &mut Output) -> Result {
    // What kube-hunter finds in its own pod is placed on the first node: the pod's name is new each run.
    let node =
        nodes(run).find(|node| node["type"] == "Node/Master").and_then(|node| node["location"].as_str());
    let place = node.filter(|_| found.location.starts_with("Local to Pod")).unwrap_or(&found.location);
    let reference = match found.vid.as_deref() {
        None | Some("None") => json!({}),
        Some(id) => {
            json!({"id": id, "source": format!("https://aquasecurity.github.io/kube-hunter/kb/{id}")})
        }
    };
    out.finding(&found.vulnerability, &found.category, severity(&found.severity)?)
        .field("description", &found.description)
        .field("location", format_args!("tcp://{place}"))
        .field("reference", reference)
        .field("references", found.avd_reference.as_deref().map(|page| [Reference::url(page)]))
        .attribute("evidence", found.evidence.as_ref().map(|it| secrets::strings(it, secrets::text)))
        .attribute("kubeHunterRule", &found.hunter)
        .attribute("scanner_severity", &found.severity)
        .emit()
}
