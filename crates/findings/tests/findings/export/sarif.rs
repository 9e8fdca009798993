use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use scanmill_findings::export::{Exporter, Format, Options};
use scanmill_findings::{Finding, FindingsReader, Parser, Summary};
use serde_json::{Value, json};

use super::report::cascade;
use super::{
    as_diff, export, filtered_port, finding, gap, hostile, parsed, sample, samples, suppressed, vulnerability,
};

fn run(options: &Options, findings: &[Finding]) -> Value {
    let mut log: Value = serde_json::from_str(&export(Format::Sarif, options, findings)).expect("valid JSON");
    log["runs"][0].take()
}

fn each(run: &Value, pointer: &str) -> Value {
    let results = run["results"].as_array().expect("a list of results");
    results.iter().map(|result| result.pointer(pointer).cloned()).collect()
}

const URI: &str = "/locations/0/physicalLocation/artifactLocation/uri";
const LINE: &str = "/locations/0/physicalLocation/region/startLine";
const FINGERPRINT: &str = "/partialFingerprints/primaryLocationLineHash";

fn plain_run(findings: &[Finding]) -> Value {
    run(&Options::default(), findings)
}

fn in_file(file: &str, line: u64, rule: &str) -> Finding {
    finding(json!({"attributes": {"tool": "lint", "rule_id": rule, "file": file, "start_line": line}}))
}

#[test]
fn a_misconfiguration_points_at_its_line_under_the_scanners_rule() {
    let run = plain_run(&parsed("trivy-json", include_str!("../../faults/trivy-to-sarif-location.json")));
    assert_eq!(
        [URI, LINE, "/ruleId"].map(|it| each(&run, it)[0].take()),
        [json!("web/Dockerfile"), json!(5), json!("DS-0002")]
    );
}

#[test]
fn severities_take_sarifs_levels_and_githubs_scores() {
    let run = plain_run(&[samples(), vec![vulnerability("CVE-2026-1", "CRITICAL")]].concat());
    assert_eq!(each(&run, "/level"), json!(["none", "error", "note", "warning", "error"]));
    assert_eq!(each(&run, "/kind"), json!(["informational", "fail", "fail", "fail", "fail"]));
    assert_eq!(each(&run, "/properties/security-severity"), json!(["0.0", "8.0", "2.0", "5.5", "9.5"]));
}

#[test]
fn a_rule_is_rated_by_its_worst_finding() {
    let run = plain_run(&["LOW", "CRITICAL", "HIGH"].map(|severity| vulnerability("CVE-2026-1", severity)));
    let properties = json!({"tags": ["security"], "security-severity": "9.5"});
    crate::assert_has(
        run["tool"]["driver"]["rules"].as_array().unwrap(),
        &json!([{"id": "CVE-2026-1", "properties": properties}]),
    );
}

#[test]
fn without_a_rule_the_category_stands_in_but_calls_no_filtered_port_open() {
    let run = plain_run(&[samples().remove(0), filtered_port(), Finding::default()]);
    assert_eq!(each(&run, "/ruleId"), json!(["Open Port", "Port is filtered", "Uncategorized"]));
}

#[test]
fn the_texts_of_a_rule_are_never_empty_and_never_too_long() {
    let long = |end: &str| {
        let mut finding = in_file("a", 1, &format!("{}{end}", "é".repeat(300)));
        finding.insert("name".into(), "{".repeat(2000).into());
        finding
    };
    let run = plain_run(&[long("a"), long("b"), in_file("a", 1, "bare"), Finding::default()]);
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert_eq!(rules.len(), 4);
    let limits = [
        ("/id", 255),
        ("/shortDescription/text", 1024),
        ("/fullDescription/text", 1024),
        ("/help/text", 4096),
    ];
    for rule in rules {
        for (pointer, most) in limits {
            let length = rule.pointer(pointer).unwrap().as_str().unwrap().chars().count();
            assert!((1..=most).contains(&length), "{pointer} of {rule}");
        }
    }
}

#[test]
fn a_path_is_relative_and_escaped() {
    for (file, uri) in [
        ("./src/a b.py", "src/a%20b.py"),
        ("/src//./ä#1.py", "src/%C3%A4%231.py"),
        ("file:///src/a.py", "src/a.py"),
        (r"..\src\x\..\100%20.py", "src/100%2520.py"),
        ("javascript:alert(1)", "javascript%3Aalert%281%29"),
        ("https://shop.test/a.js", "scanned/target"),
        (".", "scanned/target"),
    ] {
        assert_eq!(each(&plain_run(&[in_file(file, 3, "r")]), URI), json!([uri]));
    }
}

#[test]
fn a_finding_in_no_file_gets_a_path_and_names_its_real_place() {
    let run = plain_run(&[samples().remove(0), vulnerability("CVE-2026-1", "HIGH"), Finding::default()]);
    assert_eq!(
        each(&run, URI),
        json!(["scanned/10.0.0.1", "scanned/registry.example/shop/web", "scanned/target"])
    );
    assert_eq!(each(&run, LINE), json!([1, 1, 1]));
    assert_eq!(
        each(&run, "/locations/0/logicalLocations/0/fullyQualifiedName"),
        json!(["10.0.0.1:80", "registry.example/shop/web:1.4.2", null])
    );
    let details = "\nPackage: tar 1.34\nWhere: registry.example/shop/web:1.4.2\nFix: Update to 1.35";
    assert!(each(&run, "/message/text")[1].as_str().unwrap().ends_with(details));
}

#[test]
fn fingerprints_differ_at_one_place_and_survive_a_move() {
    let at = |line| each(&plain_run(&["a", "b", "b"].map(|rule| in_file("x.py", line, rule))), FINGERPRINT);
    let before = at(3);
    assert!(before[0] != before[1] && before[1] != before[2]);
    assert_eq!(before, at(40));
}

