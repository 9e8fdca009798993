use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

use super::*;

fn ledger(pools: &Value) -> Ledger {
    let pools = pools.as_object().unwrap().iter();
    Ledger::new(pools.map(|(name, spec)| (name.clone(), serde_json::from_value(spec.clone()).unwrap())))
}

fn key(text: &str) -> ScanKey {
    let (namespace, name) = text.split_once('/').unwrap();
    (namespace.into(), name.into())
}

fn request(ledger: &mut Ledger, scan_key: &str, priority: i32, kind: &str) -> Result<(), String> {
    let mut scan = Scan::default();
    scan.spec.priority = Some(priority);
    scan.metadata.labels = Some([("kind".into(), kind.into())].into());
    ledger.request(&key(scan_key), &scan, &[("name".into(), key(scan_key).0.to_string())].into())
}

#[test]
fn within_a_namespace_a_freed_slot_goes_to_the_highest_priority() {
    let mut ledger = ledger(&json!({"all": {"maxRunning": 1}}));
    assert_eq!(request(&mut ledger, "a/first", 0, ""), Ok(()));
    assert_eq!(request(&mut ledger, "a/low", 0, ""), Err("waiting for a slot in ScanPool all".into()));
    assert!(request(&mut ledger, "a/high", 5, "").is_err());
    assert_eq!(ledger.release(&key("a/first")).seated, [key("a/high")]);
    assert_eq!(ledger.release(&key("a/high")).seated, [key("a/low")]);
}

/// Ends the scanner that has run longest, `count` times, and gives the Scans that started in their place.
fn rotate(ledger: &mut Ledger, running: impl IntoIterator<Item = ScanKey>, count: usize) -> Vec<ScanKey> {
    let (mut running, mut seated) = (VecDeque::from_iter(running), Vec::new());
    for _ in 0..count {
        let moves = ledger.release(&running.pop_front().unwrap());
        running.extend(moves.seated.clone());
        seated.extend(moves.seated);
    }
    seated
}

fn namespaces(scans: &[ScanKey]) -> Vec<&str> {
    scans.iter().map(|(namespace, _)| &**namespace).collect()
}

/// Ten old Scans in `quiet`, and 3,000 new ones with the highest priority in `noisy`.
fn quiet_and_noisy_scans() -> Vec<(ScanKey, Scan)> {
    let scan = |name: String, priority, second| {
        let mut scan = Scan::default();
        scan.spec.priority = priority;
        scan.metadata.creation_timestamp = Some(Time(Timestamp::from_second(second).unwrap()));
        (key(&name), scan)
    };
    let quiet = (0..10).map(|n| scan(format!("quiet/{n}"), None, 0));
    quiet.chain((0..3000).map(|n| scan(format!("noisy/{n}"), Some(i32::MAX), 1))).collect()
}

#[test]
fn the_highest_priority_on_3000_scans_keeps_no_slot_from_another_namespace() {
    for slots in [1, 20] {
        let mut ledger = ledger(&json!({"all": {"maxRunning": slots}}));
        let first: Vec<_> = (0..slots).map(|n| key(&format!("noisy/first-{n}"))).collect();
        for scan in &first {
            ledger.occupy(scan, &Scan::default(), &StringMap::new());
        }
        for (key, scan) in quiet_and_noisy_scans() {
            assert!(ledger.request(&key, &scan, &StringMap::new()).is_err());
        }
        let seated = rotate(&mut ledger, first, 1259);
        assert_eq!(seated.len(), 1259);
        let quiet = namespaces(&seated[..20]).into_iter().filter(|&it| it == "quiet");
        assert_eq!(quiet.count(), 10, "with {slots} slots");
    }
}

