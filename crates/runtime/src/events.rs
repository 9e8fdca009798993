//! Publishes Kubernetes Events without holding up a reconcile.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
    time::Duration,
};

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
pub use kube::runtime::events::EventType;
use kube::{Api, Client, api::PostParams};
use parking_lot::Mutex;
use prometheus::IntCounterVec;
use ring::digest::{SHA256, digest};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep},
};

use crate::{Backoff, metrics, with_causes};

/// The API server's limits, in bytes.
const NOTE_LIMIT: usize = 1024;
const FIELD_LIMIT: usize = 128;
/// Events waiting beyond this are dropped and counted.
const BACKLOG: u32 = 2048;
/// Leaves most of the client's requests in flight to reconcilers.
const WRITERS: usize = 4;
const ATTEMPTS: u32 = 4;
const RETRY: Backoff = Backoff { first: Duration::from_millis(500), limit: Duration::from_secs(5) };

static EVENTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counters("scanmill_events_total", "Kubernetes Events, by what became of them.", &["outcome"])
});

/// Writes each distinct Event once. Cheap to clone.
#[derive(Clone)]
pub struct Events(Arc<Publisher>);

struct Publisher {
    client: Client,
    controller: String,
    instance: String,
    recent: Mutex<Recent>,
    backlog: Arc<Semaphore>,
    writers: Semaphore,
}

impl Events {
    /// `controller` is a qualified name such as `example.com/operator`; `instance` names the replica.
    pub fn new(client: Client, controller: &str, instance: &str) -> Self {
        Self(Arc::new(Publisher {
            client,
            controller: controller.to_owned(),
            instance: capped(instance, FIELD_LIMIT),
            recent: Mutex::new(Recent::new()),
            backlog: Arc::new(Semaphore::new(BACKLOG as usize)),
            writers: Semaphore::new(WRITERS),
        }))
    }

    /// Returns at once. The Event's name derives from the object's UID, the reason and the note,
    /// so neither a repeat nor another replica makes a second one.
    pub fn publish(&self, regarding: ObjectReference, kind: EventType, reason: &str, note: &str) {
        let note = capped(note, NOTE_LIMIT);
        let id = fingerprint(regarding.uid.as_deref().unwrap_or_default(), reason, &note);
        if !self.0.recent.lock().insert(id) {
            return count("repeated");
        }
        let Ok(place) = self.0.backlog.clone().try_acquire_owned() else {
            self.0.recent.lock().forget(id);
            return count("dropped");
        };
        let name = format!("{}.{id:032x}", regarding.kind.as_deref().unwrap_or("object").to_lowercase());
        // The API server files the Events of cluster-scoped objects under `default`.
        let namespace = regarding.namespace.clone().filter(|name| !name.is_empty());
        let api = Api::namespaced(self.0.client.clone(), namespace.as_deref().unwrap_or("default"));
        let event = Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            event_time: Some(MicroTime(jiff::Timestamp::now())),
            type_: Some(if kind == EventType::Warning { "Warning" } else { "Normal" }.to_owned()),
            action: Some("Reconcile".to_owned()),
            reason: Some(capped(reason, FIELD_LIMIT)),
            note: Some(note),
            regarding: Some(regarding),
            reporting_controller: Some(self.0.controller.clone()),
            reporting_instance: Some(self.0.instance.clone()),
            ..Event::default()
        };
        let publisher = self.0.clone();
        tokio::spawn(async move {
            let _writer = publisher.writers.acquire().await;
            // Boxed so that a waiting Event does not hold the memory of a request.
            match Box::pin(write(&api, &event)).await {
                Ok(outcome) => count(outcome),
                Err(error) => {
                    tracing::warn!(reason = event.reason, "cannot write an Event: {}", with_causes(&error));
                    publisher.recent.lock().forget(id);
                    count("failed");
                }
            }
            drop(place);
        });
    }

    /// Waits, for at most `limit`, until every published Event is written or given up.
    pub async fn flush(&self, limit: Duration) {
        if tokio::time::timeout(limit, self.0.backlog.acquire_many(BACKLOG)).await.is_err() {
            tracing::warn!("some Events were not written in time");
        }
    }
}

async fn write(api: &Api<Event>, event: &Event) -> kube::Result<&'static str> {
    let mut failures = 0;
    loop {
        failures += 1;
        match api.create(&PostParams::default(), event).await {
            Ok(_) => return Ok("written"),
            Err(kube::Error::Api(status)) if status.is_already_exists() => return Ok("repeated"),
            Err(kube::Error::Api(status)) if status.code < 500 => return Err(kube::Error::Api(status)),
            Err(error) if failures == ATTEMPTS => return Err(error),
            Err(_) => sleep(RETRY.delay(failures)).await,
        }
    }
}

fn count(outcome: &str) {
    EVENTS.with_label_values(&[outcome]).inc();
}

fn fingerprint(uid: &str, reason: &str, note: &str) -> u128 {
    let hash = digest(&SHA256, [uid, reason, note].join("\n").as_bytes());
    hash.as_ref().iter().take(16).fold(0, |id, byte| id << 8 | u128::from(*byte))
}

fn capped(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit - '…'.len_utf8())])
}

/// Fingerprints in two generations: bounded in size, and forgotten well within the hour after
/// which the API server drops an Event, so that a lasting problem is reported again.
struct Recent {
    young: HashSet<u128>,
    old: HashSet<u128>,
    since: Instant,
}

impl Recent {
    const GENERATION_SIZE: usize = 10_000;
    const GENERATION_TIME: Duration = Duration::from_mins(10);

    fn new() -> Self {
        Self { young: HashSet::new(), old: HashSet::new(), since: Instant::now() }
    }

    /// Returns whether `id` is new.
    fn insert(&mut self, id: u128) -> bool {
        let age = self.since.elapsed();
        if self.young.len() >= Self::GENERATION_SIZE || age >= Self::GENERATION_TIME {
            self.old = std::mem::take(&mut self.young);
            self.since = Instant::now();
        }
        if age >= Self::GENERATION_TIME * 2 {
            self.old.clear();
        }
        !self.old.contains(&id) && self.young.insert(id)
    }

    fn forget(&mut self, id: u128) {
        self.young.remove(&id);
        self.old.remove(&id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_repeat_is_known_for_minutes_and_forgotten_within_the_hour() {
        let mut recent = Recent::new();
        assert!(recent.insert(1));
        sleep(Duration::from_mins(15)).await;
        assert!(!recent.insert(1));
        sleep(Duration::from_mins(15)).await;
        assert!(recent.insert(1));
    }

    #[test]
    fn memory_for_repeats_is_bounded() {
        let mut recent = Recent::new();
        assert!((0..50_000).all(|id| recent.insert(id)));
        assert!(recent.young.len() + recent.old.len() <= 2 * Recent::GENERATION_SIZE);
    }
}
