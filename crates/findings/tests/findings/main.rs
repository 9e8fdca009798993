//! The crate, tested through its public API.
#![cfg(test)]

mod diff;
mod export;
mod file;
mod filter;
mod fuzz;
mod input;
mod parsers;
mod recordings;
mod secrets;
mod series;
mod settings;
mod stamps;

use scanmill_findings::{Context, Error, FindingsReader, Parser};
use serde_json::Value;

fn context() -> Context {
    Context {
        name: "nightly".into(),
        namespace: "team-a".into(),
        uid: "0b1f6c1e-5c52-4a0e-9a55-0d6f3f1c7a11".into(),
        scan_type: "any".into(),
        parameters: vec!["example.com".into()],
        raw_download_link: "https://storage.example/raw".into(),
        ..Context::default()
    }
}

fn parser(name: &str) -> Parser {
    Parser::named(name).unwrap()
}

/// The small report under `tests/fixtures` that is named after the parser.
fn fixture(parser: Parser) -> Vec<u8> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap();
    let mut paths = folder.map(|entry| entry.unwrap().path());
    let path = paths.find(|path| parser.name().starts_with(path.file_stem().unwrap().to_str().unwrap()));
    std::fs::read(path.expect("every parser has a fixture")).unwrap()
}

fn fixture_text(name: &str) -> String {
    String::from_utf8(fixture(parser(name))).unwrap()
}

fn parse(name: &str, report: impl AsRef<[u8]>) -> Vec<Value> {
    parse_in(&context(), parser(name), report.as_ref()).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The message of the final error that the report must cause.
fn refusal(name: &str, report: impl AsRef<[u8]>) -> String {
    let error = parse_in(&context(), parser(name), report.as_ref()).expect_err(name);
    assert!(!matches!(error, scanmill_findings::Error::Io(_)), "{error}");
    error.to_string()
}

#[track_caller]
fn assert_has(findings: &[Value], expected: &Value) {
    assert_eq!(difference(expected, &findings.into()), None);
}

/// Converts a report and reads the findings file back.
fn parse_in(context: &Context, parser: Parser, report: &[u8]) -> Result<Vec<Value>, Error> {
    let mut file = Vec::new();
    let summary = parser.convert(report, context, &mut file, u64::MAX)?;
    let findings: Result<Vec<_>, _> =
        FindingsReader::new(file.as_slice()).map(|it| it.map(Value::from)).collect();
    let findings = findings.expect("a findings file that was written can be read");
    assert_eq!(summary.count, findings.len() as u64);
    findings.iter().for_each(assert_follows_the_schema);
    Ok(findings)
}

/// The rules of secureCodeBox's findings schema.
fn assert_follows_the_schema(finding: &Value) {
    let is_time = |value: &Value| value.as_str().is_some_and(|time| time.parse::<jiff::Timestamp>().is_ok());
    let scan = &finding["scan"];
    let references = &finding["references"];
    let is_reference = |reference: &Value| reference["type"].is_string() && reference["value"].is_string();
    let rules = [
        finding["id"]
            .as_str()
            .is_some_and(|id| id.parse::<uuid::Uuid>().is_ok_and(|id| id.get_version_num() == 4)),
        is_time(&finding["parsed_at"]) && is_time(&scan["created_at"]),
        finding["identified_at"].is_null() || is_time(&finding["identified_at"]),
        ["name", "category", "fingerprint"].iter().all(|field| finding[field].is_string()),
        ["name", "namespace", "scan_type"].iter().all(|field| scan[field].is_string()),
        ["description", "mitigation", "location"]
            .iter()
            .all(|it| finding[it].is_null() || finding[it].is_string()),
        ["INFORMATIONAL", "LOW", "MEDIUM", "HIGH"].iter().any(|severity| finding["severity"] == *severity),
        references.is_null() || references.as_array().is_some_and(|all| all.iter().all(is_reference)),
        finding["attributes"].is_object(),
    ];
    assert_eq!(rules.iter().position(|holds| !holds), None, "a rule is broken by {finding}");
}

/// Where `actual` lacks or contradicts something in `expected`. Objects may have more members.
fn difference(expected: &Value, actual: &Value) -> Option<String> {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => expected.iter().find_map(|(key, expected)| {
            let inner = actual
                .get(key)
                .map_or(Some(format!(" is missing: {expected}")), |it| difference(expected, it));
            inner.map(|inner| format!(".{key}{inner}"))
        }),
        (Value::Array(expected), Value::Array(actual)) if expected.len() == actual.len() => {
            let mut pairs = expected.iter().zip(actual).enumerate();
            pairs.find_map(|(index, (a, b))| difference(a, b).map(|inner| format!("[{index}]{inner}")))
        }
        _ => (expected != actual).then(|| format!(": expected {expected}, got {actual}")),
    }
}