#[test]
fn a_new_leader_shares_the_slots_of_the_pool_that_is_short_of_them() {
    let (scans, labels) = (quiet_and_noisy_scans(), StringMap::new());
    let mut ledger = ledger(&json!({"roomy": {}, "short": {"maxRunning": 9}}));
    for running in ["noisy/a", "noisy/b"] {
        ledger.occupy(&key(running), &Scan::default(), &labels);
    }
    ledger.request_all(scans.iter().rev().map(|(key, scan)| (key.clone(), scan, &labels)));
    let seated: Vec<_> = scans.into_iter().map(|(key, _)| key).filter(|key| ledger.holds(key)).collect();
    // With its two, `noisy` has five of the nine: it had waited longer at two than `quiet` had.
    assert_eq!(namespaces(&seated), [&["quiet"; 4][..], &["noisy"; 3]].concat());
    assert_eq!(ledger.usage().map(|it| (it.running, it.waiting)).collect::<Vec<_>>(), [(9, 0), (9, 3003)]);
}

#[test]
fn thousands_of_namespaces_take_turns_at_one_slot() {
    const NAMESPACES: usize = 5000;
    let mut ledger = ledger(&json!({"all": {"maxRunning": 1}}));
    request(&mut ledger, "first/0", 0, "").unwrap();
    let scans: Vec<_> = (0..2 * NAMESPACES).map(|n| format!("{}/{n}", n % NAMESPACES)).collect();
    for scan in &scans {
        request(&mut ledger, scan, 0, "").unwrap_err();
    }
    let expected: Vec<_> = scans.iter().map(|scan| key(scan)).collect();
    assert_eq!(namespaces(&rotate(&mut ledger, [key("first/0")], scans.len())), namespaces(&expected));
}

#[test]
fn asking_again_keeps_the_turn_of_the_namespace() {
    let mut ledger = ledger(&json!({"all": {"maxRunning": 1}}));
    for (scan, priority) in [("a/1", 0), ("b/1", 0), ("c/1", 9), ("b/1", -1)] {
        request(&mut ledger, scan, priority, "").ok();
    }
    assert_eq!(ledger.release(&key("a/1")).seated, [key("b/1")]);
}

#[test]
fn every_slot_goes_to_the_best_scan_of_a_waiting_namespace_that_holds_the_fewest() {
    let mut random = fastrand::Rng::with_seed(7);
    for slots in [1, 2, 7] {
        let mut ledger = ledger(&json!({"all": {"maxRunning": slots, "maxRunningPerNamespace": 3}}));
        let mut priorities = HashMap::new();
        // How often each namespace has seen a slot go elsewhere while it waited with none.
        let mut passed_over = HashMap::<_, usize>::new();
        for _ in 0..3000 {
            let name = format!("{}/{}", random.u8(..4), random.u8(..8));
            if random.u8(..3) > 0 {
                let priority = random.i32(0..3);
                request(&mut ledger, &name, priority, "").ok();
                priorities.insert(key(&name), priority);
                continue;
            }
            priorities.remove(&key(&name));
            let seated = ledger.release(&key(&name)).seated;
            let waiting: Vec<_> = priorities.keys().filter(|scan| !ledger.holds(scan)).collect();
            let held =
                |namespace| priorities.keys().filter(|it| it.0 == namespace && ledger.holds(it)).count();
            passed_over.retain(|namespace, _| {
                waiting.iter().any(|it| it.0 == *namespace) && held(Arc::clone(namespace)) == 0
            });
            let Some(winner) = seated.first() else { continue };
            for &other in &waiting {
                assert!(held(winner.0.clone()) - 1 <= held(other.0.clone()), "{winner:?} before {other:?}");
                assert!(winner.0 != other.0 || priorities[winner] >= priorities[other]);
            }
            for namespace in waiting.iter().map(|it| it.0.clone()).collect::<HashSet<_>>() {
                let is_without = held(namespace.clone()) == 0;
                let times = passed_over.entry(namespace).or_default();
                *times += usize::from(is_without);
                assert!(*times <= 3, "each of the other three namespaces may go first once");
            }
        }
    }
}

