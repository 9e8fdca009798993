use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use scanmill_api::{Scan, ScanTypeSpec};
use scanmill_protocol::{Call, Order};
use serde_json::{Value, json};

use super::*;
use crate::job::{Badge, JobSettings, Role, badge};
use crate::workload::{JobView, Workload};

fn merged<T: serde::de::DeserializeOwned>(mut base: Value, more: &Value) -> T {
    json_patch::merge(&mut base, more);
    serde_json::from_value(base).unwrap()
}

fn scan(name: &str, more: &Value) -> Scan {
    let metadata = json!({"name": name, "uid": name, "creationTimestamp": Timestamp::UNIX_EPOCH});
    merged(json!({"metadata": metadata, "spec": {"scanType": "nmap", "parameters": [name]}}), more)
}

fn scan_type(scanner: &Value) -> ScanTypeSpec {
    let scanner: Value = merged(json!({"name": "nmap", "command": ["nmap"]}), scanner);
    let job = json!({"spec": {"template": {"spec": {"containers": [scanner]}}}});
    merged(json!({"runners": {"max": 2, "scansPerPod": 4}, "jobTemplate": job}), &json!({}))
}

fn badge_of(scan: &Scan) -> Badge {
    badge(scan, &scan_type(&json!({})), &JobSettings::default())
}

