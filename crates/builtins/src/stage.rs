//! The lifecycle's in-process actions, from a file to the outcome that the lifecycle takes.
//!
//! The operator, `scanmill job` and `scanmill run` all come here. An `io::Error` is a passing fault of
//! the machine; what is wrong with a report or a hook's settings is part of the outcome.

use std::io::{self, Read, Seek};

use jiff::Timestamp;
use scanmill_api::{BuiltinHook, CascadingRule, FindingStats, Scan, StringMap};
use scanmill_findings::{Context, Error, FindingsReader, Parser};
use scanmill_plan::cascade::Cascade;
use scanmill_plan::counts;
use scanmill_plan::lifecycle::{HookResult, Notice, Parsed};
use scanmill_storage::Spool;

use crate::{Callout, FindingsFile, Host, Settings, Transform};

/// The largest findings file that is read or written.
pub const MAX_FINDINGS_BYTES: u64 = 4 << 30;

/// Turns a report into findings of at most `max_bytes`, which come back rewound.
pub fn parse(
    parser: Parser,
    context: &Context,
    report: impl Read,
    max_bytes: u64,
) -> io::Result<(Parsed, Option<Spool>)> {
    let mut findings = Spool::new();
    match parser.convert(report, context, &mut findings, max_bytes) {
        Ok(summary) => findings.rewind().map(|()| (Parsed::Findings(counts::stats(summary)), Some(findings))),
        Err(Error::OutputTooLarge { .. }) if max_bytes < MAX_FINDINGS_BYTES => Ok((Parsed::TooLarge, None)),
        Err(error) => Ok((Parsed::Unreadable(cause(error)?), None)),
    }
}

/// What a parser may know of a Scan.
pub fn context(scan: &Scan, env: StringMap) -> Context {
    let parsed_at = Timestamp::now();
    let link = scan.status.as_ref().and_then(|status| status.raw_result_download_link.clone());
    Context {
        name: scan.name().into(),
        namespace: scan.namespace_name().into(),
        uid: scan.uid_str().into(),
        scan_type: scan.spec.scan_type.clone(),
        created_at: scan.metadata.creation_timestamp.as_ref().map_or(parsed_at, |time| time.0),
        parameters: scan.spec.parameters.clone(),
        annotations: scan.metadata.annotations.clone().unwrap_or_default(),
        env,
        raw_download_link: link.unwrap_or_default(),
        parsed_at,
        working_folder: None,
    }
}

pub fn count(findings: impl Read) -> io::Result<Result<FindingStats, String>> {
    match FindingsReader::new(findings).summarize() {
        Ok(summary) => Ok(Ok(counts::stats(summary))),
        Err(error) => cause(error).map(Err),
    }
}

/// Runs a hook that changes findings, and leaves the result, of at most `max_bytes`, in `findings`.
pub fn transform(
    name: &str,
    hook: BuiltinHook,
    settings: &Settings,
    findings: &mut Spool,
    max_bytes: u64,
) -> io::Result<HookResult> {
    let transform = match Transform::new(hook, settings) {
        Ok(transform) if transform.is_empty() => return Ok(HookResult::succeeded(name)),
        Ok(transform) => transform,
        Err(error) => return Ok(HookResult::failed(name, error)),
    };
    let mut output = Spool::new();
    findings.rewind()?;
    Ok(match transform.run(&mut *findings, &mut output, max_bytes) {
        Ok(done) if done.changed => {
            *findings = output;
            HookResult { changed: Some(counts::stats(done.summary)), ..HookResult::succeeded(name) }
        }
        Ok(_) => HookResult::succeeded(name),
        Err(error) => HookResult::failed(name, cause(error)?),
    })
}

/// Finds the children of a Scan. They are to be created even if the hook has failed.
pub fn cascade<'a>(
    name: &str,
    parent: &Scan,
    rules: impl IntoIterator<Item = &'a CascadingRule>,
    aliases: &StringMap,
    findings: &mut Spool,
) -> io::Result<(HookResult, Vec<Scan>)> {
    let mut cascade = Cascade::new(parent, rules, aliases);
    if cascade.has_rules() {
        findings.rewind()?;
        for finding in FindingsReader::new(findings) {
            match finding {
                Ok(finding) => cascade.offer(&finding.into()),
                Err(error) => return Ok((HookResult::failed(name, cause(error)?), Vec::new())),
            }
        }
    }
    let outcome = cascade.finish();
    let fatal = outcome.problems.iter().find(|problem| problem.reason.fails_the_hook());
    let result = HookResult {
        failure: fatal.map(|problem| problem.message.clone()),
        notices: outcome
            .problems
            .into_iter()
            .map(|it| Notice::warning(it.reason.as_str(), it.message))
            .collect(),
        ..HookResult::succeeded(name)
    };
    Ok((result, outcome.children))
}

/// Runs a hook that tells another system, with its retries.
pub async fn call_out(
    name: &str,
    hook: BuiltinHook,
    settings: &Settings,
    host: Host,
    scan: &Scan,
    findings: Option<Spool>,
) -> HookResult {
    let callout = match Callout::new(hook, name, settings, host) {
        Ok(callout) => callout,
        Err(error) => return HookResult::failed(name, error),
    };
    match callout.deliver(scan, findings.map(|file| Box::new(file) as FindingsFile)).await {
        Ok(delivery) => {
            let ignored = |annotation| {
                let message = format!(
                    "Hook {name} runs for the whole cluster, so it ignores the annotation {annotation}"
                );
                Notice::warning("AnnotationIgnored", message)
            };
            let notices = delivery.ignored_annotations.into_iter().map(ignored).collect();
            HookResult { notices, ..HookResult::succeeded(name) }
        }
        Err(error) => HookResult::failed(name, error),
    }
}

fn cause(error: Error) -> io::Result<String> {
    match error {
        Error::Io(error) => Err(error),
        other => Ok(other.to_string()),
    }
}
