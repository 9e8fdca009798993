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

fn follow(series: &mut ScanSeries, targets: Option<Value>, is_succeeded: bool, today: i64) {
    let schedule = targets.map(|targets| -> ScheduledScan {
        let metadata = json!({"annotations": {labels::TARGETS: targets.to_string()}});
        merged(
            json!({"spec": {"scanSpec": {"scanType": "t", "parameters": []}}}),
            &json!({"metadata": metadata}),
        )
    });
    follow_schedule(&mut series.spec, schedule.as_ref(), || is_succeeded, day(today));
    series.spec.discovered_by = Some("images/trivy".into());
}

fn image(name: &str, workloads: &[&str], record: &Value) -> ScanSeries {
    let targets: Vec<_> = workloads.iter().map(|workload| deployment(workload, name)).collect();
    series(
        name,
        &json!({"title": name, "scheduled": true, "discoveredBy": "images/trivy", "targets": targets, "record": record}),
    )
}

#[test]
fn a_workloads_next_image_goes_on_from_the_one_that_it_left_last() {
    let (mut oldest, mut shared) =
        (image("v0", &["web"], &record(0, "a")), image("v1", &["batch", "web"], &record(9, "b")));
    follow(&mut oldest, None, false, 1);
    follow(&mut shared, Some(json!([deployment("batch", "v1")])), false, 5);
    let of = |workload, record: Value| {
        predecessor(&image("v2", &[workload], &record), Some("c"), [&oldest, &shared])
    };
    assert_eq!(of("web", Value::Null), Some(&shared));
    assert_eq!(of("other", Value::Null), None);
    assert_eq!(of("web", record(0, "c")), None, "it has a result of its own");
    assert_eq!(of("web", record(2, "z")), Some(&shared), "a rollback");
    assert_eq!(of("web", record(6, "z")), None, "a restore, in which every schedule gets a new UID");
}

#[test]
fn an_image_that_nothing_runs_stays_open_until_the_next_has_a_result() {
    let (mut old, retention) = (image("v1", &["web"], &record(1, "a")), SignedDuration::from_hours(24));
    assert!(
        !succeeds(&image("v2", &["web"], &Value::Null), &old)
            && succeeds(&image("v2", &["web"], &record(2, "b")), &old)
    );
    follow(&mut old, Some(json!([])), false, 2);
    assert_eq!(expiry(&old.spec, None, retention), None);
    follow(&mut old, Some(json!([])), true, 3);
    follow(&mut old, None, false, 9);
    assert_eq!(expiry(&old.spec, None, retention), Some(day(4)));
}

#[test]
fn a_branch_that_no_longer_runs_expires_and_may_be_fixed_only_by_a_run_that_fixed_something() {
    let trunk =
        |fixed: i64| series("trunk", &json!({"lastRun": run("new", 2), "counts": {"justFixed": fixed}})).spec;
    let branch = |root, at| {
        series("", &json!({"scheduled": true, "lastRun": run(root, at), "branch": {"parent": "trunk", "cause": "f"}})).spec
    };
    let (behind, current) = (branch("old", 1), branch("new", 2));
    assert!(may_be_abandoned(&behind, &trunk(1)));
    assert!(!may_be_abandoned(&behind, &trunk(0)) && !may_be_abandoned(&current, &trunk(1)));
    let expiries =
        [behind, current].map(|it| expiry(&it, trunk(0).last_run.as_ref(), SignedDuration::from_hours(24)));
    assert_eq!(expiries, [Some(day(2)), None]);
}

#[test]
fn what_nobody_was_told_is_handed_on_until_a_run_tells_it() {
    let visit = |name: &str, at| {
        let metadata = json!({"name": name, "labels": {labels::SERIES: "web"}});
        let scan = scan(name, &json!({"metadata": metadata, "status": {"finishedAt": day(at)}}));
        Visit::new(&scan, Membership::of(&scan, &scan).unwrap())
    };
    let mut series = None;
    for (name, at, is_told, since) in
        [("a", 1, false, None), ("b", 2, false, Some(1)), ("c", 3, true, Some(1)), ("d", 4, true, None)]
    {
        let visit = visit(name, at);
        let mut entered = visit.enter("", Some(visit.enter("", series)));
        assert_eq!(visit.tells_since(&entered.spec).map(|time| time.0), since.map(day), "{name}");
        if !is_told {
            visit.leave_untold(&mut entered.spec);
        }
        series = Some(entered);
    }
}
