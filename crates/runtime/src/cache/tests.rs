use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::Event::{Apply, Delete, Init, InitApply, InitDone};
use kube::{Client, client::Body};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::{wire::Decoded, *};
use crate::{bus::Cause, predicate::Predicate, readiness::Readiness};

type Note = Slim<String>;

fn note(name: &str, uid: &str, version: u64, text: &str) -> Note {
    let metadata = Metadata {
        name: name.into(),
        namespace: "team".into(),
        uid: uid.into(),
        resource_version: version.to_string(),
        ..Metadata::default()
    };
    Slim { metadata, spec: Some(text.into()), status: None }
}

/// The one object that most tests follow.
fn a(version: u64, text: &str) -> Note {
    note("a", "first", version, text)
}

struct Bench {
    cache: Cache<String, Note>,
    feed: Feed<String, Note>,
    changes: Arc<Mutex<Vec<String>>>,
}

impl Bench {
    fn listing(notes: impl IntoIterator<Item = Note>) -> Self {
        let cache = Cache::new("Note", |note: Note| note.spec.unwrap());
        let mut bench = Self { feed: Feed::new(&cache), cache, changes: Arc::default() };
        bench.list(notes);
        let changes = bench.changes.clone();
        bench.cache.subscribe(move |change| {
            let [old, new, latest] = [change.old_value(), change.new_value(), change.latest_value()]
                .map(|value| value.map_or("-", |text| text.as_str()));
            changes.lock().push(match change.cause {
                Cause::Watch => format!("{old}>{new}"),
                Cause::OwnWrite => format!("own {old}>{new}"),
                Cause::Removal(_) => format!("{old} gone as {latest}"),
            });
        });
        bench
    }

    fn list(&mut self, notes: impl IntoIterator<Item = Note>) {
        self.feed.handle(Init);
        notes.into_iter().for_each(|note| self.feed.handle(InitApply(Ok(note))));
        self.feed.handle(InitDone);
    }

    fn watch(&mut self, note: Note) {
        self.feed.handle(Apply(Ok(note)));
    }

    fn changes(&self) -> Vec<String> {
        self.changes.lock().clone()
    }

    fn a(&self) -> String {
        let (entry, version) = self.cache.get_versioned(&ObjectKey::new("team", "a")).unwrap();
        format!("{}@{version}", entry.unwrap())
    }
}

#[test]
fn an_equal_projection_moves_the_version_and_publishes_nothing() {
    let mut bench = Bench::listing([a(1, "x")]);
    bench.watch(a(2, "x"));
    assert_eq!((bench.a().as_str(), bench.changes().len()), ("x@2", 0));
}

#[test]
fn a_relist_becomes_applies_and_removals() {
    let mut bench = Bench::listing([a(1, "x"), note("b", "b", 2, "dropped"), note("c", "c", 3, "same")]);
    bench.list([note("a", "second", 7, "x"), note("c", "c", 3, "same"), note("d", "d", 8, "new")]);
    assert_eq!(bench.changes(), ["x gone as x", "->x", "->new", "dropped gone as dropped"]);
    assert_eq!(bench.cache.list_in("team").len(), 3);
}

#[test]
fn a_relist_of_one_namespace_leaves_the_others() {
    let mut bench = Bench::listing([a(1, "x")]);
    bench.feed.namespace = Some("other".into());
    bench.list([]);
    assert_eq!(bench.a(), "x@1");
}

#[test]
fn a_removal_carries_the_final_state() {
    let mut bench = Bench::listing([a(1, "running")]);
    bench.feed.handle(Delete(Ok(a(2, "failed"))));
    assert_eq!(bench.changes(), ["running gone as failed"]);
}

#[test]
fn echoes_of_our_writes_neither_roll_back_nor_wake() {
    let mut bench = Bench::listing([a(1, "x")]);
    bench.cache.refresh(a(9, "y"));
    bench.cache.refresh(a(10, "z"));
    bench.watch(a(9, "y"));
    assert_eq!(bench.a(), "z@10");
    bench.watch(a(10, "z"));
    assert_eq!(bench.changes(), ["own x>y", "own y>z"]);
}

#[test]
fn a_foreign_write_that_arrived_inside_ours_still_wakes() {
    let mut bench = Bench::listing([a(1, "x")]);
    bench.cache.refresh(a(3, "both"));
    bench.watch(a(2, "theirs"));
    bench.list([a(3, "both")]);
    assert_eq!(bench.changes(), ["own x>both", "both>both", "both>both"]);
}

#[test]
fn a_refresh_never_revives_rolls_back_or_replaces_another_object() {
    let bench = Bench::listing([a(5, "x")]);
    for late in [a(4, "older"), note("a", "other", 6, "namesake"), note("b", "b", 7, "deleted")] {
        bench.cache.refresh(late);
    }
    assert_eq!((bench.a().as_str(), bench.cache.len()), ("x@5", 1));
}

#[test]
fn a_list_yields_only_to_writes_made_after_it_began() {
    let mut bench = Bench::listing([a(1, "x")]);
    bench.feed.handle(Init);
    bench.cache.refresh(a(9, "written"));
    bench.feed.handle(InitApply(Ok(a(1, "x"))));
    bench.feed.handle(InitDone);
    assert_eq!(bench.a(), "written@9");
    bench.list([a(2, "restored")]);
    assert_eq!(bench.a(), "restored@2");
}

