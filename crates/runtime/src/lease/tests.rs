//! The election's timing, on the paused clock against a Lease kept in memory. It serves no watch.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use http::{Method, Request, Response};
use kube::{client::Body, core::Status};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tower::{BoxError, service_fn};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
struct Server(Arc<Mutex<Option<Lease>>>);

impl Server {
    fn answer(&self, method: &Method, body: &[u8]) -> Result<Lease, u16> {
        let mut stored = self.0.lock();
        if method == Method::GET {
            return stored.clone().ok_or(404);
        }
        let mut lease: Lease = serde_json::from_slice(body).unwrap();
        if lease.metadata.resource_version.as_ref()
            != stored.as_ref().and_then(|old| old.metadata.resource_version.as_ref())
        {
            return Err(409);
        }
        lease.metadata.resource_version = Some(fastrand::u64(..).to_string());
        // The wall clock is not paused, and may give two renewals the same time.
        let renewed = jiff::Timestamp::from_second(fastrand::i64(0..1 << 32)).unwrap();
        lease.spec.as_mut().unwrap().renew_time = Some(MicroTime(renewed));
        Ok(stored.insert(lease).clone())
    }

    fn join(&self) -> Replica {
        let (requests_lost, replies_lost) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
        let link = (self.clone(), requests_lost.clone(), replies_lost.clone());
        let service = service_fn(move |request: Request<Body>| {
            let (server, requests_lost, replies_lost) = link.clone();
            async move {
                if requests_lost.load(Relaxed)
                    || request.uri().path().ends_with("/leases") && request.method() == Method::GET
                {
                    std::future::pending::<()>().await;
                }
                let (head, body) = request.into_parts();
                let (code, json) = match server.answer(&head.method, &body.collect_bytes().await?) {
                    Ok(lease) => (200, serde_json::to_vec(&lease)?),
                    Err(code) => {
                        let reason = if code == 404 { "NotFound" } else { "Conflict" };
                        (code, serde_json::to_vec(&Status::failure("", reason).with_code(code))?)
                    }
                };
                if replies_lost.load(Relaxed) {
                    std::future::pending::<()>().await;
                }
                Ok::<_, BoxError>(Response::builder().status(code).body(Body::from(json))?)
            }
        });
        let lease = ObjectKey::new("system", "leader");
        let elector = Elector::new(Client::new(service, "system"), &lease, "pod", Timing::default()).unwrap();
        let leadership = elector.leadership();
        Replica {
            leadership,
            requests_lost,
            replies_lost,
            task: tokio::spawn(elector.run(CancellationToken::new())),
        }
    }

    async fn leader_and_follower(&self) -> (Replica, Replica) {
        let leader = self.join();
        leader.leadership.gained().await;
        let follower = self.join();
        sleep(SECOND * 61).await;
        assert!(leader.leadership.is_leader() && !follower.leadership.is_leader());
        (leader, follower)
    }
}

struct Replica {
    leadership: Leadership,
    requests_lost: Arc<AtomicBool>,
    replies_lost: Arc<AtomicBool>,
    task: JoinHandle<()>,
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_stops_running_is_fenced_before_a_follower_takes_over() {
    let (leader, follower) = Server::default().leader_and_follower().await;
    leader.task.abort();
    let stopped = Instant::now();
    leader.leadership.lost().await;
    assert!(stopped.elapsed() <= SECOND * 10);
    assert_eq!(leader.leadership.guard(async { "a write" }).await, None);
    follower.leadership.gained().await;
    assert!((SECOND * 13..=SECOND * 17).contains(&stopped.elapsed()), "{:?}", stopped.elapsed());
}

#[tokio::test(start_paused = true)]
async fn one_lost_reply_does_not_end_a_term() {
    let (leader, _follower) = Server::default().leader_and_follower().await;
    leader.replies_lost.store(true, Relaxed);
    sleep(SECOND * 2).await;
    leader.replies_lost.store(false, Relaxed);
    assert!(timeout(SECOND * 60, leader.leadership.lost()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn deleting_the_lease_does_not_free_it_early() {
    let server = Server::default();
    let (leader, follower) = server.leader_and_follower().await;
    leader.requests_lost.store(true, Relaxed);
    server.0.lock().take();
    follower.leadership.gained().await;
    assert!(!leader.leadership.is_leader());
}

#[tokio::test(start_paused = true)]
async fn two_replicas_never_lead_at_once_whatever_the_network_loses() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let server = Server::default();
        let replicas = [server.join(), server.join(), server.join()];
        let leaders = || replicas.iter().filter(|replica| replica.leadership.is_leader()).count();
        for round in 0..=20 {
            for replica in &replicas {
                replica.requests_lost.store(round < 20 && random.u8(..3) == 0, Relaxed);
                replica.replies_lost.store(round < 20 && random.u8(..3) == 0, Relaxed);
            }
            for _ in 0..if round < 20 { random.u8(1..60) } else { 60 } {
                sleep(SECOND / 2).await;
                assert!(leaders() <= 1, "seed {seed}");
            }
        }
        assert_eq!(leaders(), 1, "seed {seed}: no leader after the network healed");
        for replica in &replicas {
            replica.task.abort();
        }
    }
}

#[tokio::test]
async fn a_renew_deadline_that_outlasts_the_lease_is_refused() {
    let unused = service_fn(async |_| Err::<Response<Body>, BoxError>("unused".into()));
    let timing = Timing { lease_duration: SECOND * 10, ..Timing::default() };
    assert!(Elector::new(Client::new(unused, ""), &ObjectKey::new("a", "b"), "pod", timing).is_err());
}
