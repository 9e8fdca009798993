use kube::ResourceExt;
use scanmill_api::{FindingStats, ScanState, ScanStatus};
use serde_json::{Value, json};

use super::*;

/// A full hour.
pub const START: i64 = 1_800_000_000;
const HOUR: i64 = 3600;
const NONE: [i64; 0] = [];

/// A schedule with its Scans, on which decisions are carried out.
pub struct World {
    pub schedule: ScheduledScan,
    pub scans: Vec<Scan>,
    pub scan_type: ScanTypeSpec,
}

impl World {
    pub fn new(mut spec: Value) -> Self {
        spec["scanSpec"] = json!({"scanType": "nmap", "parameters": ["a.test"], "tolerations": []});
        let metadata =
            json!({"name": "web", "namespace": "team", "uid": "uid-1", "creationTimestamp": time(START)});
        let schedule = serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
        Self { schedule, scans: Vec::new(), scan_type: ScanTypeSpec::default() }
    }

    pub fn decide(&self, elapsed: i64) -> Actions {
        let scan_type = Entry {
            name: "nmap".into(),
            labels: [].into(),
            annotations: [].into(),
            trusted: false,
            spec: Ok(self.scan_type.clone()),
        };
        decide(&self.schedule, &self.scans, &|_| false, Some(&scan_type), time(START + elapsed).unwrap().0)
    }

    /// Decides and acts until there is nothing left to do, and gives the due times of the runs it started.
    pub fn settle(&mut self, elapsed: i64) -> Vec<i64> {
        let mut started = Vec::new();
        for _ in 0..5 {
            let Actions { delete, create, status, .. } = self.decide(elapsed);
            if delete.is_empty() && create.is_none() && status.is_none() {
                return started;
            }
            self.scans.retain(|scan| !delete.contains(&scan.name_any()));
            started.extend(create.iter().map(due));
            self.scans.extend(create);
            self.schedule.status = status.or(self.schedule.status.take());
        }
        panic!("the schedule never settles");
    }

    pub fn finish(&mut self, index: usize, state: ScanState, count: i64) {
        let findings = Some(FindingStats { count, ..FindingStats::default() });
        self.scans[index].status = Some(ScanStatus { state: Some(state), findings, ..ScanStatus::default() });
    }

    fn status(&self) -> Value {
        json!(self.schedule.status)
    }

    fn kept(&self) -> Vec<i64> {
        self.scans.iter().map(due).collect()
    }
}

/// When the Scan was due, from the start.
pub fn due(scan: &Scan) -> i64 {
    scan.name().rsplit_once('-').unwrap().1.parse::<i64>().unwrap() - START
}

#[test]
fn an_interval_runs_at_once_and_then_on_time() {
    let mut world = World::new(json!({"interval": "1h"}));
    assert_eq!(world.settle(0), [0]);
    assert_eq!(
        world.decide(1),
        Actions { look_again: Some(time(START + HOUR).unwrap().0), ..Actions::default() }
    );
    assert_eq!(world.settle(HOUR - 1), NONE);
    assert_eq!(world.settle(HOUR), [HOUR]);
}

#[test]
fn cron_wins_over_an_interval_and_waits_for_its_time_in_its_zone() {
    let mut world =
        World::new(json!({"interval": "0s", "schedule": "0 * * * *", "timeZone": "Asia/Kolkata"}));
    assert_eq!(world.settle(5), NONE);
    assert_eq!(world.settle(HOUR), [HOUR / 2]);
}

#[test]
fn a_scan_gets_the_spec_the_labels_and_only_securecodebox_annotations() {
    let mut world = World::new(json!({"interval": "1h"}));
    world.schedule.labels_mut().insert("team".into(), "a".into());
    world
        .schedule
        .annotations_mut()
        .extend(["dojo.securecodebox.io/product", "note"].map(|key| (key.into(), "x".into())));
    let scan = world.decide(0).create.unwrap();
    assert_eq!((scan.name(), scan.namespace_name()), ("web-1800000000", "team"));
    assert_eq!((&scan.spec, scan.labels()), (&world.schedule.spec.scan_spec, world.schedule.labels()));
    assert_eq!(
        scan.annotations().keys().collect::<Vec<_>>(),
        ["dojo.securecodebox.io/product", labels::SCHEDULED_AFTER]
    );
}

