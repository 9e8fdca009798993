//! The work queue, counted in keys.

use std::time::Duration;

use divan::Bencher;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::queue::{Outcome, Priority, Queue};

const KEYS: usize = 10_000;

fn keys(namespaces: usize) -> Vec<ObjectKey> {
    (0..KEYS).map(|n| ObjectKey::new(format!("team-{}", n % namespaces), format!("scan-{n}"))).collect()
}

fn add_all(queue: &Queue<ObjectKey>, keys: &[ObjectKey]) {
    for key in keys {
        queue.add(key.clone(), Priority::Start);
    }
}

#[divan::bench(args = [1, 1000], sample_count = 20)]
fn add_take_and_finish(bencher: Bencher, namespaces: usize) {
    let (queue, keys) = (Queue::default(), keys(namespaces));
    bencher.counter(KEYS).bench_local(|| {
        add_all(&queue, &keys);
        while let Some(claim) = queue.try_next() {
            claim.finish(Outcome::Done);
        }
    });
}

/// What most watch events come to in a burst.
#[divan::bench(threads = [1, 4], sample_count = 20)]
fn add_a_waiting_key(bencher: Bencher) {
    let (queue, keys) = (Queue::default(), keys(10));
    add_all(&queue, &keys);
    bencher.counter(KEYS).bench(|| add_all(&queue, &keys));
}

#[divan::bench(sample_count = 20)]
fn set_a_timer(bencher: Bencher) {
    let keys = keys(10);
    bencher.counter(KEYS).with_inputs(Queue::default).bench_local_refs(|queue| {
        for key in &keys {
            queue.add_after(key.clone(), Priority::Finish, Duration::from_hours(1));
        }
    });
}