#[test]
fn the_cache_tells_when_the_watch_has_caught_up_with_our_own_write() {
    let (mut bench, key) = (Bench::listing([a(1, "old")]), ObjectKey::new("team", "a"));
    bench.cache.refresh(a(2, "ours"));
    assert!(!bench.cache.is_watched_up_to(&key));
    bench.watch(a(2, "ours"));
    assert!(bench.cache.is_watched_up_to(&key));
    bench.feed.handle(kube::runtime::watcher::Event::Init);
    assert!(!bench.cache.is_watched_up_to(&key));
}

#[test]
fn an_object_that_stops_matching_the_filter_is_removed() {
    let mut bench = Bench::listing([a(1, "wanted")]);
    let filter = Some(Predicate::new(|note: &Note| note.spec.as_deref() == Some("wanted")));
    bench.feed = Feed::filtered(&bench.cache, &crate::scope::Scope::all(), filter);
    bench.watch(a(2, "not"));
    bench.watch(a(3, "still not"));
    assert_eq!(bench.changes(), ["wanted gone as not"]);
}

#[test]
fn a_panic_in_a_projection_or_a_subscriber_affects_one_key() {
    let mut bench = Bench::listing([]);
    bench.cache.subscribe(|change| assert!(change.new_value().is_some()));
    bench.watch(Slim { spec: None, ..note("b", "b", 1, "") });
    bench.watch(a(2, "x"));
    assert!(bench.cache.get(&ObjectKey::new("team", "b")).unwrap().is_err());
    assert_eq!(bench.a(), "x@2");
}

#[test]
fn an_undecodable_object_keeps_its_metadata_and_names_the_field() {
    let json = r#"{"metadata": {"name": "a", "finalizers": ["f"]}, "spec": {"ports": [80, "http"]}}"#;
    let decoded: Decoded<Slim<BTreeMap<String, Vec<u16>>>> = serde_json::from_str(json).unwrap();
    let unreadable = decoded.object.unwrap_err();
    assert_eq!(unreadable.metadata.finalizers, ["f"]);
    assert_eq!(unreadable.reason, r#"spec.ports[1]: invalid type: string "http", expected u16"#);
}

#[test]
fn a_ledger_and_an_index_agree_with_the_cache_while_writes_race_the_watch() {
    let mut bench = Bench::listing([note("0", "0", 0, "x")]);
    let by_text = bench.cache.index(|text| Some(text));
    let ledger = Arc::new(Mutex::new(BTreeMap::from_iter(bench.cache.list())));
    let out_of_order = Arc::new(Mutex::new(Vec::new()));
    let (kept, disorder, reader) = (ledger.clone(), out_of_order.clone(), bench.cache.clone());
    bench.cache.subscribe(move |change| {
        if kept.lock().remove(&change.key) != change.old || reader.get(&change.key) != change.new {
            disorder.lock().push(change.key.clone());
        }
        kept.lock().extend(change.new.clone().map(|new| (change.key.clone(), new)));
    });
    let notes = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        (1..5000).map(move |version| {
            let (name, uid) = (random.u8(..4).to_string(), random.u8(..2).to_string());
            note(&name, &uid, version, random.choice(["x", "y", "z"]).unwrap())
        })
    };
    let writer = bench.cache.clone();
    std::thread::scope(|threads| {
        threads.spawn(|| notes(1).for_each(|note| writer.refresh(note)));
        for (step, note) in notes(2).enumerate() {
            bench.feed.handle(if step % 5 == 0 { Delete(Ok(note)) } else { Apply(Ok(note)) });
            if step % 50 == 0 {
                std::thread::yield_now();
            }
        }
    });

    assert_eq!(*out_of_order.lock(), []);
    let cached = BTreeMap::from_iter(bench.cache.list());
    assert_eq!(*ledger.lock(), cached);
    assert_eq!(BTreeMap::from_iter(bench.cache.list_in("team")), cached);
    for text in ["x", "y", "z"] {
        let expected = cached.values().flatten().filter(|value| value.as_str() == text).count();
        assert_eq!((by_text.keys(text).len(), by_text.get(text).len()), (expected, expected));
    }
}

/// Watches a server that lists nothing, answers the watch with `code` or never, and then lists `a`.
fn watch_that_misses_a(bench: &Bench, code: Option<u16>) -> WatchHandle {
    let a = json!({"metadata": {"name": "a", "namespace": "team", "resourceVersion": "9"}, "spec": "y"});
    let mut replies = [
        Some((200, json!({"metadata": {"resourceVersion": "1"}, "items": []}))),
        code.map(|code| (code, json!({"kind": "Status", "code": code}))),
        Some((200, json!({"metadata": {"resourceVersion": "9"}, "items": [a]}))),
    ]
    .into_iter();
    let server = tower::service_fn(move |_| {
        let reply = replies.next().flatten();
        async move {
            let Some((code, body)) = reply else { return std::future::pending().await };
            http::Response::builder().status(code).body(Body::from(body.to_string().into_bytes()))
        }
    });
    Watch::of::<ConfigMap>().start(&Client::new(server, "team"), &bench.cache, &Readiness::default())
}

#[tokio::test(start_paused = true)]
async fn an_expired_watch_is_listed_again_at_once() {
    let bench = Bench::listing([]);
    let _watch = watch_that_misses_a(&bench, Some(410));
    sleep(Duration::from_secs(1)).await;
    assert_eq!(bench.a(), "y@9");
}

#[tokio::test(start_paused = true)]
async fn a_requested_relist_overtakes_a_stalled_watch() {
    let bench = Bench::listing([]);
    let watch = watch_that_misses_a(&bench, None);
    sleep(Duration::from_secs(1)).await;
    assert!(bench.cache.is_empty());
    watch.relist().await;
    assert_eq!(bench.a(), "y@9");
}
