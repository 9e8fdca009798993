//! What each parser makes of its scanner's reports.

mod cyclonedx;
mod ffuf;
mod git_repo_scanner;
mod gitleaks;
mod grype;
mod kube_bench;
mod kube_hunter;
mod ncrack;
mod network;
mod nikto;
mod nmap;
mod nuclei;
mod sarif;
mod screenshot;
mod semgrep;
mod ssh_audit;
mod sslyze;
mod subfinder;
mod trivy;
mod trufflehog;
mod whatweb;
mod wpscan;
mod zap;

use scanmill_findings::diff::{Baseline, Change};
use serde_json::Value;

use crate::{assert_has, fixture, parse, parser, refusal};

#[track_caller]
fn assert_fixture_gives(name: &str, expected: &Value) {
    assert_has(&parse(name, fixture(parser(name))), expected);
}

#[track_caller]
fn assert_refused(name: &str, report: impl AsRef<[u8]>, cause: &str) {
    let refusal = refusal(name, report);
    assert!(refusal.contains(cause), "{name}: {refusal}");
}

/// The name and the cause of each thing that the report says was not scanned.
pub fn gaps(name: &str, report: impl AsRef<[u8]>) -> Vec<String> {
    let gaps = parse(name, report).into_iter().filter(|finding| finding["category"] == "Incomplete Scan");
    gaps.map(|gap| ["name", "description"].map(|field| gap[field].as_str().unwrap()).join(": ")).collect()
}

/// How two lists of findings differ, as in `1 new, 2 unchanged`. Gaps are left out.
pub fn changes(before: &[Value], after: &[Value]) -> String {
    let [before, after] = [before, after].map(|findings| serde_json::to_vec(findings).unwrap());
    let mut baseline = Baseline::default();
    baseline.read(before.as_slice()).unwrap();
    let mut all: Vec<_> = baseline.compare(after.as_slice()).map(Result::unwrap).collect();
    all.extend(baseline.gone(before.as_slice()).map(Result::unwrap));
    let count =
        |wanted| all.iter().filter(|(change, finding)| *change == wanted && !finding.is_gap()).count();
    let present = Change::ALL.into_iter().filter(|change| count(*change) > 0);
    present.map(|change| format!("{} {}", count(change), change.as_str())).collect::<Vec<_>>().join(", ")
}

/// How the findings of two reports differ.
pub fn changes_between(name: &str, before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> String {
    changes(&parse(name, before), &parse(name, after))
}
