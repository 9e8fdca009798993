//! A cache of 10,000 decoded objects with one index, counted in objects.

use divan::{Bencher, black_box};
use kube::runtime::watcher::Event;
use scanmill_runtime::cache::{Cache, Feed, Index, Metadata, Slim};

const OBJECTS: usize = 10_000;

/// Its spec is its owner's UID and its status a number.
type Job = Slim<String, u64>;
type Projection = (Option<String>, Option<u64>);

fn jobs(version: u64) -> Vec<Job> {
    let job = |n: usize| {
        let metadata = Metadata {
            name: format!("scan-{n}"),
            namespace: format!("team-{}", n % 10),
            uid: format!("{n:036}"),
            resource_version: version.to_string(),
            ..Metadata::default()
        };
        Job { metadata, spec: Some(format!("owner-{n:030}")), status: Some(version) }
    };
    (0..OBJECTS).map(job).collect()
}

struct Jobs {
    cache: Cache<Projection, Job>,
    by_owner: Index<Projection>,
    feed: Feed<Projection, Job>,
}

impl Jobs {
    fn empty() -> Self {
        let cache = Cache::new("Job", |job: Job| (job.spec, job.status));
        Self { by_owner: cache.index(|(owner, _)| owner.as_deref()), feed: Feed::new(&cache), cache }
    }

    fn full() -> Self {
        Self::empty().list(jobs(1))
    }

    fn list(mut self, jobs: Vec<Job>) -> Self {
        self.feed.handle(Event::Init);
        for job in jobs {
            self.feed.handle(Event::InitApply(Ok(job)));
        }
        self.feed.handle(Event::InitDone);
        self
    }
}

#[divan::bench(sample_count = 20)]
fn first_list(bencher: Bencher) {
    bencher.counter(OBJECTS).with_inputs(|| jobs(1)).bench_local_values(|jobs| Jobs::empty().list(jobs));
}

#[divan::bench(sample_count = 20)]
fn watch_event(bencher: Bencher) {
    bencher.counter(OBJECTS).with_inputs(|| (Jobs::full(), jobs(2))).bench_local_refs(|(cached, changed)| {
        for job in changed.drain(..) {
            cached.feed.handle(Event::Apply(Ok(job)));
        }
    });
}

#[divan::bench(threads = [1, 4], sample_count = 20)]
fn get(bencher: Bencher) {
    let cache = Jobs::full().cache;
    let entries = cache.list();
    bencher.counter(OBJECTS).bench(|| {
        for (key, _) in &entries {
            black_box(cache.get(key));
        }
    });
}

#[divan::bench(sample_count = 20)]
fn get_by_owner(bencher: Bencher) {
    let by_owner = Jobs::full().by_owner;
    let owners: Vec<_> = jobs(1).into_iter().filter_map(|job| job.spec).collect();
    bencher.counter(OBJECTS).bench_local(|| {
        for owner in &owners {
            black_box(by_owner.get(owner));
        }
    });
}
