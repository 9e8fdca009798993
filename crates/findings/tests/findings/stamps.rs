//! Ids, fingerprints and the other fields that every finding gets.

use std::collections::HashSet;

use scanmill_findings::{Context, Parser};
use serde_json::{Value, json};

use crate::{assert_has, context, fixture, fixture_text, parse, parse_in, parser};

fn all(field: &str, findings: &[Value]) -> HashSet<Value> {
    findings.iter().map(|finding| finding[field].clone()).collect()
}

#[test]
fn a_finding_names_its_scan_and_the_time_of_parsing() {
    let (created_at, parsed_at) = ("2026-01-01T00:00:00Z", "2026-01-01T00:01:00.250Z");
    let context = Context {
        created_at: created_at.parse().unwrap(),
        parsed_at: parsed_at.parse().unwrap(),
        ..context()
    };
    let scan =
        json!({"created_at": created_at, "name": "nightly", "namespace": "team-a", "scan_type": "any"});
    let ffuf = parser("ffuf-json");
    assert_has(
        &parse_in(&context, ffuf, &fixture(ffuf)).unwrap(),
        &json!([{"parsed_at": parsed_at, "scan": scan}]),
    );
}

#[test]
fn a_retry_gives_the_same_ids_and_another_scan_only_the_same_fingerprints() {
    let link = "https://storage.example/raw?signature=2".into();
    let later = Context { uid: "another".into(), name: "later".into(), raw_download_link: link, ..context() };
    for parser in Parser::all() {
        let report = fixture(parser);
        let (first, second) = (parse(parser.name(), &report), parse_in(&later, parser, &report).unwrap());
        let mut retry = Vec::new();
        let mut keep = |finding| {
            retry.push(Value::from(finding));
            Ok(())
        };
        parser.parse(report.as_slice(), &context(), &mut keep).unwrap();
        assert_eq!(retry, first, "{parser}");
        assert_eq!([all("id", &first).len(), all("fingerprint", &first).len()], [first.len(); 2], "{parser}");
        assert!(all("id", &first).is_disjoint(&all("id", &second)), "{parser}");
        assert_eq!(all("fingerprint", &first), all("fingerprint", &second), "{parser}");
    }
}

#[test]
fn fingerprints_ignore_what_changes_from_run_to_run_and_nothing_else() {
    for (name, from, to, is_same) in [
        ("nmap-xml", "192.0.2.9", "192.0.2.10", true),
        ("nmap-xml", "3.0.5", "3.0.6", true),
        ("nmap-xml", "portid=\"22\"", "portid=\"2222\"", false),
        ("nmap-xml", "state=\"open\"", "state=\"filtered\"", false),
        ("ffuf-json", "a1b21", "c3d41", true),
        ("ffuf-json", "admin", "login", false),
        ("kube-hunter-json", "scan-x7k2p", "scan-q9w3z", true),
        ("ncrack-xml", "s&amp;same", "another", true),
        ("nikto-json", "4711", "4712", true),
        ("nikto-json", "x-trace", "x-other", false),
        ("nuclei-json", "4711", "4712", true),
        ("nuclei-json", "2026-01-01", "2026-01-02", true),
        ("trivy-json", "CRITICAL", "MEDIUM", true),
        ("trivy-json", "left-pad", "right-pad", false),
    ] {
        let report = fixture_text(name);
        assert!(report.contains(from));
        let [before, after] =
            [report.replace(from, to), report].map(|it| all("fingerprint", &parse(name, it)));
        assert_eq!(before == after, is_same, "{name}: {from}");
    }
}

#[test]
fn an_image_keeps_its_fingerprints_from_build_to_build() {
    let print = |image: &str, system: &str| {
        let result = json!({"Target": format!("{image} (alpine {system})"), "Type": "alpine",
            "Vulnerabilities": [{"VulnerabilityID": "CVE-2026-1", "PkgName": "musl", "Severity": "LOW"}]});
        all(
            "fingerprint",
            &parse("trivy-json", json!({"ArtifactName": image, "Results": [result]}).to_string()),
        )
    };
    assert_eq!(print("hub.test:5000/app:v1", "3.19"), print("hub.test:5000/app@sha256:00", "3.20"));
    assert_ne!(print("hub.test:5000/app:v1", "3.19"), print("hub.test:5000/api:v1", "3.19"));
}

#[test]
fn fingerprints_ignore_the_order_of_findings_and_tell_repeats_apart() {
    let report = fixture_text("subfinder-json");
    let reversed: Vec<_> = report.lines().rev().collect();
    let [forward, backward] =
        [report.clone(), reversed.join("\n")].map(|report| parse("subfinder-json", report));
    assert_eq!(forward[0]["fingerprint"], backward[1]["fingerprint"]);
    assert_eq!(all("fingerprint", &parse("subfinder-json", report.repeat(3))).len(), 6);
}

/// Users keep fingerprints, so a change to how they are made must be deliberate.
#[test]
fn a_fingerprint_is_the_hash_of_the_parser_s_name_and_the_identity() {
    let hash = ring::digest::digest(&ring::digest::SHA256, br#"subfinder-json"www.shop.test""#);
    let half = u128::from_be_bytes(*hash.as_ref().first_chunk().unwrap());
    assert_eq!(
        parse("subfinder-json", fixture_text("subfinder-json"))[0]["fingerprint"],
        format!("{half:032x}")
    );
}