#[test]
fn a_fixed_finding_is_left_out_and_an_unchecked_one_stays() {
    let run = run(&as_diff(), &samples());
    assert_eq!(each(&run, "/ruleId"), json!(["Open Port", "Banner", "TLS"]));
    assert_eq!(each(&run, "/baselineState"), json!(["unchanged", "new", "unchanged"]));
}

#[test]
fn a_suppressed_finding_says_why() {
    let suppression = json!({"kind": "external", "status": "accepted", "justification": "Test data"});
    assert_eq!(
        each(&plain_run(&[suppressed(), filtered_port()]), "/suppressions"),
        json!([[suppression], null])
    );
}

#[test]
fn results_past_what_github_keeps_go_into_a_run_of_another_category() {
    let log = export(Format::Sarif, &Options::default(), &vec![in_file("a", 1, "r"); 5001]);
    let log: Value = serde_json::from_str(&log).unwrap();
    let runs = log["runs"].as_array().unwrap();
    let sizes: Vec<_> = runs.iter().map(|run| run["results"].as_array().unwrap().len()).collect();
    assert_eq!(sizes, [5000, 1]);
    assert_eq!(runs[1]["automationDetails"]["id"], "scanmill/part-2/");
    assert_eq!(runs[1]["tool"]["driver"]["rules"][0]["id"], "r");
}

#[test]
fn more_runs_than_github_takes_are_an_error_that_names_the_limit() {
    let mut exporter = Exporter::new(Format::Sarif, &Options::default(), io::sink()).unwrap();
    // Gaps fill a run as results do, and are the quicker to write.
    let gap = finding(json!({"category": "Incomplete Scan"}));
    (0..100_000).try_for_each(|_| exporter.write(&gap)).unwrap();
    assert!(exporter.write(&gap).unwrap_err().to_string().contains("limit of 20 runs of 5000 results"));
}

#[test]
fn a_message_has_no_link_and_no_placeholder() {
    let run = plain_run(&[hostile()]);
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
    assert_eq!(findings[0].description(), Some("f({0})\nWhere: a b.py:10-12"));
    let place = json!({"artifactLocation": {"uri": "a%20b.py"}, "region": {"startLine": 10, "startColumn": 1, "endLine": 12, "endColumn": 1}});
    assert_eq!(each(&run(&Options::default(), &findings), "/locations/0/physicalLocation"), json!([place]));
}

#[test]
fn results_that_are_not_whole_do_not_look_like_a_clean_run() {
    assert_eq!(plain_run(&[])["invocations"][0]["executionSuccessful"], true);
    for (options, findings, text) in [
        (Options::default(), vec![gap()], "Not reached: no such host\nWhere: typo.example"),
        (cascade(), vec![], "1 Scan failed or has not finished."),
        (Options { missing: 1, ..Options::default() }, vec![], "The findings of 1 Scan could not be read."),
    ] {
        let notifications = json!([{"level": "error", "message": {"text": text}}]);
        let invocation = json!({"executionSuccessful": false, "toolExecutionNotifications": notifications});
        crate::assert_has(
            &[run(&options, &findings)],
            &json!([{"results": [], "invocations": [invocation]}]),
        );
    }
}

/// `SCANMILL_SARIF_SCHEMA` names another copy of the schema than the one in Microsoft's package.
#[test]
fn any_findings_make_a_log_that_the_published_schema_accepts() {
    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.ci/node_modules");
    if !packages.is_dir() {
        return scanmill_testkit::skip("checking SARIF against its schema needs `npm ci --prefix .ci`")
            .unwrap();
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
    let mut findings = [samples(), vec![hostile(), gap(), suppressed(), Finding::default()]].concat();
    findings.extend((0..3500).flat_map(|_| {
        let location: String = (0..6).map(|_| pieces[random.usize(..pieces.len())]).collect();
        [sample("LOW", "a", &location, &location), in_file(&location, random.u64(..3), "r")]
    }));
    let log = export(Format::Sarif, &as_diff(), &findings);
    assert_eq!(is_valid(&log), Ok(()));
    assert_eq!(is_valid(&export(Format::Sarif, &cascade(), &[])), Ok(()));
    assert!(
        is_valid(&log.replace("scanned/10.0.0.1", "scanned 10.0.0.1")).unwrap_err().contains("uri-reference")
    );
}

#[test]
fn an_absolute_path_counts_from_the_folder_that_the_scan_names() {
    let place =
        json!({"physicalLocation": {"artifactLocation": {"uri": "file:///code/shop/src/100%2520.py"}}});
    let results = json!([{"ruleId": "a", "locations": [place]}]);
    let sarif =
        json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}]});
    let source = json!({"Data": {"Filesystem": {"file": "/code/shop/src/100%20.py"}}});
    let trufflehog = json!({"DetectorName": "AWS", "SourceMetadata": source});
    for parameter in ["/code/shop", "--source=/code/shop/", "file:///code/shop"] {
        let context = scanmill_findings::Context { parameters: vec![parameter.into()], ..crate::context() };
        for (name, report) in [("sarif", &sarif), ("trufflehog-json", &trufflehog)] {
            let parsed = crate::parse_in(&context, crate::parser(name), report.to_string().as_bytes());
            let run = run(&Options::default(), &[finding(parsed.unwrap().remove(0))]);
            let uris = each(&run, "/locations/0/physicalLocation/artifactLocation/uri");
            assert_eq!(uris, json!(["src/100%2520.py"]), "{name} {parameter}");
        }
    }
}