#[test]
fn variables_expand_as_in_a_pod_and_what_only_the_kubelet_knows_takes_one() {
    let secret = json!({"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
    let env = json!([secret, {"name": "URL", "value": "a/$(TOKEN)"}, {"name": "PORTS", "value": "80"}]);
    let run = |scanner: Value, parameter: &str| {
        let spec =
            json!({"spec": {"parameters": [parameter], "env": [{"name": "PORTS", "value": "$(PORTS),81"}]}});
        task(&scan("a", &spec), &scan_type(&scanner), 1).map(|task| (task.command, Vec::from_iter(task.env)))
    };
    let expected = (vec!["nmap".into(), "80,81 $(date)".into()], vec![("PORTS".into(), "80,81".into())]);
    assert_eq!(run(json!({"env": env}), "$(PORTS) $(date)"), Ok(expected));
    for parameter in ["$(TOKEN)", "$(URL)", "$(WEB_SERVICE_HOST)"] {
        assert!(run(json!({"env": env}), parameter).unwrap_err().contains("only the kubelet"), "{parameter}");
    }
    assert!(run(json!({"env": env, "envFrom": [{}]}), "$(ANY)").is_err());
    assert!(run(json!({"command": null}), "x").unwrap_err().contains("no command"));
}

#[test]
fn scans_share_a_runner_only_if_their_pods_would_differ_in_arguments_and_plain_variables() {
    let shape = |more| badge_of(&scan("a", &more)).shape;
    let plain = badge_of(&scan("b", &json!({}))).shape;
    assert_eq!(
        shape(json!({"spec": {"env": [{"name": "A", "value": "1"}], "timeout": "1m", "priority": 1}})),
        plain
    );
    for more in [
        json!({"metadata": {"labels": {"egress": "open"}}}),
        json!({"spec": {"nodeSelector": {"pool": "a"}}}),
        json!({"spec": {"defaultTolerations": [{"key": "a"}]}}),
        json!({"spec": {"resources": {"limits": {"cpu": "1"}}}}),
    ] {
        assert_ne!(shape(more.clone()), plain, "{more}");
    }
}

/// A crew whose runners start only when a test has them call.
struct Yard {
    crew: Crew,
    jobs: Vec<Sighting>,
    calls: u64,
    served: [u32; 4],
    now: Timestamp,
}

impl Yard {
    fn new() -> Self {
        let mut crew = Crew::new(String::new());
        crew.revise(Terms::of(&scan_type(&json!({}))));
        Self { crew, jobs: Vec::new(), calls: 0, served: [0; 4], now: Timestamp::UNIX_EPOCH }
    }

    /// As the Scan's pass does. It gives the number of the Scan's runner.
    fn board(&mut self, scan: &Scan) -> Option<usize> {
        let Place::On { runner, is_new } = self.crew.board(scan, ticket(scan, 1), &badge_of(scan), self.now)
        else {
            return None;
        };
        if is_new {
            let (name, main_container, created) = (runner.clone(), String::new(), self.now);
            let (restarts_in_place, suspended, deleted, end) = Default::default();
            let role = Role::Scanner;
            let job =
                JobView { name, role, created, main_container, restarts_in_place, suspended, deleted, end };
            self.jobs.push(Sighting {
                badge: badge_of(scan),
                workload: Workload { job: Arc::new(job), pods: vec![] },
            });
        }
        self.crew.offer(&runner, task(scan, &scan_type(&json!({})), 1).unwrap(), self.now);
        self.jobs.iter().position(|it| it.workload.job.name == runner)
    }

    /// The runner takes a Scan if it gets one, and has finished it by its next call.
    fn work(&mut self, runner: usize) -> Option<String> {
        self.call(runner);
        let Some(Order::Run(task)) = self.crew.order(&self.jobs[runner].workload.job.name, true) else {
            return None;
        };
        self.served[runner] += 1;
        self.crew.leave(&task.ticket.scan, self.now);
        self.call(runner);
        Some(task.ticket.scan)
    }

    fn call(&mut self, runner: usize) -> bool {
        self.calls += 1;
        self.crew.hear(
            &self.jobs[runner],
            "pod",
            Call { number: self.calls, served: self.served[runner], ..Call::default() },
            self.now,
        )
    }

    /// The runners that are to be deleted.
    fn after(&mut self, seconds: i64) -> Vec<usize> {
        self.now += SignedDuration::from_secs(seconds);
        let retired = self.crew.tend(&self.jobs, SignedDuration::from_hours(1), self.now);
        (0..self.jobs.len()).filter(|&it| retired.contains(&self.jobs[it].workload.job.name)).collect()
    }

    /// Both runners are at work, and have these Scans to run next.
    fn busy() -> Self {
        let mut yard = Self::new();
        for name in ["first", "second"] {
            let runner = yard.board(&scan(name, &json!({}))).unwrap();
            yard.call(runner);
        }
        yard
    }
}

#[test]
fn the_line_goes_by_priority_and_a_runner_is_replaced_after_its_share() {
    let mut yard = Yard::busy();
    let scans = [("a", 0), ("b", 5), ("c", 0), ("d", -1)]
        .map(|(name, it)| scan(name, &json!({"spec": {"priority": it}})));
    assert!(scans.iter().all(|scan| yard.board(scan).is_none()));
    let mut order = Vec::new();
    while let Some(done) = yard.work(0) {
        order.push(done);
        let mut next = yard.crew.take_news();
        next.retain(|scan| !order.contains(scan));
        scans
            .iter()
            .filter(|scan| next.iter().any(|it| it == scan.name()))
            .for_each(|scan| _ = yard.board(scan));
    }
    assert_eq!(order, ["first", "b", "a", "c"]);
    assert_eq!((yard.after(0), yard.work(2).as_deref()), (vec![0], Some("d")));
}

#[test]
fn a_scan_moves_from_a_runner_that_does_not_start_to_one_that_is_free() {
    let (mut yard, scans) = (Yard::new(), ["a", "b"].map(|name| scan(name, &json!({}))));
    assert_eq!(scans.each_ref().map(|scan| yard.board(scan)), [Some(0), Some(1)]);
    yard.work(0);
    assert_eq!((yard.crew.take_news().pop(), yard.board(&scans[1])), (Some("b".into()), Some(0)));
    assert_eq!((yard.work(1), yard.work(0)), (None, Some("b".into())));
}

#[test]
fn an_idle_runner_of_another_shape_makes_room_unless_one_of_its_own_is_about_as_old() {
    for (created, replaced) in [(30, vec![]), (90, vec![0])] {
        let mut yard = Yard::busy();
        yard.board(&scan("other", &json!({"spec": {"nodeSelector": {"pool": "a"}}})));
        yard.board(&scan(
            "same",
            &json!({"metadata": {"creationTimestamp": Timestamp::from_second(created).unwrap()}}),
        ));
        yard.work(0);
        assert_eq!(yard.after(0), replaced);
    }
}

#[test]
fn runners_end_when_idle_and_drain_when_their_scan_type_changes() {
    let mut yard = Yard::busy();
    yard.work(0);
    assert_eq!((yard.after(60), yard.after(1)), (vec![], vec![0]));
    assert!(!yard.call(0));

    yard.crew.revise(Terms::of(&scan_type(&json!({"image": "newer"}))));
    assert_eq!(yard.after(0), [0]);
    assert_eq!((yard.work(1), yard.after(0)), (Some("second".into()), vec![0, 1]));
}

#[test]
fn scans_are_told_that_they_wait_only_once_the_line_is_slow() {
    let (mut yard, late) = (Yard::busy(), scan("late", &json!({})));
    let place = |yard: &mut Yard| yard.crew.board(&late, ticket(&late, 1), &badge_of(&late), yard.now);
    assert_eq!(place(&mut yard), Place::InLine { is_slow: false });
    yard.after(0);
    yard.after(5);
    assert_eq!(
        (yard.crew.take_news(), place(&mut yard)),
        (vec!["late".into()], Place::InLine { is_slow: true })
    );
}

#[test]
fn scans_that_fit_no_node_hold_up_no_others() {
    let (mut yard, plain) = (Yard::new(), scan("plain", &json!({})));
    for name in ["a", "b", "c"] {
        yard.board(&scan(name, &json!({"spec": {"nodeSelector": {"pool": "mistyped"}}})));
    }
    assert_eq!(yard.board(&plain), None);
    yard.after(3601);
    assert_eq!((yard.board(&plain), yard.crew.census().waiting), (Some(2), 1));
}

#[test]
fn a_new_leader_ends_a_runner_that_never_started_when_its_scan_gives_up() {
    let (mut yard, first) = (Yard::new(), scan("first", &json!({})));
    yard.board(&first);
    yard.crew = Yard::new().crew;
    yard.crew.inherit(&yard.jobs[0].workload.job.name, ticket(&first, 1), yard.now);
    assert_eq!((yard.after(1).len(), yard.crew.berth(&first)), (0, Berth::Underway));
    yard.crew.leave("first", yard.now);
    assert_eq!((yard.after(1), yard.crew.berth(&first)), (vec![0], Berth::None));
}
