//! Random pipelines under duplicated, late and lost events, failed requests, lost replies, restarts
//! and runners that die.

use fastrand::Rng;
use scanmill_api::{HookKind, HookState, HookType, ScanState};
use scanmill_protocol::Ending;
use serde_json::json;

use super::cluster::{Cluster, Definitions, Fault, SPOILT, entry};
use crate::catalog::Catalog;
use crate::job::Role;
use crate::lifecycle::{Action, Seat};
use crate::workload::Workload;

const RETRIES: i32 = 1;

fn random_pipeline(random: &mut Rng) -> Cluster {
    let kinds = [
        json!({"type": "ReadAndWrite", "image": "hook"}),
        json!({"type": "ReadAndWrite", "builtin": "update-field"}),
        json!({"type": "ReadAndWrite", "builtin": "finding-post-processing"}),
        json!({"type": "ReadOnly", "image": "hook"}),
        json!({"type": "ReadOnly", "image": "hook", "runOnFailure": true}),
        json!({"type": "ReadOnly", "builtin": "generic-webhook"}),
        json!({"type": "ReadOnly", "builtin": "cascading-scans"}),
    ];
    let hooks = (0..random.usize(..6)).map(|number| {
        let mut spec = kinds[random.usize(..kinds.len())].clone();
        spec["priority"] = json!(random.u8(..3));
        entry(&format!("hook-{number}"), spec)
    });
    let hooks = hooks.collect();
    let parser = random.bool().then(|| entry("nmap-xml", json!({"image": "parser"})));
    let runners = json!({"runners": {"max": 2}, "jobTemplate": {"spec": {"backoffLimit": RETRIES}}});
    Cluster::new(
        &json!({"cascades": {}}),
        Definitions { parser, hooks, scan_type: random.bool().then_some(runners) },
    )
}

/// Ends one running Job, and says whether it failed.
fn end_a_job(cluster: &mut Cluster, random: &mut Rng) -> bool {
    let running: Vec<_> =
        cluster.jobs.iter().filter(|it| it.is_running()).map(|it| it.job.role.clone()).collect();
    let Some(role) = random.choice(running) else { return false };
    let fails = random.u8(..12) == 0;
    cluster.end_job(&role, fails.then_some("BackoffLimitExceeded"));
    fails
}

/// One thing happens to the runners. The result is whether that may cost an attempt.
fn stir_runners(cluster: &mut Cluster, random: &mut Rng, is_calm: bool) -> bool {
    let (fleet, now) = (&mut cluster.fleet, cluster.now);
    match random.u8(..if is_calm { 7 } else { 10 }) {
        0..4 => fleet.call(is_calm || random.u8(..4) > 0, now),
        4 => fleet.tend(now),
        5 | 6 => cluster.has_report |= fleet.end_command(Ending::Uploaded),
        7 | 8 => return fleet.end_command(Ending::Exited(1)),
        _ => return fleet.agents.pop().is_some(),
    }
    false
}

/// Returns whether a Job failed, and how often a runner or its command did.
fn run_with_faults(cluster: &mut Cluster, random: &mut Rng) -> (bool, i32) {
    let (mut has_failure, mut mishaps) = (false, 0);
    let mut job_history: Vec<Vec<Workload>> = vec![Vec::new()];
    // How far the cache has come with each kind. They lag apart, and skip what a relist would skip.
    let (mut seen_scan, mut seen_jobs) = (0, 0);
    for _ in 0..random.usize(20..200) {
        mishaps += i32::from(random.bool() && stir_runners(cluster, random, false));
        match random.u8(..13) {
            0 | 1 => has_failure |= end_a_job(cluster, random),
            2 | 3 => seen_scan = random.usize(seen_scan..cluster.versions.len()),
            4 | 5 => seen_jobs = random.usize(seen_jobs..job_history.len()),
            // Another replica takes over, whose cache may be further behind.
            6 if random.u8(..4) == 0 => {
                (seen_scan, seen_jobs) = (random.usize(..=seen_scan), random.usize(..=seen_jobs));
                let scan_type = cluster.definitions.scan_type(<_>::default(), "nmap").unwrap();
                let stored = cluster.scan().clone();
                cluster.fleet.take_over(&stored, scan_type.spec.as_ref().unwrap(), cluster.now);
            }
            7 => cluster.edit(|scan| scan.metadata.labels = Some([("edited".into(), "yes".into())].into())),
            // The operator's budgets hold some hooks back, for now.
            8 => {
                cluster.held_back =
                    (0..6).filter(|_| random.u8(..3) == 0).map(|it| format!("hook-{it}")).collect();
            }
            _ => {
                let mut fault = || match random.u8(..12) {
                    0 => Fault::Fails,
                    1 => Fault::ReplyLost,
                    _ => Fault::None,
                };
                cluster.reconcile_from(
                    cluster.versions[seen_scan].clone(),
                    &job_history[seen_jobs],
                    &mut fault,
                );
            }
        }
        cluster.pass_time(1);
        job_history.push(cluster.jobs.clone());
    }
    cluster.held_back.clear();
    for _ in 0..60 {
        has_failure |= end_a_job(cluster, random);
        for _ in 0..3 {
            stir_runners(cluster, random, true);
        }
        cluster.reconcile();
        cluster.pass_time(10);
    }
    (has_failure, mishaps)
}

