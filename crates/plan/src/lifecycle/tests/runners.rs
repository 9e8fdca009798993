//! One Scan on runners, with nothing going wrong in the operator.

use std::sync::Arc;

use scanmill_api::{AttemptOutcome, ScanCondition, ScanState};
use scanmill_protocol::Ending;
use serde_json::{Value, json};

use super::cluster::{Cluster, Definitions};
use super::fleet::{Fleet, SILENCE};
use super::stories::failure_reason;
use crate::job::Role;
use crate::lifecycle::{Action, Seat};
use crate::workload::{Blocker, ContainerState, ContainerView, PodView, Pull};

fn on_runners(spec: &Value, job: &Value) -> Cluster {
    let scan_type = Some(json!({"runners": {"max": 1}, "jobTemplate": {"spec": job}}));
    let mut cluster = Cluster::new(spec, Definitions { scan_type, ..Definitions::default() });
    settle(&mut cluster);
    cluster
}

fn settle(cluster: &mut Cluster) {
    for _ in 0..3 {
        cluster.reconcile();
        cluster.fleet.call(true, cluster.now);
        cluster.fleet.tend(cluster.now);
    }
}

fn end(cluster: &mut Cluster, ending: Ending) {
    cluster.has_report = ending == Ending::Uploaded;
    assert!(cluster.fleet.end_command(ending), "no command runs");
    settle(cluster);
}

#[test]
fn a_scan_costs_three_writes_and_has_no_job() {
    let mut cluster = on_runners(&json!({}), &json!({}));
    end(&mut cluster, Ending::Uploaded);
    assert_eq!((cluster.scan().state(), cluster.jobs_made.len()), (ScanState::Done, 0));
    assert_eq!(cluster.log.iter().filter(|it| matches!(it, Action::Save(_) | Action::Mark(_))).count(), 3);
}

#[test]
fn failed_attempts_are_repeated_after_a_jobs_pauses_and_as_often_as_a_jobs() {
    let mut cluster = on_runners(&json!({}), &json!({"backoffLimit": 2}));
    for pause in [10, 20] {
        end(&mut cluster, Ending::Exited(3));
        let runs = cluster.fleet.runs.len();
        cluster.pass_time(pause - 1);
        settle(&mut cluster);
        assert_eq!((cluster.fleet.runs.len(), cluster.seat), (runs, Seat::None));
        cluster.pass_time(1);
        settle(&mut cluster);
    }
    end(&mut cluster, Ending::OutOfMemory);
    assert_eq!(
        (failure_reason(&cluster).as_deref(), &*cluster.fleet.runs),
        (Some("OutOfMemory"), &[1, 2, 3][..])
    );
}

#[test]
fn a_scanner_that_has_succeeded_is_not_run_again() {
    for (ending, reason) in [
        (Ending::NoResultFile(String::new()), "NoResultFile"),
        (Ending::UploadFailed(String::new()), "UploadFailed"),
    ] {
        let mut cluster = on_runners(&json!({}), &json!({}));
        end(&mut cluster, ending);
        assert_eq!(failure_reason(&cluster).as_deref(), Some(reason));
    }
}

#[test]
fn the_timeout_and_the_deadline_stop_the_command_and_leave_the_runner() {
    for (spec, job, reason) in [
        (json!({"timeout": "30s"}), json!({}), "TimedOut"),
        (json!({}), json!({"activeDeadlineSeconds": 30}), "DeadlineExceeded"),
    ] {
        let mut cluster = on_runners(&spec, &job);
        cluster.pass_time(30);
        settle(&mut cluster);
        assert_eq!(failure_reason(&cluster).as_deref(), Some(reason));
        assert_eq!(
            (cluster.fleet.end_command(Ending::Uploaded), cluster.fleet.crew.census().idle),
            (false, 1)
        );
    }
}

#[test]
fn a_suspended_scan_lets_its_command_end_frees_its_runner_and_starts_nothing() {
    for (ending, state) in [(Ending::Uploaded, ScanState::Done), (Ending::Exited(1), ScanState::Scanning)] {
        let mut cluster = on_runners(&json!({}), &json!({}));
        cluster.edit(|scan| scan.spec.suspend = true);
        settle(&mut cluster);
        end(&mut cluster, ending);
        cluster.pass_time(30);
        settle(&mut cluster);
        let standing = (
            cluster.scan().state(),
            cluster.seat,
            cluster.fleet.crew.census().idle,
            cluster.fleet.runs.len(),
        );
        assert_eq!(standing, (ScanState::Scanning, Seat::None, 1, 1));
        cluster.edit(|scan| scan.spec.suspend = false);
        settle(&mut cluster);
        assert_eq!(
            (cluster.scan().state(), cluster.fleet.runs.len() == 2),
            (state, state == ScanState::Scanning)
        );
    }
}

#[test]
fn a_runner_that_falls_silent_costs_one_attempt_and_is_replaced() {
    let mut cluster = on_runners(&json!({}), &json!({}));
    cluster.pass_time(SILENCE.as_secs() + 1);
    cluster.fleet.tend(cluster.now);
    cluster.reconcile();
    cluster.fleet.tend(cluster.now);
    assert_eq!(cluster.status().runner.unwrap().outcome, Some(AttemptOutcome::PodDisrupted));
    assert!(cluster.fleet.agents.is_empty());
    cluster.pass_time(10);
    settle(&mut cluster);
    assert_eq!(cluster.fleet.runs, [1, 2]);
}

#[test]
fn a_runner_whose_image_cannot_be_pulled_fails_its_scan_as_a_job_would() {
    let scan_type = Some(json!({"runners": {"max": 1}}));
    let mut cluster = Cluster::new(&json!({}), Definitions { scan_type, ..Definitions::default() });
    cluster.reconcile();
    let state = ContainerState::Blocked(Box::new(Blocker::Image { image: "?".into(), pull: Pull::Hopeless }));
    let containers = vec![ContainerView { name: "main".into(), is_init: false, state, previous: None }];
    cluster.fleet.agents[0].job.workload.pods = vec![Arc::new(PodView { containers, ..PodView::default() })];
    cluster.reconcile();
    cluster.fleet.tend(cluster.now);
    assert_eq!(
        (failure_reason(&cluster).as_deref(), cluster.fleet.agents.len()),
        (Some("ImagePullFailed"), 0)
    );
}

#[test]
fn a_scan_that_needs_its_own_pod_gets_a_job_and_says_why() {
    let cluster = on_runners(&json!({"initContainers": [{"name": "clone"}]}), &json!({}));
    let started = cluster.status().condition(ScanCondition::Started).unwrap().message.clone();
    assert_eq!(started, "It has a Job of its own, since the Scan has init containers");
    assert_eq!((cluster.jobs_made[&Role::Scanner], cluster.fleet.agents.len()), (1, 0));
}

#[test]
fn a_suspended_scan_whose_command_never_began_holds_no_slot_and_loses_no_attempt() {
    let scan_type = Some(json!({"runners": {"max": 1}}));
    let mut cluster = Cluster::new(&json!({}), Definitions { scan_type, ..Definitions::default() });
    cluster.reconcile();
    cluster.edit(|scan| scan.spec.suspend = true);
    cluster.fleet.call(false, cluster.now);
    settle(&mut cluster);
    assert_eq!((cluster.seat, cluster.scan().open_attempt()), (Seat::None, None));
    cluster.fleet = Fleet::new();
    cluster.edit(|scan| scan.spec.suspend = false);
    settle(&mut cluster);
    assert_eq!(cluster.fleet.runs, [1]);
}