#[test]
fn a_namespace_at_its_limit_does_not_hold_up_the_others() {
    let mut ledger = ledger(&json!({"all": {"maxRunning": 2, "maxRunningPerNamespace": 1}}));
    let granted = ["a/1", "a/2", "b/1", "c/1"].map(|scan| request(&mut ledger, scan, 0, "").is_ok());
    assert_eq!(granted, [true, false, true, false]);
    assert_eq!(ledger.release(&key("b/1")).seated, [key("c/1")]);
}

#[test]
fn a_scan_that_another_pool_holds_back_moves_to_that_line() {
    let heavy = json!({"maxRunning": 0, "scanSelector": {"matchLabels": {"kind": "heavy"}}});
    let mut ledger = ledger(&json!({"all": {"maxRunning": 1}, "heavy": heavy}));
    for (scan, priority, kind) in [("a/first", 0, ""), ("a/big", 9, "heavy"), ("a/small", 0, "")] {
        request(&mut ledger, scan, priority, kind).ok();
    }
    let moves = Moves { seated: vec![key("a/small")], redirected: vec![key("a/big")] };
    assert_eq!(ledger.release(&key("a/first")), moves);
    assert_eq!(ledger.holdup(&key("a/big")).unwrap(), "waiting for a slot in ScanPool heavy");
}

#[test]
fn scans_that_were_about_to_start_go_first_but_not_past_the_limit() {
    let mut ledger = ledger(&json!({"all": {"maxRunning": 1}}));
    let (mut begun, mut urgent, labels) = (Scan::default(), Scan::default(), StringMap::new());
    begun.metadata.finalizers = Some(vec![scanmill_api::labels::FINALIZER.into()]);
    urgent.spec.priority = Some(9);
    let scans = [("a/urgent", &urgent), ("a/begun", &begun), ("a/restored", &begun)];
    ledger.request_all(scans.map(|(name, scan)| (key(name), scan, &labels)));
    assert_eq!(scans.map(|(name, _)| ledger.holds(&key(name))), [false, true, false]);
    assert_eq!(ledger.release(&key("a/begun")).seated, [key("a/urgent")]);
}

#[test]
fn no_pool_is_ever_over_its_limit_and_no_slot_idles_while_a_scan_could_use_it() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut ledger = ledger(&json!({
        "all": {"maxRunning": 6, "maxRunningPerNamespace": 3},
        "heavy": {"maxRunning": 2, "scanSelector": {"matchLabels": {"kind": "heavy"}}},
        "team": {"maxRunning": 1, "namespaceSelector": {"matchLabels": {"name": "0"}}},
    }));
    let scans: Vec<_> =
        (0..40).map(|n| (format!("{}/{n}", n % 4), if n % 3 == 0 { "heavy" } else { "" })).collect();
    for _ in 0..400 {
        let (scan, kind) = &scans[random.usize(..scans.len())];
        if random.bool() {
            request(&mut ledger, scan, random.i32(0..3), kind).ok();
        } else {
            ledger.release(&key(scan));
        }
        let running = |wanted: &dyn Fn(&str, &str) -> bool| {
            scans.iter().filter(|(scan, kind)| ledger.holds(&key(scan)) && wanted(&scan[..1], kind)).count()
        };
        let waiting = ledger.claims.values().filter(|claim| claim.line.is_some()).count();
        assert_eq!(ledger.usage().map(|pool| pool.waiting).sum::<usize>(), waiting);
        for (scan, kind) in &scans {
            let mut uses = vec![(running(&|_, _| true), 6), (running(&|ns, _| ns == &scan[..1]), 3)];
            uses.extend((*kind == "heavy").then(|| (running(&|_, kind| kind == "heavy"), 2)));
            uses.extend(scan.starts_with('0').then(|| (running(&|ns, _| ns == "0"), 1)));
            assert!(uses.iter().all(|(running, limit)| running <= limit));
            if ledger.claims.get(&key(scan)).is_some_and(|claim| claim.line.is_some()) {
                assert!(uses.iter().any(|(running, limit)| running == limit), "{scan} waits for nothing");
            }
        }
    }
}
