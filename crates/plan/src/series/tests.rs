use jiff::{SignedDuration, Timestamp};
use scanmill_api::{Scan, ScanSeries, ScheduledScan, labels};
use serde_json::{Value, json};

use super::*;

fn day(number: i64) -> Timestamp {
    Timestamp::from_second(number * 86_400).unwrap()
}

fn merged<T: serde::de::DeserializeOwned>(mut base: Value, more: &Value) -> T {
    json_patch::merge(&mut base, more);
    serde_json::from_value(base).unwrap()
}

fn scan(uid: &str, more: &Value) -> Scan {
    merged(json!({"metadata": {"uid": uid}, "spec": {"scanType": "nmap", "parameters": []}}), more)
}

fn series(name: &str, spec: &Value) -> ScanSeries {
    merged(json!({"metadata": {"name": name}}), &json!({"spec": spec}))
}

fn run(root: &str, at: i64) -> Value {
    json!({"scan": root, "root": root, "at": day(at)})
}

fn record(at: i64, schedule_uid: &str) -> Value {
    json!({"id": "", "bytes": 0, "resultAt": day(at), "scheduleUid": schedule_uid, "downloadLink": "", "signedAt": day(at)})
}

fn deployment(name: &str, image: &str) -> Value {
    json!({"kind": "Deployment", "name": name, "image": image})
}

#[test]
fn a_label_gives_each_scanner_a_series_and_each_follow_up_a_branch() {
    let label = json!({"labels": {labels::SERIES: "web"}});
    let name = |scan: &Scan, root| Membership::of(scan, root).map(|it| it.name);
    let first = scan("1", &json!({"metadata": label}));
    let second = scan("2", &json!({"metadata": label, "spec": {"parameters": ["v2"]}}));
    let other = scan("3", &json!({"metadata": label, "spec": {"scanType": "trivy"}}));
    assert_eq!(name(&first, &first), name(&second, &second));
    assert_ne!(name(&first, &first), name(&other, &other));

    let [https, again, ssh] =
        ["443", "443", "22"].map(|port| scan("4", &json!({"spec": {"parameters": [port]}})));
    assert_eq!(name(&https, &first), name(&again, &second));
    assert_ne!(name(&https, &first), name(&ssh, &first));
    assert_eq!(name(&https, &https), None);
}

#[test]
fn a_workloads_next_image_goes_on_from_its_last_even_once_it_has_left_that() {
    let schedule = |targets: Value| -> ScheduledScan {
        let metadata = json!({"annotations": {labels::TARGETS: targets.to_string()}});
        merged(
            json!({"spec": {"scanSpec": {"scanType": "t", "parameters": []}}}),
            &json!({"metadata": metadata}),
        )
    };
    let targets = [deployment("web", "app:1"), deployment("batch", "app:1")];
    let mut old = series("old", &json!({"scheduled": true, "targets": targets, "record": record(1, "a")}));
    follow_schedule(&mut old.spec, Some(&schedule(json!([deployment("batch", "app:1")]))), day(2));
    old.spec.discovered_by = Some("images/trivy".into());
    let new = |name: &str, record: Value| {
        series(
            "new",
            &json!({"discoveredBy": "images/trivy", "targets": [deployment(name, "app:2")], "record": record}),
        )
    };
    assert_eq!(predecessor(&new("web", Value::Null), Some("b"), [&old]), Some(&old));
    assert_eq!(predecessor(&new("other", Value::Null), Some("b"), [&old]), None);
    assert_eq!(
        predecessor(&new("web", record(0, "b")), Some("b"), [&old]),
        None,
        "it has a result of its own"
    );
    assert_eq!(predecessor(&new("web", record(0, "z")), Some("b"), [&old]), Some(&old), "a rollback");

    let retention = SignedDuration::from_hours(24);
    assert_eq!(expiry(&old.spec, retention), None);
    follow_schedule(&mut old.spec, Some(&schedule(json!([]))), day(3));
    follow_schedule(&mut old.spec, None, day(9));
    assert_eq!(expiry(&old.spec, retention), Some(day(4)));
}

#[test]
fn a_follow_up_that_did_not_run_is_fixed_only_if_a_whole_cascade_fixed_something() {
    let trunk =
        |fixed: i64| series("trunk", &json!({"lastRun": run("new", 2), "counts": {"justFixed": fixed}}));
    let branch = |name, root, at| {
        series(name, &json!({"lastRun": run(root, at), "branch": {"trunk": "trunk", "rule": "tls"}}))
    };
    let (closed, open) = (branch("closed", "old", 1), branch("open", "new", 2));
    let member = |state, series| scan("", &json!({"status": {"state": state, "series": series}}));
    let [root, done, failed] = [member("Done", "trunk"), member("Done", "open"), member("Errored", "open")];
    let branches = [&closed, &open];
    assert_eq!(abandoned(&trunk(1), &branches, &[&root, &done], |_| true), [&closed]);
    assert_eq!(abandoned(&trunk(0), &branches, &[&root, &done], |_| true).len(), 0);
    assert_eq!(abandoned(&trunk(1), &branches, &[&root, &failed], |_| true).len(), 0);
    assert_eq!(abandoned(&trunk(1), &branches, &[&root, &done], |_| false).len(), 0);
}