#[test]
fn the_longest_names_give_valid_and_distinct_scan_names() {
    let [a, b] = ["a", "b"].map(|last| {
        let mut world = World::new(json!({"interval": "1h"}));
        world.schedule.metadata.name = Some("x.".repeat(126) + last);
        world.decide(0).create.unwrap().name_any()
    });
    assert!(a != b && a.len() <= 253 && a.ends_with("-1800000000") && !a.contains(".-"), "{a}");
}

#[test]
fn any_downtime_is_followed_by_one_run() {
    const CENTURY: i64 = 100 * 365 * 24 * HOUR;
    for (spec, due) in
        [(json!({"interval": "1s"}), CENTURY + 30), (json!({"schedule": "* * * * *"}), CENTURY)]
    {
        assert_eq!(World::new(spec).settle(CENTURY + 30), [due]);
    }
    let mut world = World::new(json!({"interval": "1h"}));
    assert_eq!(world.settle(10 * HOUR - 1), [9 * HOUR]);
    assert_eq!(world.settle(10 * HOUR), NONE, "a whole interval follows the catch-up run");
}

#[test]
fn a_lost_status_write_adopts_the_scan() {
    let mut world = World::new(json!({"interval": "1h", "concurrencyPolicy": "Replace"}));
    let scan = world.decide(2).create.unwrap();
    assert_eq!(
        world.decide(9).create.as_ref(),
        Some(&scan),
        "a Scan not yet seen is asked for under the same name"
    );
    world.scans.push(scan);
    assert!(awaits_recording(&world.schedule, &world.scans));
    assert_eq!(world.settle(9), NONE);
    assert_eq!((world.kept(), &world.status()["lastScheduleTime"]), (vec![0], &json!(time(START))));
}

#[test]
fn a_scan_that_its_ttl_removed_is_not_run_again_and_its_counts_stay() {
    let mut world = World::new(json!({"interval": "1h"}));
    world.settle(0);
    world.finish(0, ScanState::Done, 7);
    assert!(awaits_recording(&world.schedule, &world.scans));
    world.settle(10);
    assert!(!awaits_recording(&world.schedule, &world.scans));
    world.scans.clear();
    assert_eq!(world.settle(20), NONE);
    assert_eq!(world.status()["findings"]["count"], 7);
}

#[test]
fn scans_of_an_earlier_schedule_of_the_same_name_are_not_its_own() {
    let mut world = World::new(json!({"interval": "1h", "concurrencyPolicy": "Replace"}));
    world.settle(0);
    (world.schedule.metadata.uid, world.schedule.status) = (Some("uid-2".into()), None);
    world.schedule.metadata.creation_timestamp = time(START + 5);
    world.settle(5);
    assert_eq!(world.kept(), [0, 5]);
}

#[test]
fn the_concurrency_policy_decides_what_an_unfinished_run_means() {
    for (policy, kept) in [("Allow", &[0, HOUR][..]), ("Forbid", &[0]), ("Replace", &[HOUR])] {
        let mut world = World::new(json!({"interval": "1h", "concurrencyPolicy": policy}));
        world.settle(0);
        world.settle(HOUR);
        assert_eq!(world.kept(), kept, "{policy}");
    }
}

#[test]
fn a_forbidden_run_is_told_of_once_and_starts_when_the_last_one_ends() {
    let mut world = World::new(json!({"interval": "1h", "concurrencyPolicy": "Forbid"}));
    world.settle(0);
    assert_eq!(world.decide(HOUR).events[0].reason, "RunDelayed");
    world.settle(HOUR);
    assert_eq!(world.decide(3 * HOUR), Actions::default());
    world.finish(0, ScanState::Errored, 0);
    assert_eq!(world.settle(3 * HOUR + 5), [3 * HOUR]);
}

