//! Comparing runs, and filtering.

use scanmill_findings::diff::{Baseline, Changes, fingerprint};
use scanmill_findings::{Filter, Severity};
use serde_json::{Value, json};

use crate::export::finding;

fn compare(before: &Value, after: &Value) -> (Vec<String>, Changes) {
    let (before, after) = (before.to_string(), after.to_string());
    let (mut baseline, mut changes) = (Baseline::default(), Changes::default());
    baseline.read(before.as_bytes()).unwrap();
    let mut found: Vec<_> = baseline.compare(after.as_bytes()).map(Result::unwrap).collect();
    found.extend(baseline.fixed(before.as_bytes()).map(Result::unwrap));
    let mut seen = Vec::new();
    for (change, finding) in found {
        changes.add(change);
        seen.push(format!("{} {}", change.as_str(), finding.name()));
    }
    (seen, changes)
}

#[test]
fn a_findings_own_fingerprint_decides() {
    let before = json!([{"name": "a", "fingerprint": "1"}, {"name": "b", "fingerprint": "2"}]);
    let after = json!([{"name": "a", "fingerprint": "3"}, {"name": "renamed", "fingerprint": "2"}]);
    let (seen, changes) = compare(&before, &after);
    assert_eq!(seen, ["new a", "unchanged renamed", "fixed a"]);
    assert_eq!(changes, Changes { new: 1, fixed: 1, unchanged: 1 });
}

#[test]
fn duplicates_are_paired_one_to_one() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..200 {
        let mut run = || (0..random.usize(..12)).map(|_| random.u8(..4)).collect::<Vec<_>>();
        let (before, after) = (run(), run());
        let file = |names: &[u8]| names.iter().map(|name| json!({"name": name.to_string()})).collect();
        let copies = |names: &[u8], name| names.iter().map(|it| u64::from(*it == name)).sum::<u64>();
        let unchanged: u64 = (0..4).map(|name| copies(&before, name).min(copies(&after, name))).sum();
        let expected = Changes {
            new: after.len() as u64 - unchanged,
            fixed: before.len() as u64 - unchanged,
            unchanged,
        };
        assert_eq!(compare(&file(&before), &file(&after)).1, expected, "{before:?} to {after:?}");
    }
}

#[test]
fn a_computed_fingerprint_ignores_the_run_and_keeps_the_weakness() {
    let print = |value: Value| fingerprint(&finding(value)).into_owned();
    let first = print(json!({"name": "a", "id": "1", "attributes": {"port": 80, "tls": {"x": 1, "y": 2}}}));
    let next_run = json!({
        "name": "a", "id": "2", "severity": "HIGH", "location": null, "scan": {"name": "later"}, "fingerprint": "",
        "attributes": {"tls": {"y": 2, "x": 1}, "timestamp": "now", "tunnel": null, "port": 80},
    });
    assert_eq!(first, print(next_run));
    assert_ne!(first, print(json!({"name": "a", "attributes": {"port": 81, "tls": {"x": 1, "y": 2}}})));
    assert_ne!(print(json!({"name": "ab", "category": "c"})), print(json!({"name": "a", "category": "bc"})));
}

#[test]
fn a_file_that_is_cut_off_is_an_error_on_either_side() {
    let cut = br#"[{"name":"a"},"#.as_slice();
    assert!(Baseline::default().read(cut).is_err());
    assert!(Baseline::default().compare(cut).any(|change| change.is_err()));
    assert!(Baseline::default().fixed(cut).any(|change| change.is_err()));
}

#[test]
fn a_filter_needs_all_of_its_conditions() {
    let ssh = finding(json!({
        "name": "Öffentlich", "category": "Open Port", "severity": "MEDIUM",
        "attributes": {"port": 22, "services": ["SSH"]},
    }));
    let all = Filter::default;
    for (filter, expected) in [
        (all(), true),
        (all().at_least(Severity::Medium), true),
        (all().at_least(Severity::High), false),
        (all().in_categories(["Host", "open port"]), true),
        (all().in_categories(["Open"]), false),
        (all().containing(" ssh  22 öffent"), true),
        (all().containing("ssh 23"), false),
        (all().containing("services"), false),
        (all().containing("ssh").at_least(Severity::High), false),
    ] {
        assert_eq!(filter.matches(&ssh), expected, "{filter:?}");
    }
}

#[test]
fn an_unknown_severity_passes_every_minimum() {
    assert!(Filter::default().at_least(Severity::High).matches(&finding(json!({"severity": "CRITICAL"}))));
}
