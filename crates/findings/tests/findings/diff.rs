//! Comparing runs.

use scanmill_findings::diff::Baseline;
use serde_json::{Value, json};

use crate::export::finding;
use crate::parsers::changes;

#[test]
fn a_findings_own_fingerprint_decides() {
    let before = [json!({"name": "a", "fingerprint": "1"})];
    assert_eq!(changes(&before, &[json!({"name": "a", "fingerprint": "3"})]), "1 new, 1 fixed");
    assert_eq!(changes(&before, &[json!({"name": "renamed", "fingerprint": "1"})]), "1 unchanged");
}

#[test]
fn duplicates_are_paired_one_to_one() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..200 {
        let mut run = || (0..random.usize(..12)).map(|_| random.u8(..4)).collect::<Vec<_>>();
        let (before, after) = (run(), run());
        let file =
            |names: &[u8]| names.iter().map(|name| json!({"name": name.to_string()})).collect::<Vec<_>>();
        let copies = |names: &[u8], name| names.iter().map(|it| usize::from(*it == name)).sum::<usize>();
        let unchanged: usize = (0..4).map(|name| copies(&before, name).min(copies(&after, name))).sum();
        let expected =
            [(after.len() - unchanged, "new"), (before.len() - unchanged, "fixed"), (unchanged, "unchanged")];
        let expected = expected
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, change)| format!("{count} {change}"));
        assert_eq!(changes(&file(&before), &file(&after)), expected.collect::<Vec<_>>().join(", "));
    }
}

#[test]
fn a_computed_fingerprint_ignores_the_run_and_keeps_the_weakness() {
    let print = |value: Value| finding(value).fingerprint().into_owned();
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
    assert!(Baseline::default().gone(cut).any(|change| change.is_err()));
}
