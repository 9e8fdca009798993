//! One course of events at a time.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use scanmill_api::{HookState, ScanCondition, ScanState};
use scanmill_protocol::SidecarExit;
use serde_json::{Value, json};

use super::cluster::{Cluster, Definitions, Fault, entry};
use crate::job::{File, Role};
use crate::lifecycle::{Action, Effect};
use crate::workload::{Blocker, ContainerState, ContainerView, Exit, Phase, PodView, Pull, Unstarted};

pub fn started(spec: &Value, hooks: &[(&str, Value)]) -> Cluster {
    let hooks = hooks.iter().map(|(name, spec)| entry(name, spec.clone())).collect();
    let mut cluster = Cluster::new(spec, Definitions { hooks, ..Definitions::default() });
    cluster.reconcile();
    cluster
}

fn exited(code: i32, at: Timestamp) -> ContainerState {
    ContainerState::Exited(Box::new(Exit { code, out_of_memory: code == 137, at, message: None }))
}

fn show_scanner_pod(cluster: &mut Cluster, containers: Vec<(&str, ContainerState)>) {
    let view = |(name, state): (&str, _)| ContainerView {
        name: name.into(),
        is_init: name == "lurker",
        state,
        previous: None,
    };
    let pod = PodView {
        name: "pod".into(),
        containers: containers.into_iter().map(view).collect(),
        ..Default::default()
    };
    cluster.workload(&Role::Scanner).pods = vec![Arc::new(pod)];
}

pub fn failure_reason(cluster: &Cluster) -> Option<String> {
    cluster.status().condition(ScanCondition::Failed).map(|failed| failed.reason.clone())
}

#[test]
fn a_pipeline_of_built_ins_costs_two_status_writes_and_one_upload() {
    let change = json!({"type": "ReadAndWrite", "builtin": "update-field"});
    let mut cluster = started(&json!({}), &[("a", change.clone()), ("b", change)]);
    cluster.end_job(&Role::Scanner, None);
    assert_eq!(cluster.reconcile(), None);

    assert_eq!(cluster.scan().state(), ScanState::Done);
    assert_eq!(cluster.log.iter().filter(|action| matches!(action, Action::Save(_))).count(), 2);
    assert_eq!(
        cluster
            .log
            .iter()
            .filter(|action| matches!(action, Action::Store(it) if it.file == File::Findings))
            .count(),
        1
    );
    let actions = cluster.log.len();
    cluster.reconcile();
    assert_eq!(cluster.log.len(), actions, "a finished Scan costs nothing");
}

#[test]
fn hooks_run_by_falling_priority_with_writers_alone_and_first() {
    let hook = |kind, priority| json!({"type": kind, "priority": priority, "image": "hook"});
    let hooks = [
        ("read-b", hook("ReadOnly", 0)),
        ("read-a", hook("ReadOnly", 0)),
        ("write-b", hook("ReadAndWrite", 0)),
        ("write-a", hook("ReadAndWrite", 0)),
        ("early", hook("ReadOnly", 1)),
    ];
    let mut cluster = started(&json!({}), &hooks);
    cluster.end_job(&Role::Scanner, None);
    cluster.reconcile();
    let groups = cluster.status().ordered_hook_statuses.unwrap();
    let names: Vec<Vec<_>> =
        groups.iter().map(|group| group.iter().map(|it| it.hook_name.as_str()).collect()).collect();
    assert_eq!(names, [&["early"][..], &["write-a"], &["write-b"], &["read-a", "read-b"]]);
}

#[test]
fn each_way_for_a_scanner_to_fail_has_its_own_reason() {
    for (scanner, lurker, job_failure, reason) in [
        (2, SidecarExit::ScannerFailed, Some("BackoffLimitExceeded"), "NonZeroExit"),
        (137, SidecarExit::ScannerFailed, Some("BackoffLimitExceeded"), "OutOfMemory"),
        (143, SidecarExit::ScannerFailed, Some("DeadlineExceeded"), "DeadlineExceeded"),
        (0, SidecarExit::NoResultFile, None, "NoResultFile"),
        (0, SidecarExit::UploadFailed, None, "UploadFailed"),
    ] {
        let mut cluster = started(&json!({}), &[]);
        let now = cluster.now;
        show_scanner_pod(
            &mut cluster,
            vec![("lurker", exited(lurker.code(), now)), ("main", exited(scanner, now))],
        );
        cluster.end_job(&Role::Scanner, job_failure);
        cluster.has_report = false;
        cluster.pass_time(5);
        cluster.reconcile();
        assert_eq!(failure_reason(&cluster).as_deref(), Some(reason));
    }
}

