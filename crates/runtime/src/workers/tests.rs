use tokio::{task::JoinHandle, time::sleep};

use super::*;
use crate::{ObjectKey, leadership::Term, queue::Priority};

const SECOND: Duration = Duration::from_secs(1);

/// Two workers whose reconciler acts by the key's name, and logs each run that it completes.
struct Bench {
    queue: Queue<ObjectKey>,
    leadership: Leadership,
    shutdown: CancellationToken,
    completed: Arc<Mutex<Vec<String>>>,
    workers: JoinHandle<()>,
}

impl Bench {
    fn start(term: Term, names: &[&str]) -> Self {
        let queue = Queue::new(crate::Backoff { first: SECOND * 100, limit: SECOND * 100 });
        for name in names {
            queue.add(ObjectKey::new("team", *name), Priority::Start);
        }
        let (leadership, shutdown) = (Leadership::following(), CancellationToken::new());
        leadership.set(term);
        let workers = Workers {
            queue: queue.clone(),
            leadership: leadership.clone(),
            concurrency: 2,
            drain_limit: SECOND * 20,
            exists: Predicate::new(|key: &ObjectKey| &*key.name != "deleted"),
        };
        let completed = Arc::new(Mutex::new(Vec::new()));
        let log = completed.clone();
        let workers = tokio::spawn(workers.run(shutdown.clone(), move |key, turn| {
            let log = log.clone();
            async move {
                match key.name.trim_end_matches(char::is_numeric) {
                    "panics" => panic!("on purpose"),
                    "fails" => return Err("on purpose"),
                    "hangs" => std::future::pending().await,
                    "slow" => sleep(SECOND * 10).await,
                    "aside" => {
                        turn.step_aside();
                        sleep(SECOND * 10).await;
                    }
                    _ => {}
                }
                log.lock().push(key.name.to_string());
                Ok(Next::Done)
            }
        }));
        Self { queue, leadership, shutdown, completed, workers }
    }

    async fn completed_in(&self, seconds: u32) -> Vec<String> {
        sleep(SECOND * seconds).await;
        let mut names = std::mem::take(&mut *self.completed.lock());
        names.sort();
        names
    }
}

#[tokio::test(start_paused = true)]
async fn no_more_reconciles_run_than_there_are_slots() {
    let bench = Bench::start(Term::Unlimited, &["slow1", "slow2", "quick"]);
    assert!(bench.completed_in(9).await.is_empty());
    assert_eq!(bench.completed_in(2).await, ["quick", "slow1", "slow2"]);
}

#[tokio::test(start_paused = true)]
async fn stepping_aside_frees_the_slot_and_keeps_the_key() {
    let bench = Bench::start(Term::Unlimited, &["aside1", "aside2", "quick"]);
    assert_eq!(bench.completed_in(1).await, ["quick"]);
    bench.queue.add(ObjectKey::new("team", "aside1"), Priority::Finish);
    assert_eq!(bench.completed_in(18).await, ["aside1", "aside2"]);
    assert_eq!(bench.completed_in(2).await, ["aside1"]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_or_an_error_affects_one_key_which_stays_queued() {
    let bench = Bench::start(Term::Unlimited, &["panics1", "panics2", "fails", "quick"]);
    assert_eq!(bench.completed_in(1).await, ["quick"]);
    assert_eq!(bench.queue.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_follower_keeps_the_keys_of_live_objects_for_when_it_leads() {
    let bench = Bench::start(Term::Following, &["deleted", "quick"]);
    assert!(bench.completed_in(60).await.is_empty());
    bench.leadership.set(Term::Unlimited);
    assert_eq!(bench.completed_in(1).await, ["quick"]);
}

#[tokio::test(start_paused = true)]
async fn a_reconcile_is_cut_off_at_the_renew_deadline_and_repeated_in_the_next_term() {
    let bench = Bench::start(Term::Until(Instant::now() + SECOND * 5), &["slow"]);
    assert!(bench.completed_in(200).await.is_empty());
    bench.leadership.set(Term::Unlimited);
    assert_eq!(bench.completed_in(11).await, ["slow"]);
}

#[tokio::test(start_paused = true)]
async fn shutdown_starts_nothing_and_waits_no_longer_than_the_limit() {
    let bench = Bench::start(Term::Unlimited, &["slow", "hangs", "quick"]);
    sleep(SECOND).await;
    bench.shutdown.cancel();
    assert_eq!(bench.completed_in(19).await, ["slow"]);
    assert!(!bench.workers.is_finished());
    assert!(bench.completed_in(2).await.is_empty());
    assert!(bench.workers.is_finished());
}
