//! The export formats.

mod csv;
mod report;
mod sarif;
mod table;

use scanmill_findings::diff::Change;
use scanmill_findings::export::{Exporter, Format, Options};
use scanmill_findings::{Finding, FindingsReader};
use serde_json::{Value, json};

/// Something for each place where text could turn into more than text.
const HOSTILE: &str =
    "=1+1</script><!--<img src=x onerror=document.title=1>\u{1b}[2J\u{9b}2J\u{202e}[a](b){0}\"";

pub fn finding(value: Value) -> Finding {
    serde_json::from_value(value).expect("an object")
}

fn sample(severity: &str, name: &str, category: &str, location: &str) -> Finding {
    let scan = json!({"name": "nightly", "namespace": "team-a", "scan_type": "nmap"});
    finding(
        json!({"name": name, "category": category, "severity": severity, "location": location, "scan": scan}),
    )
}

fn samples() -> Vec<Finding> {
    vec![
        sample("INFORMATIONAL", "Open Port: 80 (http)", "Open Port", "tcp://10.0.0.1:80"),
        sample("HIGH", "SQL injection", "Code", "app/db.py:10-12"),
        sample("LOW", "古いサーバーのバージョン", "Banner", ""),
        sample("MEDIUM", "Weak cipher", "TLS", "10.0.0.1:443"),
    ]
}

pub fn vulnerability(id: &str, severity: &str) -> Finding {
    let report = json!({
        "SchemaVersion": 2, "ArtifactName": "registry.example/shop/web:1.4.2", "ArtifactType": "container_image",
        "Results": [{"Target": "registry.example/shop/web:1.4.2 (debian 12.5)", "Class": "os-pkgs", "Type": "debian",
            "Vulnerabilities": [{
                "VulnerabilityID": id, "Severity": severity, "PkgName": "tar", "InstalledVersion": "1.34",
                "FixedVersion": "1.35", "Title": "tar: a crafted archive overwrites files outside the target folder",
            }],
        }],
    });
    parsed("trivy-json", report.to_string()).remove(0)
}

pub fn parsed(parser: &str, report: impl AsRef<[u8]>) -> Vec<Finding> {
    crate::parse(parser, report).into_iter().map(finding).collect()
}

pub fn gap() -> Finding {
    finding(json!({
        "name": "Not reached", "description": "no such host", "category": "Incomplete Scan", "severity": "INFORMATIONAL",
        "attributes": {"not_scanned": {"host": "typo.example"}},
    }))
}

fn suppressed() -> Finding {
    let attributes = json!({"suppressed": true, "suppression_reason": "Test data"});
    finding(json!({"name": "Known key", "severity": "HIGH", "attributes": attributes}))
}

fn filtered_port() -> Finding {
    let mut port = sample("INFORMATIONAL", "Open Port: 25 (smtp)", "Open Port", "tcp://10.0.0.1:25");
    port.insert("attributes".into(), json!({"state": "filtered", "port": 25}));
    port
}

fn hostile() -> Finding {
    let mut finding = sample(HOSTILE, HOSTILE, HOSTILE, HOSTILE);
    finding.insert("description".into(), HOSTILE.into());
    finding.insert("attributes".into(), json!({HOSTILE: [HOSTILE], "link": "javascript:alert(1)"}));
    finding.insert("change".into(), "fixed".into());
    finding.insert("tags".into(), 7.into());
    finding["scan"]["name"] = HOSTILE.into();
    finding
}

/// In a diff, the findings are unchanged, fixed, new and unchecked in turn.
fn export(format: Format, options: &Options, findings: &[Finding]) -> String {
    let mut output = Vec::new();
    let mut exporter = Exporter::new(format, options, &mut output).expect("room in memory");
    for (finding, change) in
        findings.iter().zip([Change::Unchanged, Change::Fixed, Change::New, Change::Unchecked].iter().cycle())
    {
        exporter.write_change(*change, finding).expect("room in memory");
    }
    assert_eq!(exporter.finish().expect("room in memory").count, findings.len() as u64);
    String::from_utf8(output).expect("UTF-8")
}

fn as_diff() -> Options {
    Options { changes: &Change::ALL, ..Options::default() }
}

#[test]
fn no_format_passes_on_a_terminal_escape_or_a_bidi_control() {
    let mut hostile_gap = hostile();
    hostile_gap["category"] = "Incomplete Scan".into();
    for format in Format::ALL {
        let options = Options { title: HOSTILE.into(), ..Options::default() };
        let output = export(format, &options, &[hostile(), hostile_gap.clone(), sample("LOW", "", "", "")]);
        assert!(
            output.contains("onerror") && !output.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{format:?}"
        );
    }
}

#[test]
fn json_is_a_findings_file_with_the_same_values() {
    for findings in [vec![], [samples(), vec![hostile()]].concat()] {
        let output = export(Format::Json, &Options::default(), &findings);
        assert_eq!(FindingsReader::new(output.as_bytes()).collect::<Result<Vec<_>, _>>().unwrap(), findings);
    }
}

#[test]
fn in_a_diff_a_finding_cannot_claim_its_own_change() {
    let output: Value = serde_json::from_str(&export(Format::Json, &as_diff(), &[hostile()])).unwrap();
    assert_eq!(output[0]["change"], "unchanged");
}

#[test]
fn an_output_that_is_full_is_an_error() {
    for format in Format::ALL {
        let mut full = [0; 1];
        assert!(
            Exporter::new(format, &Options::default(), &mut full[..]).and_then(Exporter::finish).is_err()
        );
    }
}

#[test]
fn a_format_is_chosen_by_name() {
    assert_eq!("SARIF".parse(), Ok(Format::Sarif));
    assert_eq!("pdf".parse::<Format>().unwrap_err(), "expected one of table, json, csv, sarif, html");
}