#[test]
fn an_image_that_cannot_be_pulled_stalls_the_scan_and_then_fails_it() {
    let mut cluster = started(&json!({}), &[]);
    let show = |cluster: &mut Cluster, pull| {
        let blocker = Blocker::Image { image: "typo".into(), pull };
        show_scanner_pod(cluster, vec![("main", ContainerState::Blocked(Box::new(blocker)))]);
    };
    show(&mut cluster, Pull::Failed);
    let deadline = cluster.reconcile().unwrap();
    assert_eq!(
        cluster.status().condition(ScanCondition::Stalled).unwrap().message,
        "Scanner: image typo cannot be pulled"
    );

    cluster.now = deadline;
    for (pull, failure) in
        [(Pull::Failed, None), (Pull::BackingOff, None), (Pull::Failed, Some("ImagePullFailed"))]
    {
        show(&mut cluster, pull);
        cluster.reconcile();
        assert_eq!(
            failure_reason(&cluster).as_deref(),
            failure,
            "until it fails anew, a pull may be under way"
        );
    }
    assert!(cluster.jobs.is_empty(), "the pod would go on pulling");
}

#[test]
fn a_pod_that_no_node_takes_stalls_the_scan_until_it_starts() {
    let mut cluster = started(&json!({}), &[]);
    let unstarted = Unstarted { since: cluster.now, unschedulable: Some("0/3 nodes".into()) };
    let pod = PodView { name: "pod".into(), unstarted: Some(unstarted.into()), ..Default::default() };
    cluster.workload(&Role::Scanner).pods = vec![Arc::new(pod)];
    cluster.now = cluster.reconcile().unwrap();
    assert_eq!(cluster.status().condition(ScanCondition::Stalled), None);
    cluster.reconcile();
    let stalled = cluster.status().condition(ScanCondition::Stalled).cloned().unwrap();
    assert_eq!(stalled.message, "Scanner: pod pod has no node: 0/3 nodes");

    show_scanner_pod(&mut cluster, vec![("main", ContainerState::Live)]);
    cluster.reconcile();
    assert_eq!(cluster.status().condition(ScanCondition::Stalled), None);
}

#[test]
fn an_evicted_scanner_that_exits_with_zero_gets_another_attempt() {
    let mut cluster = started(&json!({}), &[]);
    let now = cluster.now;
    show_scanner_pod(
        &mut cluster,
        vec![("lurker", exited(SidecarExit::ScannerFailed.code(), now)), ("main", exited(0, now))],
    );
    Arc::make_mut(&mut cluster.workload(&Role::Scanner).pods[0]).phase = Phase::Gone;
    cluster.reconcile();
    assert_eq!((cluster.scan().state(), cluster.jobs.len()), (ScanState::Scanning, 1));
}

#[test]
fn a_scanner_that_outlives_its_failed_job_is_ended_soon() {
    let mut cluster = started(&json!({}), &[]);
    show_scanner_pod(&mut cluster, vec![("main", ContainerState::Live)]);
    cluster.end_job(&Role::Scanner, Some("DeadlineExceeded"));
    cluster.reconcile();
    assert_eq!(cluster.effects().last(), Some(&Effect::EndPods(vec!["pod".into()])));
    assert_eq!(cluster.jobs.len(), 1);
}

#[test]
fn a_job_that_no_watch_ever_shows_is_looked_for_again() {
    let mut cluster = Cluster::new(&json!({}), Definitions::default());
    assert!(cluster.reconcile().is_some());
}

