use std::sync::Arc;

use futures::{future::join_all, stream};
use http_body_util::{Empty, StreamBody};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

/// The second at which each request arrived, and its body.
type Arrivals = Arc<Mutex<Vec<(u64, Bytes)>>>;

/// The layers over a server that takes a second for each reply, given how many came before.
fn client_of(reply: fn(usize) -> Reply) -> (Client, Arrivals) {
    let (arrivals, start) = (Arrivals::default(), Instant::now());
    let log = arrivals.clone();
    let server = service_fn(move |request: Request<Body>| {
        let log = log.clone();
        async move {
            let body = request.into_body().collect_bytes().await?;
            let earlier = log.lock().len();
            log.lock().push((start.elapsed().as_secs(), body));
            sleep(SECOND).await;
            Ok(reply(earlier))
        }
    });
    let layers = throttle::layer(attempt::layer(Transport::new(server), SECOND * 30), 2);
    (Client::new(layers, "default"), arrivals)
}

fn status(code: u16) -> Reply {
    let body = Empty::new().map_err(BoxError::from).boxed_unsync();
    Response::builder().status(code).header("Retry-After", "3").body(body).unwrap()
}

fn endless(_: usize) -> Reply {
    Reply::new(StreamBody::new(stream::pending()).boxed_unsync())
}

async fn post(client: &Client) -> kube::Result<String> {
    client.request_text(Request::post("/api/v1/pods").body(b"pod".to_vec()).unwrap()).await
}

fn seconds(arrivals: &Arrivals) -> Vec<u64> {
    arrivals.lock().iter().map(|(second, _)| *second).collect()
}

#[tokio::test(start_paused = true)]
async fn requests_beyond_the_bound_wait_their_turn() {
    let (client, arrivals) = client_of(|_| status(200));
    assert!(join_all((0..5).map(|_| post(&client))).await.iter().all(Result::is_ok));
    assert_eq!(seconds(&arrivals), [0, 0, 1, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn watches_take_no_slot_and_have_no_deadline_on_their_body() {
    let (client, arrivals) = client_of(endless);
    let watch = || client.send(Request::get("/api/v1/pods?&watch=true").body(Body::empty()).unwrap());
    assert!(join_all((0..3).map(|_| watch())).await.iter().all(Result::is_ok));
    assert_eq!(seconds(&arrivals), [0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_covers_a_body_that_stalls() {
    let error = post(&client_of(endless).0).await.unwrap_err();
    assert_eq!(LocalError::of(&error), Some(&LocalError::TimedOut(SECOND * 30)));
}

#[tokio::test(start_paused = true)]
async fn a_429_is_sent_again_whole_after_the_time_it_names() {
    let (client, arrivals) = client_of(|earlier| status(if earlier < 2 { 429 } else { 201 }));
    post(&client).await.unwrap();
    assert_eq!(*arrivals.lock(), [0, 4, 8].map(|second| (second, Bytes::from("pod"))));
}

#[tokio::test(start_paused = true)]
async fn endless_429s_reach_the_caller_and_other_errors_are_not_repeated() {
    for ((client, arrivals), code, sent) in
        [(client_of(|_| status(429)), 429, 6), (client_of(|_| status(504)), 504, 1)]
    {
        assert!(matches!(post(&client).await, Err(kube::Error::Api(status)) if status.code == code));
        assert_eq!(arrivals.lock().len(), sent);
    }
}
