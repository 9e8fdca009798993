//! SARIF 2.1.0, which most static analyzers can write: one finding for each result that is a problem.

mod catalog;
mod result;

use std::io::Read;

use self::catalog::Catalog;
use crate::draft::Output;
use crate::error::Result;
use crate::input::Report;
use crate::{Context, Error};

pub(super) fn parse(report: &mut dyn Read, _: &Context, out: &mut Output) -> Result {
    Report::document(report, |json| {
        let (mut has_version, mut has_runs) = (false, false);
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
            // `null` means that the tool failed before it ran.
            "runs" if json.peek()? != Some(b'n') => {
                has_runs = true;
                json.items(|json| read_run(json, out))
            }
            _ => json.skip(),
        })?;
        (has_version && has_runs)
            .then_some(())
            .ok_or_else(|| Error::invalid("expected SARIF's `version` and `runs`"))
    })
}

/// Results point into the rules and artifacts, which may come after them, so they are read last.
fn read_run(json: &mut Report, out: &mut Output) -> Result {
    let (mut catalog, mut results, mut succeeded) = (Catalog::default(), None, None);
    json.members(|key, json| match key {
        "tool" => catalog.read_tool(json),
        "artifacts" => catalog.read_artifacts(json),
        "results" if json.peek()? != Some(b'n') => json.set_aside().map(|aside| results = Some(aside)),
        "externalPropertyFileReferences" => json.members(|key, json| match key {
            "results" => json.items(|_| Err(Error::invalid("the results are in another file"))),
            _ => json.skip(),
        }),
        // Notifications make an invocation too large for a record.
        "invocations" => json.items(|json| {
            json.members(|key, json| match key {
                "executionSuccessful" => {
                    json.record().map(|it: bool| succeeded = Some(it && succeeded != Some(false)))
                }
                _ => json.skip(),
            })
        }),
        _ => json.skip(),
    })?;
    let tool = catalog.tool_name()?;
    let (has_list, mut has_results) = (results.is_some(), false);
    if let Some(results) = results {
        results.read(|json| {
            json.items(|json| {
                has_results = true;
                json.record::<result::Outcome>()?.emit(&catalog, out)
            })
        })?;
    }
    if has_results || succeeded.unwrap_or(has_list) {
        Ok(())
    } else {
        Err(Error::invalid(format_args!(
            "{tool} did not complete its run, so its lack of results proves nothing"
        )))
    }
}
