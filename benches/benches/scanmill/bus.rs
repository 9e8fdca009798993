//! One change fanned out to subscribers that each queue its key.

use std::sync::Arc;

use divan::Bencher;
use scanmill_runtime::ObjectKey;
use scanmill_runtime::bus::{Bus, Cause, Change};
use scanmill_runtime::queue::{Priority, Queue};

#[divan::bench(args = [1, 4])]
fn publish(bencher: Bencher, subscribers: usize) {
    let bus = Bus::new("Scan");
    for _ in 0..subscribers {
        let queue = Queue::default();
        bus.subscribe(move |change| queue.add(change.key.clone(), Priority::Finish));
    }
    let [old, new] = ["Scanning", "Parsing"].map(|state| Some(Ok(Arc::new(state))));
    let change = Change { key: ObjectKey::new("team", "scan"), old, new, cause: Cause::Watch };
    bencher.counter(1usize).bench_local(|| bus.publish(&change));
}
