//! SARIF 2.1.0, which most static analyzers can write: one finding for each result that is a problem.

mod artifact;
mod catalog;
mod invocation;
mod leak;
mod location;
mod message;
mod result;
mod roots;

use std::io::Read;

use self::catalog::Catalog;
use crate::draft::Output;
use crate::error::Result;
use crate::gap::Gap;
use crate::input::Report;
use crate::{Context, Error};

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        let (mut has_version, mut has_list, mut has_run) = (false, false, false);
        json.members(|key, json| match key {
            "version" => {
                has_version = true;
                match json.record::<String>()? {
                    version if version.starts_with("2.1.") => Ok(()),
                    version => {
                        Err(Error::invalid(format_args!("expected SARIF 2.1.0, found version {version}")))
                    }
                }
            }
            "runs" => {
                has_list = true;
                json.items(|json| {
                    has_run = true;
                    read_run(json, out)
                })
            }
            _ => json.skip(),
        })?;
        if !(has_version && has_list) {
            return Err(Error::invalid("expected SARIF's `version` and `runs`"));
        }
        if has_run { Ok(()) } else { out.not_scanned("the target", &Gap::unbounded(), "The log has no run.") }
    })
}

/// Results and notifications point into the rules and artifacts, which may come after them, so they are
/// read last.
fn read_run(json: &mut Report, out: &mut Output) -> Result {
    let (mut catalog, mut results, mut invocations) = (Catalog::default(), None, None);
    json.members(|key, json| match key {
        _ if json.peek()? == Some(b'n') => json.skip(),
        "tool" => catalog.read_tool(json),
        "artifacts" => catalog.read_artifacts(json),
        "originalUriBaseIds" => catalog.roots.read_bases(json),
        "versionControlProvenance" => catalog.roots.read_repositories(json),
        "results" => json.set_aside().map(|aside| results = Some(aside)),
        "invocations" => json.set_aside().map(|aside| invocations = Some(aside)),
        "externalPropertyFileReferences" => json.members(|key, json| match key {
            "results" => json.items(|_| Err(Error::invalid("the results are in another file"))),
            _ => json.skip(),
        }),
        _ => json.skip(),
    })?;
    catalog.tool_name()?;

    let mut is_explained = false;
    if let Some(invocations) = invocations {
        invocations.read(|json| {
            json.items(|json| invocation::read(json, &mut catalog, out).map(|failed| is_explained |= failed))
        })?;
    }
    match results {
        Some(list) => {
            list.read(|json| json.items(|json| json.record::<result::Outcome>()?.emit(&catalog, out)))
        }
        None if is_explained => Ok(()),
        // A tool that has looked and found nothing writes an empty list.
        None => invocation::emit_failure(&catalog, "The run has no list of results.", out),
    }
}
