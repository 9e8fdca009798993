//! Trivy's JSON report of an image, a file system, a repository or a cluster.
//!
//! This module finds the results in each shape of report; [`items`] turns their entries into findings.

mod entries;
mod items;

use std::io::Read;

use self::items::{Scanned, Target};
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::{Head, List, Report};
use crate::secrets::without_login;
use crate::sources::Sources;
use crate::trivy_place::{ARTIFACT, Object, SCHEME};
use crate::{Context, Error};

const REPORT: &[List] = &[
    ("Results", &["ArtifactName", "ArtifactType"]),
    // `trivy k8s` has listed its resources under each of these.
    ("Resources", &["ClusterName"]),
    ("Findings", &["ClusterName"]),
    ("Vulnerabilities", &["ClusterName"]),
    ("Misconfigurations", &["ClusterName"]),
];
const RESOURCE: &[List] = &[("Results", &["Namespace", "Kind", "Name"])];
/// Lists that hold inventory.
const NOT_FINDINGS: [&str; 3] = ["Packages", "CustomResources", "Metadata"];

const fn result_lists(needs: &'static [&'static str]) -> [List; 5] {
    [
        ("Vulnerabilities", needs),
        ("Misconfigurations", needs),
        ("Secrets", needs),
        ("Licenses", needs),
        // With `--show-suppressed`.
        ("ExperimentalModifiedFindings", needs),
    ]
}

pub(super) fn parse(report: &mut dyn Read, context: &Context, out: &mut Output) -> Result {
    let mut reader = Reader { sources: Sources::new(context), out, has_results: false };
    Report::document(report, |json| {
        // Before 0.20 a report was a bare list of results.
        let had_input = if matches!(json.peek()?, Some(b'[' | b'n')) {
            let unnamed = Scanned { location: SCHEME, ..Scanned::default() };
            json.items(|json| reader.result(json, &unnamed)).map(|()| false)?
        } else {
            reader.report(json)?
        };
        if had_input || reader.has_results {
            return Ok(());
        }
        reader.out.not_scanned("anything", &Gap::unbounded(), "Trivy found nothing that it could analyse")
    })
}

struct Reader<'a, 'o> {
    sources: Sources<'a>,
    out: &'a mut Output<'o>,
    has_results: bool,
}

impl Reader<'_, '_> {
    /// Says whether there was something to scan. A report with no results looks the same for code without
    /// flaws and for an empty folder.
    fn report(&mut self, json: &mut Report) -> Result<bool> {
        let (mut has_version, mut has_files) = (false, false);
        let other = |key: &str, json: &mut Report| match key {
            // The shipped ScanType adds this.
            "HasFiles" => json.record().map(|it: bool| has_files |= it),
            "Metadata" if json.peek()? == Some(b'{') => json.members(|key, json| {
                has_files |= key == "Commit";
                json.skip()
            }),
            _ => {
                has_version |= key == "SchemaVersion";
                skip_unless_findings(key, json)
            }
        };
        let head = json.lists(REPORT, other, |list, head, json| {
            if list != "Results" {
                return self.resource(json, head.get("ClusterName")?);
            }
            let name = without_login(head.get::<Option<&str>>("ArtifactName")?.unwrap_or_default());
            let location = [ARTIFACT, &name].concat();
            let artifact_type = head.get("ArtifactType")?;
            self.result(json, &Scanned { location: &location, name: &name, artifact_type, cluster: None })
        })?;
        if !(has_version || head.has("ArtifactName") || head.has("ClusterName")) {
            return Err(Error::invalid(
                "expected a Trivy report, which has `SchemaVersion` or `ClusterName`",
            ));
        }
        Ok(has_files || head.value("ArtifactType") == "container_image")
    }

    fn resource(&mut self, json: &mut Report, cluster: &str) -> Result {
        self.has_results = true;
        let mut error = None::<String>;
        let other = |key: &str, json: &mut Report| match key {
            "Error" => json.record().map(|text| error = text),
            _ => skip_unless_findings(key, json),
        };
        let head = json.lists(RESOURCE, other, |_, head, json| {
            let location = object(cluster, head)?.location();
            self.result(json, &Scanned { location: &location, cluster: Some(cluster), ..Scanned::default() })
        })?;
        let name = object(cluster, &head)?.to_string();
        match error.filter(|error| !error.is_empty()) {
            Some(cause) => self.out.not_scanned(&name, &Gap::resource(&name), cause),
            None => Ok(()),
        }
    }

    fn result(&mut self, json: &mut Report, scanned: &Scanned) -> Result {
        self.has_results = true;
        let lists =
            result_lists(if scanned.cluster.is_some() { &["Target", "Class", "Type"] } else { &["Target"] });
        let read = |list, result: &Head, json: &mut Report| {
            let mut target = Target::new(scanned, result, &mut self.sources)?;
            match list {
                "Vulnerabilities" => target.vulnerability(&json.record()?, self.out),
                "Misconfigurations" => target.misconfiguration(&json.record()?, self.out),
                "Secrets" => target.secret(&json.record()?, self.out),
                "Licenses" => target.license(&json.record()?, self.out),
                _ => target.suppressed(&json.record()?, self.out),
            }
        };
        json.lists(&lists, skip_unless_findings, read)?.require("Target")
    }
}

fn object<'a>(cluster: &'a str, resource: &'a Head) -> Result<Object<'a>> {
    let optional = |key| resource.get::<Option<&str>>(key).map(Option::unwrap_or_default);
    Ok(Object {
        cluster,
        namespace: optional("Namespace")?,
        kind: resource.get("Kind")?,
        name: optional("Name")?,
    })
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
