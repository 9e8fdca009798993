//! The lifecycle's in-process actions, from a file to the outcome that the lifecycle takes.
//!
//! The operator, `scanmill job` and `scanmill run` all come here. An `io::Error` is a passing fault of
//! the machine; what is wrong with a report or a hook's settings is part of the outcome.

use std::io::{self, Read, Seek};

use jiff::Timestamp;
use scanmill_api::{CallOutHook, CascadingRule, FindingStats, Scan, StringMap, TransformHook};
use scanmill_findings::{Context, Error, FindingsReader, Parser};
use scanmill_plan::cascade::{Cascade, Child, Reason};
use scanmill_plan::counts;
use scanmill_plan::lifecycle::{Cascading, HookResult, Parsed, Transformed};
use scanmill_plan::notice::Notice;
use scanmill_transfer::{Body, Spool};

use crate::{Callout, Host, Letter, MAX_FINDINGS_BYTES, Meter, Settings, Transform};

/// Turns a report into findings, which come back rewound.
pub fn parse(
    parser: Parser,
    context: &Context,
    report: impl Read,
    meter: &Meter,
) -> io::Result<(Parsed, Option<Spool>)> {
    let mut findings = Spool::new();
    match parser.convert(meter.watching(report), context, meter.watching(&mut findings), meter.bytes()) {
        Ok(summary) => findings.rewind().map(|()| (Parsed::Findings(counts::stats(summary)), Some(findings))),
        Err(error) if is_too_costly(&error, meter) => Ok((Parsed::TooCostly, None)),
        Err(error) => Ok((Parsed::Unreadable(cause(error, meter)?), None)),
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

pub fn count(findings: impl Read, meter: &Meter) -> io::Result<Result<FindingStats, String>> {
    match FindingsReader::new(meter.watching(findings)).summarize() {
        Ok(summary) => Ok(Ok(counts::stats(summary))),
        Err(error) => cause(error, meter).map(Err),
    }
}

/// Runs a hook that changes findings, and leaves the result in `findings`.
pub fn transform(
    name: &str,
    hook: TransformHook,
    settings: &Settings,
    findings: &mut Spool,
    meter: &Meter,
) -> io::Result<Transformed> {
    let transform = match Transform::new(hook, settings) {
        Ok(transform) if transform.is_empty() => return Ok(Transformed::Ran(HookResult::succeeded(name))),
        Ok(transform) => transform,
        Err(error) => return Ok(Transformed::Ran(HookResult::failed(name, error))),
    };
    let mut output = Spool::new();
    findings.rewind()?;
    Ok(Transformed::Ran(match transform.run(&mut *findings, &mut output, meter) {
        Ok(done) if done.changed => {
            *findings = output;
            HookResult { changed: Some(counts::stats(done.summary)), ..HookResult::succeeded(name) }
        }
        Ok(_) => HookResult::succeeded(name),
        Err(error) if is_too_costly(&error, meter) => return Ok(Transformed::TooCostly),
        Err(error) => HookResult::failed(name, cause(error, meter)?),
    }))
}

/// Finds the children of a Scan. They are to be created even if the hook has failed.
pub fn cascade<'a>(
    Cascading { hook: name, aliases }: &Cascading,
    parent: &Scan,
    rules: impl IntoIterator<Item = &'a CascadingRule>,
    findings: &mut Spool,
    meter: &Meter,
) -> io::Result<(HookResult, Vec<Child>)> {
    // Compiling a rule can take milliseconds.
    let mut cascade = Cascade::new(parent, rules.into_iter().take_while(|_| meter.look().is_ok()), aliases);
    let mut offer_all = || {
        meter.look()?;
        findings.rewind()?;
        let has_rules = cascade.has_rules();
        FindingsReader::new(&mut *findings).take_while(|_| has_rules).try_for_each(|finding| {
            cascade.offer(&finding?.into());
            Ok(meter.look()?)
        })
    };
    if let Err(error) = offer_all() {
        return Ok((HookResult::failed(name, cause(error, meter)?), Vec::new()));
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

/// Fails a cascade whose children were not all admitted, for this cause.
pub fn fall_short(result: &mut HookResult, cause: Option<String>) {
    result.notices.extend(cause.iter().map(|cause| Notice::warning(Reason::TooManyChildren.as_str(), cause)));
    result.failure = result.failure.take().or(cause);
}

/// The first half of a hook that tells another system, which blocks. `Err` is the hook's end.
///
/// `report` is for a hook that [wants it](Callout::wants_report).
pub fn compose(
    name: &str,
    (hook, host): (CallOutHook, Host),
    settings: &Settings,
    scan: &Scan,
    findings: Option<impl Read>,
    report: Option<Body>,
    meter: &Meter,
) -> io::Result<Result<Letter, HookResult>> {
    let callout = match Callout::new(hook, name, settings, host) {
        Ok(callout) => callout.with_report(report),
        Err(error) => return Ok(Err(HookResult::failed(name, error))),
    };
    match callout.compose(scan, findings, meter) {
        Ok(letter) => Ok(Ok(letter)),
        Err(error) => {
            Ok(Err(HookResult::failed(name, format!("cannot read the findings: {}", cause(error, meter)?))))
        }
    }
}

/// The second half, with its retries.
pub async fn deliver(name: &str, letter: Result<Letter, HookResult>, scan: &Scan) -> HookResult {
    let letter = match letter {
        Ok(letter) => letter,
        Err(result) => return result,
    };
    match letter.deliver(scan).await {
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

/// Whether the work could succeed with a larger allowance.
fn is_too_costly(error: &Error, meter: &Meter) -> bool {
    meter.is_spent() || matches!(error, Error::OutputTooLarge { limit } if *limit < MAX_FINDINGS_BYTES)
}

pub(crate) fn cause(error: Error, meter: &Meter) -> io::Result<String> {
    match error {
        _ if meter.is_spent() => Ok("it takes more time than the operator gives one Scan".into()),
        Error::Io(error) => Err(error),
        other => Ok(other.to_string()),
    }
}