#[test]
fn a_pod_that_a_mesh_keeps_alive_is_nudged_and_ended_once_the_report_is_stored() {
    let mut cluster = started(&json!({}), &[]);
    let containers = vec![
        ("lurker", ContainerState::Live),
        ("proxy", ContainerState::Live),
        ("main", exited(0, cluster.now)),
    ];
    show_scanner_pod(&mut cluster, containers);
    assert!(cluster.reconcile().is_some());
    assert!(cluster.effects().contains(&Effect::Nudge { pod: "pod".into() }));
    assert_eq!(cluster.scan().state(), ScanState::Scanning);

    cluster.has_report = true;
    cluster.reconcile();
    assert_eq!(cluster.scan().state(), ScanState::Done);
    assert!(cluster.jobs.is_empty());
}

#[test]
fn a_deleted_job_counts_only_if_its_report_is_stored() {
    for (has_report, state) in [(true, ScanState::Done), (false, ScanState::Errored)] {
        let mut cluster = started(&json!({}), &[]);
        cluster.jobs.clear();
        cluster.has_report = has_report;
        cluster.reconcile();
        assert_eq!((cluster.scan().state(), cluster.jobs_made[&Role::Scanner]), (state, 1));
    }
}

#[test]
fn a_job_that_came_and_went_while_its_status_was_lost_is_not_made_again() {
    let mut cluster = Cluster::new(&json!({}), Definitions::default());
    let mut faults = [Fault::None, Fault::None, Fault::ReplyLost].into_iter();
    assert_eq!(cluster.reconcile_from(cluster.scan().clone(), &[], &mut || faults.next().unwrap()), None);
    cluster.end_job(&Role::Scanner, None);
    cluster.jobs.clear();
    cluster.reconcile();
    assert_eq!((cluster.scan().state(), cluster.jobs_made[&Role::Scanner]), (ScanState::Done, 1));
}

#[test]
fn a_failed_hook_cancels_later_ones_but_not_those_that_run_on_failure() {
    let hooks = [
        ("first", json!({"type": "ReadAndWrite", "image": "hook"})),
        ("export", json!({"type": "ReadOnly", "image": "hook"})),
        ("alarm", json!({"type": "ReadOnly", "builtin": "notification", "runOnFailure": true})),
    ];
    let mut cluster = started(&json!({}), &hooks);
    cluster.end_job(&Role::Scanner, None);
    cluster.reconcile();
    cluster.end_job(&Role::hook("first"), Some("BackoffLimitExceeded"));
    cluster.reconcile();
    let states: Vec<_> = cluster.status().hooks().map(|hook| hook.state).collect();
    assert_eq!(states, [HookState::Failed, HookState::Completed, HookState::Cancelled]);
    assert_eq!(failure_reason(&cluster).as_deref(), Some("HookFailed"));
}

#[test]
fn the_ttl_counts_from_the_end_of_the_scan_whenever_the_operator_looks() {
    let mut cluster = started(&json!({"ttlSecondsAfterFinished": 60}), &[]);
    cluster.end_job(&Role::Scanner, None);
    let due = cluster.now + SignedDuration::from_secs(60);
    assert_eq!(cluster.reconcile(), Some(due));
    cluster.pass_time(50);
    assert_eq!(cluster.reconcile(), Some(due));
    cluster.pass_time(10);
    cluster.reconcile();
    assert_eq!(cluster.effects().last(), Some(&Effect::Expire));
}

#[test]
fn a_suspended_scan_that_is_deleted_loses_its_job_its_files_and_its_finalizer() {
    let mut cluster = started(&json!({}), &[]);
    cluster.has_report = true;
    let now = cluster.now;
    cluster.edit(|scan| (scan.spec.suspend, scan.metadata.deletion_timestamp) = (true, Some(Time(now))));
    cluster.reconcile();
    assert!(cluster.jobs.is_empty() && !cluster.has_report);
    assert_eq!(cluster.scan().metadata.finalizers, Some(Vec::new()));
}

#[test]
fn a_scan_waits_a_moment_for_its_scan_type_and_then_names_it() {
    let mut cluster = started(&json!({"scanType": "nmpa"}), &[]);
    assert_eq!(cluster.scan().state(), ScanState::Init);
    cluster.pass_time(10);
    cluster.reconcile();
    assert_eq!(cluster.status().error_description.unwrap(), r#"Scanner: there is no ScanType "nmpa""#);
}