#[test]
fn every_scan_ends_with_no_job_made_twice_and_no_change_applied_twice() {
    let (mut done, mut errored, mut retried) = (0, 0, 0);
    for seed in 0..600 {
        let mut random = Rng::with_seed(seed);
        let mut cluster = random_pipeline(&mut random);
        cluster.series_label = (seed % 2 == 0).then(|| "web".into());
        let (has_failure, mishaps) = run_with_faults(&mut cluster, &mut random);
        let status = cluster.status();

        assert!(cluster.jobs_made.values().all(|&times| times == 1), "seed {seed}: {:?}", cluster.jobs_made);
        assert!(status.hooks().all(|hook| hook.state.is_finished()), "seed {seed}: {status:?}");
        assert!(!cluster.jobs.iter().any(Workload::is_running), "seed {seed}");
        assert_eq!(cluster.seat, Seat::None, "seed {seed}");
        assert_ne!(cluster.findings, Some(vec![SPOILT.into()]), "seed {seed}");
        assert_eq!(cluster.earlier_findings, None, "seed {seed}");
        assert_eq!(status.finding_digest, cluster.findings.as_ref().map(|it| it.join(" ")), "seed {seed}");
        let recorded = cluster.record.as_ref().map(|it| (it.status.state, &it.status.finding_digest));
        assert_eq!(recorded, Some((status.state, &status.finding_digest)), "seed {seed}");
        let (runs, attempts) = (&cluster.fleet.runs, status.runner.as_ref().map_or(0, |it| it.attempt));
        assert!(runs.is_sorted_by(|a, b| a < b), "seed {seed}: an attempt ran twice: {runs:?}");
        assert!(
            attempts <= 1 + mishaps.min(RETRIES),
            "seed {seed}: {attempts} attempts for {mishaps} mishaps"
        );
        assert!(
            cluster.fleet.agents.is_empty() && cluster.fleet.crew.is_empty(),
            "seed {seed}: a runner is left"
        );
        assert_eq!([status.series.is_some(), cluster.entered.is_some()], [seed % 2 == 0; 2], "seed {seed}");
        if let Some((false, entered)) = &cluster.entered {
            assert_eq!(*entered, cluster.findings, "seed {seed}: its series has other findings");
        }
        retried += usize::from(attempts > 1);
        if !cluster.has_report && !has_failure {
            assert!(mishaps > RETRIES, "seed {seed}: it had attempts left: {status:?}");
        }
        if has_failure || !cluster.has_report {
            assert_eq!(status.state, Some(ScanState::Errored), "seed {seed}");
            errored += 1;
            continue;
        }
        assert_eq!(status.state, Some(ScanState::Done), "seed {seed}: {status:?}");
        assert_eq!(cluster.jobs_made.contains_key(&Role::Scanner), cluster.definitions.scan_type.is_none());
        assert!(status.hooks().all(|hook| hook.state == HookState::Completed), "seed {seed}");
        let writers = status.hooks().filter(|hook| hook.hook_type == HookType::ReadAndWrite);
        let expected: Vec<_> =
            ["parser".to_owned()].into_iter().chain(writers.map(|it| it.hook_name.clone())).collect();
        assert_eq!(cluster.findings, Some(expected), "seed {seed}");
        for webhook in cluster.definitions.hooks.iter().filter(|it| {
            it.spec.as_ref().unwrap().builtin.is_some_and(|it| matches!(it.kind(), HookKind::CallOut(_)))
        }) {
            let is_call = |action: &Action| matches!(action, Action::CallOut(ask) if ask.iter().any(|it| it.hook == *webhook));
            assert!(cluster.log.iter().any(is_call), "seed {seed}: {} was never called", webhook.name);
        }
        done += 1;
    }
    assert!(
        done > 400 && errored > 40 && retried > 30,
        "too alike: {done} done, {errored} errored, {retried} retried"
    );
}
