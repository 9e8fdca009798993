//! Random histories of lost writes, Scans seen late, downtime, TTLs and ScanType changes.

use kube::ResourceExt;
use scanmill_api::ScanState;
use serde_json::json;

use super::{
    tests::{World, due},
    *,
};

const PERIOD: i64 = 60;

#[test]
fn whatever_is_lost_no_run_happens_twice_and_the_schedule_recovers() {
    for seed in 0..100 {
        simulate(seed);
    }
}

fn simulate(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let policy = rng.choice(["Allow", "Forbid", "Replace"]).unwrap();
    let (field, rhythm) =
        rng.choice([("interval", "1m"), ("schedule", "* * * * *"), ("schedule", "@every 1m")]).unwrap();
    let retrigger = rng.bool();
    let mut world = World::new(json!({
        field: rhythm, "concurrencyPolicy": policy, "retriggerOnScanTypeChange": retrigger,
        "successfulJobsHistoryLimit": rng.i32(0..3), "failedJobsHistoryLimit": rng.i32(0..2),
    }));
    let (mut now, mut last_started) = (0, None);
    // One run is owed at the start, one for each period that passes, one for a downtime and one for a change.
    let mut owed_seconds = PERIOD;
    let mut unseen: Option<Scan> = None;

    for _ in 0..80 {
        let pause = if rng.u8(..20) == 0 { rng.i64(0..100_000) } else { rng.i64(0..25) };
        now += pause;
        owed_seconds += pause.min(2 * PERIOD);
        world.scans.extend(unseen.take_if(|_| rng.bool()));
        if rng.u8(..15) == 0 {
            owed_seconds += i64::from(retrigger) * PERIOD;
            world.scan_type.extract_results.location.push('x');
        }
        if let Some(index) = rng.choice(0..world.scans.len()) {
            if !world.scans[index].state().is_finished() {
                let state = rng.choice([ScanState::Scanning, ScanState::Done, ScanState::Errored]).unwrap();
                world.finish(index, state, now);
            } else if rng.bool() && !awaits_recording(&world.schedule, &world.scans) {
                world.scans.remove(index);
            }
        }

        let actions = world.decide(now);
        assert!(actions.look_again.is_none_or(|at| at.as_second() >= tests::START + now), "seed {seed}");
        let steps_that_succeed = rng.usize(1..6);
        world.scans.retain(|scan| !actions.delete.contains(&scan.name_any()));
        if let Some(scan) = actions.create.filter(|_| steps_that_succeed > 1) {
            assert!(
                policy == "Allow" || world.scans.iter().all(|scan| scan.state().is_finished()),
                "seed {seed}"
            );
            if unseen.as_ref() != Some(&scan) {
                assert!(
                    last_started.replace(due(&scan)) < Some(due(&scan)),
                    "seed {seed}: a run is repeated"
                );
                owed_seconds -= PERIOD;
                assert!(owed_seconds >= 0, "seed {seed}: more runs than were due");
                world.scans.extend(unseen.replace(scan));
            }
        }
        if let Some(status) = actions.status.filter(|_| steps_that_succeed > 2) {
            world.schedule.status = Some(status);
        }
    }

    world.scans.extend(unseen);
    (0..world.scans.len()).for_each(|index| world.finish(index, ScanState::Done, 0));
    assert_eq!(world.settle(now + 2 * PERIOD).len(), 1, "seed {seed}");
}
