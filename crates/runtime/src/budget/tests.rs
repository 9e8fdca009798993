use std::sync::Arc;

use futures::FutureExt;

use super::ledger::Ledger;
use super::{Budget, Parking};
use crate::ObjectKey;
use crate::queue::Queue;

/// Asks for each amount, and gives the waiters that are granted.
fn ask(ledger: &mut Ledger<&'static str>, requests: &[(&'static str, u64)]) -> Vec<&'static str> {
    for &(waiter, amount) in requests {
        ledger.ask(&waiter[..1].into(), amount, waiter);
    }
    ledger.grant().into_iter().map(|(.., waiter)| waiter).collect()
}

#[test]
fn a_greedy_tenant_leaves_a_third_and_many_still_leave_room() {
    let mut ledger = Ledger::new(90);
    assert_eq!(ask(&mut ledger, &[("a", 1); 100]).len(), 60);
    for greedy in ["b", "c", "d"] {
        ask(&mut ledger, &[(greedy, 1); 100]);
    }
    assert_eq!(ask(&mut ledger, &[("quiet", 1)]), ["quiet"]);
}

#[test]
fn tenants_take_turns_and_each_is_served_in_order() {
    let mut ledger = Ledger::new(1);
    let mut served = ask(&mut ledger, &[("a1", 1), ("a2", 1), ("a3", 1), ("b1", 1), ("b2", 1)]);
    while served.len() < 5 {
        ledger.give_back(&served.last().unwrap()[..1].into(), 1);
        served.extend(ask(&mut ledger, &[]));
    }
    assert_eq!(served, ["a1", "b1", "a2", "b2", "a3"]);
}

#[test]
fn a_large_request_is_passed_only_by_small_ones() {
    let mut ledger = Ledger::new(160);
    assert_eq!(ask(&mut ledger, &[("a", 80), ("big", 120), ("medium", 40), ("small", 10)]), ["a", "small"]);
    ledger.give_back(&"a".into(), 80);
    assert_eq!(ask(&mut ledger, &[]), ["big"]);
}

#[test]
fn no_more_than_the_capacity_is_ever_out_and_every_request_is_served() {
    for seed in 0..100 {
        let (mut random, mut ledger) = (fastrand::Rng::with_seed(seed), Ledger::new(100));
        let (mut held, mut waiting) = (Vec::<(Arc<str>, u64, ())>::new(), 0);
        for step in 0.. {
            if step < 200 && random.bool() {
                let largest = if random.bool() { 5 } else { 100 };
                ledger.ask(&random.u8(..4).to_string().into(), random.u64(1..=largest), ());
                waiting += 1;
            } else if !held.is_empty() {
                let (tenant, amount, ()) = held.swap_remove(random.usize(..held.len()));
                ledger.give_back(&tenant, amount);
            } else if step >= 200 {
                break;
            }
            let granted = ledger.grant();
            waiting -= granted.len();
            held.extend(granted);
            assert!(held.iter().map(|(_, amount, ())| amount).sum::<u64>() <= 100, "seed {seed}");
        }
        assert_eq!(waiting, 0, "seed {seed}");
    }
}

#[tokio::test]
async fn a_request_that_is_dropped_holds_up_nobody_and_a_permit_can_shrink() {
    let budget = Budget::new("test", 10);
    let mut first = budget.clone().take("a".into(), 99).await;
    assert!(budget.clone().take("b".into(), 10).now_or_never().is_none());
    first.shrink_to(4);
    assert_eq!(budget.take("b".into(), 6).now_or_never().map(|permit| permit.amount()), Some(6));
}

#[tokio::test]
async fn a_parked_key_keeps_its_place_and_is_woken_with_its_room() {
    let (budget, queue) = (Budget::new("test", 1), Queue::default());
    let parking = Parking::new(queue.clone());
    let [first, gone, last] = ["first", "gone", "last"].map(|name| ObjectKey::new("team", name));
    let park = |key: &ObjectKey| parking.take_or_park(key, &(), budget.clone().take("team".into(), 1));
    let held = park(&first);
    assert!(held.is_some() && [&gone, &last, &last].map(park).iter().all(Option::is_none));
    assert!(queue.is_empty() && parking.collect(&last).is_empty());

    parking.forget(&gone);
    drop(held);
    while queue.next().await.key() != &last {}
    assert_eq!(parking.collect(&last).len(), 1);
    assert!(park(&first).is_some());
}

#[tokio::test]
async fn a_key_that_gives_up_its_spot_can_wait_for_the_same_room_itself_and_runs_again() {
    let (budget, queue) = (Budget::new("test", 1), Queue::default());
    let (parking, key) = (Parking::new(queue.clone()), ObjectKey::new("team", "scan"));
    let take = || budget.clone().take("team".into(), 1);
    let held = take().await;
    assert!(parking.take_or_park(&key, &(), take()).is_none());

    parking.give_up(&key, |()| true);
    drop(held);
    assert_eq!(take().await.amount(), 1);
    assert_eq!(queue.next().await.key(), &key);
    assert!(parking.collect(&key).is_empty());
}
