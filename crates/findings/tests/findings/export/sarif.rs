use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use scanmill_findings::export::{Format, Options};
use scanmill_findings::{Finding, FindingsReader, Parser, Summary};
use serde_json::{Value, json};

use super::report::cascade;
use super::{as_diff, export, finding, hostile, sample, samples, skip};

fn run(options: &Options, findings: &[Finding]) -> Value {
    let mut log: Value = serde_json::from_str(&export(Format::Sarif, options, findings)).expect("valid JSON");
    log["runs"][0].take()
}

fn each(run: &Value, pointer: &str) -> Value {
    let results = run["results"].as_array().expect("a list of results");
    results.iter().map(|result| result.pointer(pointer).cloned()).collect()
}

#[test]
fn severities_and_changes_take_sarifs_names() {
    let run = run(&as_diff(), &samples());
    assert_eq!(each(&run, "/level"), json!(["none", "error", "note", "warning"]));
    assert_eq!(each(&run, "/kind"), json!(["informational", "fail", "fail", "fail"]));
    assert_eq!(each(&run, "/baselineState"), json!(["unchanged", "absent", "new", "unchanged"]));
    assert_eq!(run["tool"]["driver"]["rules"].as_array().unwrap().len(), 4);
}

#[test]
fn findings_in_source_code_point_at_their_lines() {
    let leak = finding(json!({"attributes": {"file": "a b.env", "line_number": 3}}));
    let run = run(&Options::default(), &[samples(), vec![leak]].concat());
    let physical = |field| each(&run, &format!("/locations/0/physicalLocation/{field}"));
    assert_eq!(
        physical("artifactLocation/uri"),
        json!(["tcp://10.0.0.1:80", "app/db.py", null, "10.0.0.1%3A443", "a%20b.env"])
    );
    assert_eq!(physical("region/startLine"), json!([null, 10, null, null, 3]));
}

#[test]
fn a_message_has_no_link_and_no_placeholder() {
    let run = run(&Options::default(), &[hostile()]);
    assert!(run["results"][0]["message"]["text"].as_str().unwrap().ends_with(r#"\[a\](b){{0}}""#));
}

fn read_back(log: &str) -> (Summary, Vec<Finding>) {
    let (parser, mut file) = (Parser::named("sarif").expect("a built-in parser"), Vec::new());
    let summary =
        parser.convert(log.as_bytes(), &crate::context(), &mut file, u64::MAX).expect("a readable log");
    (summary, FindingsReader::new(&*file).collect::<Result<_, _>>().expect("a readable findings file"))
}

#[test]
fn our_parser_reads_a_log_back_with_the_same_counts() {
    let mut random = fastrand::Rng::with_seed(5);
    let samples = samples();
    for count in [0, 1, 500] {
        let findings: Vec<_> = (0..count).map(|_| samples[random.usize(..samples.len())].clone()).collect();
        let mut written = Summary::default();
        for finding in &findings {
            written.add(finding);
        }
        let (read, _) = read_back(&export(Format::Sarif, &Options::default(), &findings));
        assert_eq!((read.count, read.severities), (written.count, written.severities));
    }
}

#[test]
fn a_place_in_source_code_and_braces_survive_the_way_through_our_parser() {
    let first =
        export(Format::Sarif, &Options::default(), &[sample("HIGH", "f({0})", "Code", "a b.py:10-12")]);
    let (_, findings) = read_back(&first);
    assert_eq!(findings[0].description(), Some("f({0})"));
    let place = json!({"artifactLocation": {"uri": "a%20b.py"}, "region": {"startLine": 10, "endLine": 12}});
    assert_eq!(each(&run(&Options::default(), &findings), "/locations/0/physicalLocation"), json!([place]));
}

#[test]
fn a_failed_scan_does_not_look_like_a_clean_run() {
    let succeeded = |options| run(&options, &[])["invocations"][0]["executionSuccessful"].take();
    assert_eq!([succeeded(Options::default()), succeeded(cascade())], [true, false]);
}

/// `SCANMILL_SARIF_SCHEMA` names another copy of the schema than the one in Microsoft's package.
#[test]
fn any_findings_make_a_log_that_the_published_schema_accepts() {
    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.ci/node_modules");
    if !packages.is_dir() {
        return skip("checking SARIF against its schema needs `npm ci --prefix .ci`");
    }
    let microsofts_copy = packages.join("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
    let schema = env::var_os("SCANMILL_SARIF_SCHEMA").map_or(microsofts_copy, PathBuf::from);
    let is_valid = |log: &str| {
        let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
        fs::write(&file, log).unwrap();
        let mut ajv = Command::new(packages.join(".bin/ajv"));
        ajv.args(["validate", "--format=full", "-s"]).arg(&schema).arg("-d").arg(file.path());
        let output = ajv.output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
    };

    let mut random = fastrand::Rng::with_seed(3);
    let pieces =
        ["http://", "//", "[::1]", "a", ":", "1", "-", "0", "/", "%", "#", "?", "[", "@", " ", "é", "\\"];
    let mut findings = [samples(), vec![hostile(), Finding::default()]].concat();
    findings.extend((0..2000).map(|_| {
        let location: String = (0..6).map(|_| pieces[random.usize(..pieces.len())]).collect();
        sample("LOW", "a", &location, &location)
    }));
    let log = export(Format::Sarif, &as_diff(), &findings);
    assert_eq!(is_valid(&log), Ok(()));
    assert_eq!(is_valid(&export(Format::Sarif, &cascade(), &[])), Ok(()));
    assert!(is_valid(&log.replace("app/db.py", "app db.py")).unwrap_err().contains("uri-reference"));
}
