//! Trivy's JSON report of an image, a file system, a repository or a cluster.
//!
//! This module finds the results in each shape of report; [`items`] turns their entries into findings.

mod items;

use std::io::Read;

use self::items::Origin;
use crate::draft::Output;
use crate::error::Result;
use crate::input::{Head, List, Report};
use crate::{Context, Error};

const REPORT: &[List] = &[
    ("Results", &["ArtifactName"]),
    // `trivy k8s` has listed its resources under each of these.
    ("Resources", &["ClusterName"]),
    ("Findings", &["ClusterName"]),
    ("Vulnerabilities", &["ClusterName"]),
    ("Misconfigurations", &["ClusterName"]),
];
const RESOURCE: &[List] = &[("Results", &["Namespace", "Kind", "Name"])];
const ARTIFACT_RESULT: &[List] = &[
    ("Vulnerabilities", &["Target", "Type"]),
    ("Misconfigurations", &["Target"]),
    ("Secrets", &["Target"]),
    ("Licenses", &["Target"]),
];
const RESOURCE_RESULT: &[List] = &[
    ("Vulnerabilities", &["Target", "Class", "Type"]),
    ("Misconfigurations", &["Target", "Class", "Type"]),
    ("Secrets", &["Target", "Class", "Type"]),
    ("Licenses", &["Target", "Class", "Type"]),
];
/// Lists that hold inventory, or findings that the user told Trivy to ignore.
const NOT_FINDINGS: [&str; 4] = ["Packages", "CustomResources", "ExperimentalModifiedFindings", "Metadata"];

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        // Before 0.20 a report was a bare list of results.
        if matches!(json.peek()?, Some(b'[' | b'n')) {
            return json.items(|json| read_result(json, "scb://trivy/", None, out));
        }
        let mut has_version = false;
        let other = |key: &str, json: &mut Report| {
            has_version |= key == "SchemaVersion";
            skip_unless_findings(key, json)
        };
        let head = json.lists(REPORT, other, |list, head, json| {
            if list == "Results" {
                let artifact = head.get::<Option<&str>>("ArtifactName")?.unwrap_or_default();
                read_result(json, &format!("scb://trivy/?ArtifactName={artifact}"), None, out)
            } else {
                read_resource(json, head.get("ClusterName")?, out)
            }
        })?;
        if has_version || head.has("ArtifactName") || head.has("ClusterName") {
            Ok(())
        } else {
            Err(Error::invalid("expected a Trivy report, which has `SchemaVersion` or `ClusterName`"))
        }
    })
}

fn read_resource(json: &mut Report, cluster: &str, out: &mut Output) -> Result {
    let read = |_, resource: &Head, json: &mut Report| {
        let namespace = resource.get::<Option<&str>>("Namespace")?.map(|name| format!("Namespace={name}&"));
        let (kind, name): (&str, &str) = (resource.get("Kind")?, resource.get("Name")?);
        let location = format!("scb://trivy/?{}Kind={kind}&Name={name}", namespace.unwrap_or_default());
        read_result(json, &location, Some(cluster), out)
    };
    json.lists(RESOURCE, skip_unless_findings, read)?.require("Kind")
}

fn read_result(json: &mut Report, location: &str, cluster: Option<&str>, out: &mut Output) -> Result {
    let lists = if cluster.is_some() { RESOURCE_RESULT } else { ARTIFACT_RESULT };
    let read = |list, result: &Head, json: &mut Report| {
        let origin = Origin::new(location, cluster, result)?;
        match list {
            "Vulnerabilities" => origin.vulnerability(&json.record()?, out),
            "Misconfigurations" => origin.misconfiguration(&json.record()?, out),
            "Secrets" => origin.secret(&json.record()?, out),
            _ => origin.license(&json.record()?, out),
        }
    };
    json.lists(lists, skip_unless_findings, read)?.require("Target")
}

/// A list that a later Trivy adds may hold findings, so passing over it could call a target clean.
fn skip_unless_findings(key: &str, json: &mut Report) -> Result {
    if json.peek()? != Some(b'[') || NOT_FINDINGS.contains(&key) {
        return json.skip();
    }
    json.items(|json| match json.peek()? {
        Some(b'{') => Err(Error::invalid(format_args!("unknown section `{key}`"))),
        _ => json.skip(),
    })
}
