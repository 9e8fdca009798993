//! Comparisons with what secureCodeBox's own parsers gave. They need `SCANMILL_REFERENCE`.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use scanmill_findings::Parser;
use serde_json::Value;

use crate::parsers::changes;
use crate::{context, difference, parse_in};

pub fn reference() -> Option<PathBuf> {
    std::env::var_os("SCANMILL_REFERENCE").map(PathBuf::from)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The reports in a folder of the reference, each with its parser.
pub fn reports(folder: &str) -> Vec<(Parser, PathBuf)> {
    let types = entries(&reference().expect("SCANMILL_REFERENCE is set").join(folder));
    let of_type = |folder: &PathBuf| {
        let parser = Parser::named(folder.file_name().unwrap().to_str().unwrap()).unwrap();
        let is_report = |path: &PathBuf| !path.to_string_lossy().ends_with(".expected.json");
        entries(folder).into_iter().filter(is_report).map(move |path| (parser, path))
    };
    types.iter().flat_map(of_type).collect()
}

#[test]
#[ignore = "needs SCANMILL_REFERENCE"]
fn every_recorded_field_has_the_same_value() {
    let mut faults = Vec::new();
    for (parser, path) in reports("parsers") {
        let recording = fs::read(path.with_added_extension("expected.json")).unwrap();
        let recording: Value = serde_json::from_slice(&recording).unwrap();
        let fault = match parse_in(&context(), parser, &fs::read(&path).unwrap()) {
            // secureCodeBox refuses this report for its secret.
            Ok(findings) if path.ends_with("k8s-results_unexpected-attribute.json") => {
                let categories: Vec<_> = findings.iter().map(|finding| &finding["category"]).collect();
                (categories != ["Vulnerability", "Secret"]).then(|| format!("{categories:?}"))
            }
            Ok(findings) if recording.get("error").is_some() => {
                let is_incomplete = findings.iter().any(|finding| finding["category"] == "Incomplete Scan");
                (!is_incomplete).then(|| "a report that secureCodeBox refuses passes as complete".to_owned())
            }
            Ok(mut findings) => {
                let fingerprints: HashSet<_> = findings.iter().map(|it| it["fingerprint"].clone()).collect();
                assert_eq!(fingerprints.len(), findings.len(), "{}", path.display());
                // secureCodeBox drops Trivy's secrets.
                findings.retain(|finding| finding["category"] != "Secret");
                let mut changes = changes(recording.as_array().map_or(&[], Vec::as_slice), &findings);
                changes.retain(|it| !it.is_ascii_digit());
                assert!(matches!(&*changes, "" | " unchanged"), "{}: {changes}", path.display());
                findings.retain(|finding| finding["category"] != "Incomplete Scan");
                difference(&recording, &findings.into())
            }
            Err(error) => recording.get("error").is_none().then(|| error.to_string()),
        };
        faults.extend(fault.map(|fault| format!("{}: {fault:.600}", path.display())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs SCANMILL_REFERENCE"]
fn reports_that_securecodebox_misreads_give_all_their_findings() {
    for (parser, path) in reports("other-versions") {
        let expected = match path.file_stem().unwrap().to_str().unwrap() {
            "no_runs" => 0,
            "kubehunter_one_vul" | "appendix_k4" | "one_target_one_vuln_new" => 1,
            "dockle_0_3_15" => 4,
            "suppression_test"
            | "misconfigurations_and_secrets"
            | "kubernetes_fabricated_internal_duplicates_subset" => 5,
            "multiple_v3" | "legacy_trivy_mix" => 6,
            "tdh" => 8,
            "many_findings" => 18,
            "license_scheme" => 19,
            "flawfinder" => 53,
            other => panic!("no count is known for {other}"),
        };
        let findings = parse_in(&context(), parser, &fs::read(&path).unwrap());
        assert_eq!(
            findings
                .map(|all| all.iter().filter(|it| it["category"] != "Incomplete Scan").count())
                .map_err(|it| it.to_string()),
            Ok(expected),
            "{}",
            path.display()
        );
    }
}
