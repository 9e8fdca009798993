//! What a Scan gives up, waits for or is refused, so that others can go on.

use std::sync::Arc;

use scanmill_api::{HookState, ScanCondition, ScanState, ScheduledScan};
use serde_json::json;

use super::cluster::{Cluster, Definitions, Fault};
use super::stories::{failure_reason, started};
use crate::finalizer::other_finalizers;
use crate::job::Role;
use crate::lifecycle::{Action, Effect, Excess, Seat};

fn hook_states(cluster: &Cluster) -> Vec<HookState> {
    cluster.status().hooks().map(|hook| hook.state).collect()
}

fn expires(cluster: &mut Cluster) -> bool {
    cluster.reconcile();
    cluster.effects().contains(&Effect::Expire)
}

#[test]
fn a_slot_is_free_once_the_scanner_ends_though_a_hook_still_runs() {
    let mut cluster = started(&json!({}), &[("slow", json!({"type": "ReadOnly", "image": "hook"}))]);
    assert_eq!(cluster.seat, Seat::Scarce);
    cluster.end_job(&Role::Scanner, None);
    cluster.reconcile();
    assert_eq!((cluster.scan().state(), cluster.seat), (ScanState::HookProcessing, Seat::None));
}

#[test]
fn a_scan_whose_job_is_forbidden_gives_its_slot_back_and_a_new_leader_counts_one_that_runs() {
    let mut cluster = Cluster::new(&json!({}), Definitions::default());
    cluster.forbids_jobs = true;
    cluster.reconcile();
    assert_eq!(cluster.seat, Seat::None);
    assert_eq!(cluster.status().stalled_job, Some(Role::Scanner.job_name(cluster.scan())));

    cluster.forbids_jobs = false;
    cluster.reconcile();
    cluster.seat = Seat::None;
    cluster.reconcile();
    assert_eq!((cluster.seat, cluster.status().stalled_job), (Seat::Scarce, None));
}

#[test]
fn a_default_ttl_waits_for_the_follow_ups_and_any_ttl_for_the_schedule_s_record() {
    let mut cluster = started(&json!({}), &[]);
    cluster.limits.default_ttl = Some(jiff::SignedDuration::ZERO);
    cluster.end_job(&Role::Scanner, None);
    for follow_ups in [None, Some(1)] {
        cluster.follow_ups = follow_ups;
        assert!(!expires(&mut cluster));
    }

    let schedule = json!({"metadata": {"name": "daily", "namespace": "team", "uid": "daily"},
        "spec": {"interval": "24h", "scanSpec": {"scanType": "nmap", "parameters": []}}});
    let schedule: ScheduledScan = serde_json::from_value(schedule).unwrap();
    let run = crate::schedule::new_scan(&schedule, cluster.now.as_second());
    cluster.edit(|scan| scan.metadata.owner_references = run.metadata.owner_references);
    (cluster.follow_ups, cluster.schedule) = (Some(0), Some(Arc::new(schedule)));
    assert!(!expires(&mut cluster));
    cluster.schedule = None;
    assert!(expires(&mut cluster));
}

#[test]
fn a_new_label_does_not_cost_a_pass_its_status_but_a_new_spec_ends_it() {
    let mut cluster = started(&json!({}), &[]);
    // By now it has to say that its Job has no pod.
    cluster.now += cluster.limits.start_patience;
    let (before, jobs) = (cluster.scan().clone(), cluster.jobs.clone());
    cluster.edit(|scan| scan.metadata.generation = Some(2));
    assert_eq!(cluster.reconcile_from(before, &jobs, &mut || Fault::None), None);

    let before = cluster.scan().clone();
    cluster.edit(|scan| scan.metadata.labels = Some([("new".into(), "label".into())].into()));
    assert!(cluster.reconcile_from(before.clone(), &jobs, &mut || Fault::None).is_some());
    assert_ne!(cluster.scan().status, before.status);
}

