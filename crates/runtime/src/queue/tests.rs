use std::collections::{BTreeMap, BTreeSet};

use tokio::time::advance;

use super::{
    Priority::{Finish, Start},
    *,
};

const SECOND: Duration = Duration::from_secs(1);

fn queue() -> Queue<ObjectKey> {
    Queue::new(Backoff { first: SECOND, limit: SECOND * 8 })
}

fn key(name: impl Display) -> ObjectKey {
    ObjectKey::new("team", name.to_string())
}

/// Runs everything that is ready, and returns the names in order.
fn drain(queue: &Queue<ObjectKey>) -> Vec<String> {
    let run = |claim: Claim<ObjectKey>| {
        let name = claim.key().name.to_string();
        claim.finish(Outcome::Done);
        name
    };
    std::iter::from_fn(|| queue.try_next()).map(run).collect()
}

async fn wait_for_next(queue: &Queue<ObjectKey>, outcome: Outcome) -> Duration {
    let start = Instant::now();
    queue.next().await.finish(outcome);
    start.elapsed()
}

#[test]
fn a_key_added_while_it_runs_runs_once_more_afterwards() {
    let queue = queue();
    queue.add(key("a"), Start);
    let claim = queue.try_next().unwrap();
    queue.add(key("a"), Start);
    queue.add(key("a"), Finish);
    assert!(queue.try_next().is_none());
    claim.finish(Outcome::After(SECOND));
    assert_eq!(drain(&queue), ["a"]);
    assert!(queue.is_empty());
}

#[test]
fn a_quiet_namespace_is_served_within_one_round_of_a_flood() {
    let queue = queue();
    (0..5000).for_each(|number| queue.add(key(number), Finish));
    queue.add(ObjectKey::new("quiet", "lone"), Start);
    let order = drain(&queue);
    assert_eq!(order.len(), 5001);
    assert!(order[..8].contains(&"lone".to_owned()));
}

#[test]
fn finishing_goes_first_without_starving_starting() {
    let queue = queue();
    (0..3).for_each(|number| queue.add(key(format!("s{number}")), Start));
    (0..17).for_each(|number| queue.add(key(format!("f{number}")), Finish));
    let kinds: String = drain(&queue).iter().map(|name| &name[..1]).collect();
    assert_eq!(kinds, "ffffffffsffffffffsfs");
}

#[test]
fn a_waiting_key_is_promoted_and_never_demoted() {
    let queue = queue();
    for (name, priority) in [("a", Start), ("b", Start), ("c", Finish), ("b", Finish), ("c", Start)] {
        queue.add(key(name), priority);
    }
    assert_eq!(drain(&queue), ["b", "c", "a"]);
}

#[tokio::test(start_paused = true)]
async fn the_earliest_timer_wins() {
    let queue = queue();
    for delay in [Duration::MAX, SECOND * 5, SECOND * 9] {
        queue.add_after(key("a"), Start, delay);
    }
    assert_eq!(wait_for_next(&queue, Outcome::Done).await, SECOND * 5);
    assert!(queue.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_sleeping_worker_wakes_for_an_earlier_timer() {
    let queue = queue();
    queue.add_after(key("late"), Start, SECOND * 60);
    let (waited, ()) = tokio::join!(wait_for_next(&queue, Outcome::Done), async {
        tokio::time::sleep(SECOND).await;
        queue.add_after(key("early"), Start, SECOND);
    });
    assert_eq!(waited, SECOND * 2);
}

#[tokio::test(start_paused = true)]
async fn failures_back_off_until_a_success() {
    let queue = queue();
    queue.add(key("a"), Start);
    drop(queue.next().await);
    let fail = Outcome::Failed;
    for (full, outcome) in
        [(1, fail), (2, fail), (4, fail), (8, fail), (8, Outcome::After(SECOND)), (1, fail), (1, fail)]
    {
        let waited = wait_for_next(&queue, outcome).await;
        assert!((SECOND * full * 3 / 4..=SECOND * full).contains(&waited), "{waited:?}, not about {full} s");
    }
}

#[tokio::test(start_paused = true)]
async fn retain_drops_waiting_and_timed_keys_but_not_running_ones() {
    let queue = queue();
    queue.add(key("running"), Start);
    let claim = queue.try_next().unwrap();
    queue.add(ObjectKey::new("other", "waiting"), Start);
    queue.add_after(key("timed"), Start, SECOND);
    queue.add(key("kept"), Start);
    queue.retain(|key| &*key.name == "kept");
    queue.add(key("running"), Start);
    advance(SECOND).await;
    assert_eq!(drain(&queue), ["kept"]);
    claim.finish(Outcome::Done);
    assert_eq!(drain(&queue), ["running"]);
}

#[tokio::test(start_paused = true)]
async fn every_request_is_served_once_on_time_by_one_worker() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        // Without jitter to model, a failure is a timer of zero.
        let queue = Queue::new(Backoff { first: Duration::ZERO, limit: Duration::ZERO });
        let mut owed = BTreeMap::<ObjectKey, Instant>::new();
        let mut claims = Vec::<Claim<ObjectKey>>::new();
        for _ in 0..400 {
            let key = ObjectKey::new(random.u8(..3).to_string(), random.u8(..4).to_string());
            let (priority, delay) = (random.choice([Start, Finish]).unwrap(), SECOND * random.u32(..4));
            let mut owe = |key: &ObjectKey, delay| {
                let due = Instant::now() + delay;
                owed.entry(key.clone()).and_modify(|set| *set = due.min(*set)).or_insert(due);
            };
            match random.u8(..8) {
                0 => {
                    owe(&key, Duration::ZERO);
                    queue.add(key, priority);
                }
                1 => {
                    owe(&key, delay);
                    queue.add_after(key, priority, delay);
                }
                2 => advance(SECOND).await,
                3 | 4 if !claims.is_empty() => {
                    let claim = claims.swap_remove(random.usize(..claims.len()));
                    let outcome =
                        random.choice([Outcome::Done, Outcome::After(delay), Outcome::Failed]).unwrap();
                    match outcome {
                        Outcome::Done => {}
                        Outcome::After(delay) => owe(claim.key(), delay),
                        Outcome::Failed => owe(claim.key(), Duration::ZERO),
                    }
                    claim.finish(outcome);
                }
                _ => {
                    let is_free = |key| claims.iter().all(|claim| claim.key() != key);
                    let due = owed.iter().filter(|(key, due)| **due <= Instant::now() && is_free(*key));
                    let due: BTreeSet<_> = due.map(|(key, _)| key.clone()).collect();
                    let Some(claim) = queue.try_next() else {
                        assert!(due.is_empty(), "seed {seed}: {due:?} went unserved");
                        continue;
                    };
                    assert!(due.contains(claim.key()), "seed {seed}: {} was not due", claim.key());
                    owed.remove(claim.key());
                    claims.push(claim);
                }
            }
        }
        let live: BTreeSet<_> = owed.keys().chain(claims.iter().map(Claim::key)).collect();
        assert_eq!(queue.len(), live.len(), "seed {seed}: keys leaked");
    }
}