#[test]
fn a_suspended_schedule_starts_nothing_and_catches_up_once() {
    let mut world = World::new(json!({"interval": "1h", "suspend": true}));
    assert_eq!(world.settle(5 * HOUR), NONE);
    world.schedule.spec.suspend = false;
    assert_eq!(world.settle(5 * HOUR), [5 * HOUR]);
}

#[test]
fn history_keeps_the_latest_three_done_one_errored_and_all_unfinished() {
    use ScanState::{Done, Errored, Scanning};
    let mut world = World::new(json!({"interval": "1s"}));
    for (second, state) in (0..).zip([Scanning, Done, Errored, Done, Done, Done, Errored]) {
        world.settle(second);
        world.finish(world.scans.len() - 1, state, second);
    }
    world.settle(6);
    assert_eq!((world.kept(), &world.status()["findings"]["count"]), (vec![0, 3, 4, 5, 6], &json!(6)));
}

#[test]
fn with_no_history_a_scan_goes_only_after_its_counts_are_stored() {
    let mut world = World::new(json!({"interval": "1h", "successfulJobsHistoryLimit": 0}));
    world.settle(0);
    world.finish(0, ScanState::Done, 7);
    assert_eq!(world.decide(1).delete.first(), None);
    world.settle(1);
    assert_eq!((world.kept(), &world.status()["findings"]["count"]), (vec![], &json!(7)));
}

#[test]
fn a_changed_scan_type_starts_one_run_if_asked() {
    for (retrigger, expected) in [(true, &[60][..]), (false, &[])] {
        let mut world = World::new(json!({"interval": "1h", "retriggerOnScanTypeChange": retrigger}));
        world.settle(0);
        world.scan_type.extract_results.location = "changed".into();
        assert_eq!(world.settle(60), expected);
        assert_eq!(world.settle(70), NONE);
    }
}

#[test]
fn a_hash_that_securecodebox_wrote_starts_no_run_and_ours_never_changes() {
    let mut world = World::new(json!({"interval": "1h", "retriggerOnScanTypeChange": true}));
    let status = json!({"lastScheduleTime": time(START), "scanTypeHash": "16240939245232893411"});
    world.schedule.status = serde_json::from_value(status).unwrap();
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "nmap", "image": "nmap:1"}]});
    let scan_type = json!({"extractResults": {"type": "t", "location": "l"}, "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    world.scan_type = serde_json::from_value(scan_type).unwrap();
    assert_eq!(world.settle(60), NONE);
    assert_eq!(world.status()["scanTypeHash"], "scanmill-2:2de7ff4c92a0f37f56b9f2bbfe1c3e79");
}

#[test]
fn an_interval_in_days_gets_one_warning_and_runs_when_corrected() {
    let mut world = World::new(json!({"interval": "1d"}));
    let [event] = &world.decide(0).events[..] else { panic!("expected one Event") };
    assert!(
        event.is_warning && event.message.starts_with("spec.interval: \"1d\" is not a duration"),
        "{event:?}"
    );
    assert_eq!(world.settle(0), NONE);
    assert_eq!(
        (world.decide(1), &world.status()["conditions"][0]["status"]),
        (Actions::default(), &json!("False"))
    );
    world.schedule.spec.interval = Some("24h".into());
    assert_eq!(world.settle(2), [0]);
    assert_eq!(world.status()["conditions"][0]["status"], "True");
}

#[test]
fn moving_the_last_time_back_starts_exactly_one_run_each_time() {
    for spec in [json!({"interval": "1h"}), json!({"interval": "168h"}), json!({"schedule": "@hourly"})] {
        let mut world = World::new(spec);
        world.settle(HOUR);
        for elapsed in [HOUR + 5, HOUR + 9] {
            world.schedule.status.as_mut().unwrap().last_schedule_time = time(START + elapsed - 192 * HOUR);
            assert_eq!(world.settle(elapsed), [elapsed]);
            assert_eq!(world.settle(elapsed + 2), NONE);
        }
    }
}