#[test]
fn a_busy_receiver_holds_up_no_other_of_the_same_scan() {
    let webhook = json!({"type": "ReadOnly", "builtin": "generic-webhook"});
    let mut cluster = started(&json!({}), &[("busy", webhook.clone()), ("free", webhook)]);
    cluster.held_back = vec!["busy".into()];
    cluster.end_job(&Role::Scanner, None);
    assert_eq!(cluster.reconcile(), None);
    assert_eq!(hook_states(&cluster), [HookState::InProgress, HookState::Completed]);
    cluster.held_back.clear();
    cluster.reconcile();
    assert_eq!(cluster.scan().state(), ScanState::Done);
}

#[test]
fn a_costly_change_is_tried_once_and_then_waits_for_its_job() {
    let mut cluster =
        started(&json!({}), &[("big", json!({"type": "ReadAndWrite", "builtin": "update-field"}))]);
    (cluster.held_back, cluster.forbids_jobs) = (vec!["big".into()], true);
    cluster.end_job(&Role::Scanner, None);
    for _ in 0..3 {
        cluster.reconcile();
    }
    assert!(cluster.status().condition(ScanCondition::Stalled).is_some());
    cluster.forbids_jobs = false;
    cluster.reconcile();
    cluster.end_job(&Role::hook("big"), None);
    cluster.reconcile();
    assert_eq!(cluster.log.iter().filter(|action| matches!(action, Action::Transform(_))).count(), 1);
    assert_eq!(
        (cluster.scan().state(), cluster.findings),
        (ScanState::Done, Some(vec!["parser".into(), "big".into()]))
    );
}

#[test]
fn a_scan_past_the_limits_fails_with_the_cause_and_one_that_is_done_stays_so() {
    let excess = Some(Excess::Spec("volumes has 40000 items".into()));
    let mut cluster = Cluster::new(&json!({}), Definitions::default());
    cluster.excess.clone_from(&excess);
    cluster.reconcile();
    assert_eq!(failure_reason(&cluster).as_deref(), Some("TooLarge"));
    assert!(cluster.jobs.is_empty() && cluster.status().error_description.unwrap().contains("40000"));

    let mut cluster = started(&json!({}), &[]);
    cluster.end_job(&Role::Scanner, None);
    cluster.reconcile();
    cluster.excess = excess;
    cluster.reconcile();
    assert!(cluster.scan().state() == ScanState::Done && cluster.findings.is_some());
}

#[test]
fn a_scan_with_no_room_for_its_status_gets_a_warning_and_can_be_deleted() {
    let mut cluster = started(&json!({}), &[]);
    cluster.has_room = false;
    cluster.end_job(&Role::Scanner, None);
    cluster.reconcile();
    assert!(matches!(cluster.effects().last(), Some(Effect::Warn(notice)) if notice.reason == "TooLarge"));
    assert_eq!((other_finalizers(&cluster.scan().metadata), cluster.has_report), (None, true));
}

#[test]
fn a_running_scan_with_no_room_for_its_status_gives_up_its_job_and_its_slot() {
    let mut cluster = started(&json!({}), &[]);
    (cluster.has_room, cluster.excess, cluster.seat) = (false, Some(Excess::Size), Seat::Scarce);
    cluster.reconcile();
    cluster.reconcile();
    assert_eq!((cluster.jobs.len(), cluster.seat), (0, Seat::None));
}

#[test]
fn the_stock_notification_image_fails_no_scan() {
    let hook = json!({"type": "ReadOnly", "image": "docker.io/securecodebox/hook-notification:5"});
    let mut cluster = started(&json!({}), &[("tell", hook)]);
    cluster.end_job(&Role::Scanner, None);
    cluster.reconcile();
    cluster.end_job(&Role::hook("tell"), Some("BackoffLimitExceeded"));
    cluster.reconcile();
    assert_eq!((cluster.scan().state(), hook_states(&cluster)), (ScanState::Done, vec![HookState::Failed]));
}
